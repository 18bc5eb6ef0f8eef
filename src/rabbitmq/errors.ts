// The broker's errors are told apart by code. Their texts quote names that users chose, so they prove nothing.
import { CoterieError } from '../common/errors.ts';

/** Reply codes of AMQP 0-9-1. */
export const REPLY = {
  accessRefused: 403,
  notFound: 404,
  resourceLocked: 405,
  preconditionFailed: 406,
  notAllowed: 530,
  notImplemented: 540,
} as const;

const { notFound, ...INCURABLE } = REPLY;
/** The codes that Node and OpenSSL give when a certificate is refused, by either end. */
const TLS_REFUSAL = /CERT|^UNABLE_TO_|^INVALID_(CA|PURPOSE)$|UNKNOWN_CA$|^HOSTNAME_MISMATCH$/;
/** amqplib gives errors of the handshake no code, but its own words come first. */
const HANDSHAKE = /^Handshake terminated by server: (\d+)/;
/** All that amqplib says of a virtual host that is absent, forbidden, or down for now. */
const HOST_CLOSED = /^Expected ConnectionOpenOk/;

/** Another consumer has the queue to itself, or keeps an exclusive one waiting. */
export class QueueInUse extends Error {
  constructor(queue: string) {
    super(`Another consumer has "${queue}", and a single task shares it with none`);
  }
}

/** The broker ended a consumer: it held a message for too long, or its queue is gone. */
export class ConsumerCancelled extends Error {
  override readonly message = 'The broker cancelled the consumer';
}

/** The reply code or the system's code of an error. */
export function codeOf(cause: unknown): unknown {
  const { code, message } = Object(cause);
  return code ?? Number(HANDSHAKE.exec(message)?.[1]);
}

/** This has the code of a missing permission. The broker's own words come last, after the names. */
export function isInExclusiveUse(cause: unknown): boolean {
  return codeOf(cause) === REPLY.accessRefused && /' in exclusive use"$/.test(Object(cause).message);
}

/** The error to throw, if `cause` is one that waiting will not cure. */
export function refusal(cause: unknown, everConnected = true): CoterieError | undefined {
  const code = codeOf(cause);
  const { message } = Object(cause);
  const refused = (why: string) => new CoterieError('STORE', `The broker refused: ${why}`, { cause });
  if (code === 'MISSING_DEPENDENCY') return cause as CoterieError;
  if (!everConnected && HOST_CLOSED.test(message)) return refused('no such virtual host for this user');
  const incurable =
    typeof code === 'string' ? TLS_REFUSAL.test(code) : Object.values<unknown>(INCURABLE).includes(code);
  return incurable ? refused(message) : undefined;
}
