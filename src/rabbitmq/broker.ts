import type { ChannelModel, ConfirmChannel } from 'amqplib';
import { systemClock } from '../common/clock.ts';
import { CoterieError } from '../common/errors.ts';
import type { Logger } from '../common/logger.ts';
import { loadOptional } from '../common/optional.ts';
import { sleep, within } from '../common/wait.ts';

const CONNECT_PATIENCE_MS = 10_000;
export const CLOSE_PATIENCE_MS = 2000;
const FIRST_RETRY_MS = 10;
const LONGEST_RETRY_MS = 1000;

/** The broker's answers that waiting will not change. amqplib gives those of the handshake no code. */
const REFUSAL = /ACCESS.REFUSED|PRECONDITION.FAILED|RESOURCE.LOCKED|NOT.ALLOWED|certificate/;
const BUSY = /in exclusive use/;
/** All that amqplib says of a virtual host that is absent, forbidden, or down for now. */
const HOST_CLOSED = /Expected ConnectionOpenOk/;

/** The error to throw, if `cause` is one that waiting will not cure. */
export function refusal(cause: unknown): CoterieError | undefined {
  if (!REFUSAL.test(String(cause)) || BUSY.test(String(cause))) return undefined;
  return new CoterieError('STORE', `The broker refused: ${(cause as Error).message}`, { cause });
}

/**
 * A connection with one channel. They break together, and the broker then takes back what was not acknowledged.
 * Each consumer has its own, because a broker that is short of memory stops reading connections that publish.
 */
export interface Link {
  readonly channel: ConfirmChannel;
  /** Fires, with the cause, when the link is broken or closed. */
  readonly broken: AbortSignal;
  cut(cause: unknown): void;
  /** Waits a short while for the broker to confirm, and never rejects. */
  close(): Promise<void>;
}

export class Broker {
  readonly #driver = loadOptional<typeof import('amqplib')>('amqplib', 'RabbitStore');
  readonly #url: string;
  readonly #queue: string;
  readonly #logger: Logger;
  #inOutage = false;
  #everConnected = false;

  constructor(url: string, queue: string, logger: Logger) {
    this.#url = url;
    this.#queue = queue;
    this.#logger = logger;
  }

  /** Tries until it has a link with `queue` declared and `prepare` done. Resolves to nothing if the signal fires. */
  async connect(queue: string, signal: AbortSignal, prepare?: (link: Link) => Promise<void>) {
    for (let pauseMs = FIRST_RETRY_MS; !signal.aborted; pauseMs = Math.min(pauseMs * 2, LONGEST_RETRY_MS)) {
      const life = new AbortController();
      try {
        const opening = this.#open(life).then(async (link) => {
          // Other types of queue ignore exclusive consumers, or give a returned message a new place.
          await link.channel.assertQueue(queue, { durable: true, arguments: { 'x-queue-type': 'classic' } });
          await prepare?.(link);
          return link;
        });
        const link = await within(systemClock, { signal, timeoutMs: CONNECT_PATIENCE_MS }, 'the broker', opening);
        this.#inOutage = false;
        return link;
      } catch (cause) {
        life.abort(cause);
        const error = refusal(cause);
        if (error) throw error;
        if (!this.#everConnected && HOST_CLOSED.test(String(cause))) {
          throw new CoterieError('STORE', 'The broker refused: no such virtual host for this user', { cause });
        }
        if (!signal.aborted && !BUSY.test(String(cause))) this.#noteOutage(cause);
      }
      await sleep(systemClock, pauseMs, signal);
    }
    return undefined;
  }

  async #open(life: AbortController): Promise<Link> {
    const cut = (cause: unknown) => life.abort(cause ?? new Error('The link to the broker was closed'));
    // The options reach the socket, which the signal destroys.
    const socketOptions = { noDelay: true, signal: life.signal };
    const connection = await this.#driver.connect(this.#url, socketOptions);
    this.#everConnected = true;
    connection.on('error', cut).on('close', cut);
    connection.on('blocked', (why) =>
      this.#logger.warn({ queue: this.#queue }, `The broker takes no messages: ${why}`),
    );
    const channel = await connection.createConfirmChannel();
    channel.on('error', cut);
    // A second goodbye would fail at once, and cut the link before the last acknowledgement is out.
    let closed: Promise<void> | undefined;
    const close = () => (closed ??= closeGently(connection, channel, life));
    return { channel, broken: life.signal, cut, close };
  }

  #noteOutage(cause: unknown): void {
    if (!this.#inOutage) this.#logger.warn({ queue: this.#queue, err: cause }, 'Waiting for the broker');
    this.#inOutage = true;
  }
}

async function closeGently(connection: ChannelModel, channel: ConfirmChannel, life: AbortController): Promise<void> {
  // The channel goes first, or the connection's goodbye could overtake the last acknowledgement.
  const goodbye = async () => {
    await channel.close();
    await connection.close();
  };
  const patience = { signal: life.signal, timeoutMs: CLOSE_PATIENCE_MS };
  await within(systemClock, patience, 'the broker', goodbye()).catch(() => {});
  life.abort(new Error('The link to the broker was closed'));
}
