import { inspect } from 'node:util';
import type { Member } from '../channel/view.ts';

export interface Thrown {
  readonly name: string;
  readonly message: string;
  readonly code: string | number | undefined;
  readonly stack: string | undefined;
  readonly cause?: Thrown | undefined;
}

const MAX_TEXT_LENGTH = 16_384;
const MAX_EXPLANATION_LENGTH = 1000;
/** Also ends a chain of causes that is a circle. */
const MAX_CAUSES = 8;

/** The start of a text, in a form that can be sent: a cut may split a surrogate pair. */
export const clip = (text: string, length: number) => text.slice(0, length).toWellFormed();

/** Whatever was thrown, in a form that can always be sent. */
export function describeThrown(thrown: unknown, causesLeft = MAX_CAUSES): Thrown {
  const { name, message, code, stack, cause, errors } = Object(thrown);
  // An AggregateError, such as Node's for a refused connection, may say nothing but its errors.
  const next = cause ?? (Array.isArray(errors) ? errors[0] : undefined);
  const text = (value: unknown) => (typeof value === 'string' ? clip(value, MAX_TEXT_LENGTH) : undefined);
  return {
    name: text(name) ?? 'Error',
    message: text(message) ?? text(thrown) ?? clip(inspect(thrown), MAX_TEXT_LENGTH),
    code: typeof code === 'number' ? code : text(code),
    stack: text(stack),
    cause: next !== undefined && causesLeft > 0 ? describeThrown(next, causesLeft - 1) : undefined,
  };
}

/** The messages of an error and of its causes on one line, as in "fetch failed: connect ECONNREFUSED 10.0.0.7:443". */
export function explain(thrown: unknown, maxLength = MAX_EXPLANATION_LENGTH): string {
  const described = describeThrown(thrown);
  const messages: string[] = [];
  for (let link: Thrown | undefined = described; link; link = link.cause) {
    const { message } = link;
    if (message && !messages.at(-1)?.endsWith(message)) messages.push(message);
  }
  const text = messages.map((message) => message.slice(0, maxLength / 2)).join(': ') || described.name;
  return clip(text.replace(/\s+/g, ' '), maxLength);
}

/** What a handler threw on another member, with its name, message, code, stack and causes. */
export class RemoteError extends Error {
  /** The `code` of what was thrown, if it had one. */
  readonly code: string | number | undefined;
  /** The member on which it was thrown. */
  readonly member: Member;

  /** @internal */
  constructor({ name, message, code, stack, cause }: Thrown, member: Member) {
    super(message, cause && { cause: new RemoteError(cause, member) });
    this.name = name;
    this.code = code;
    this.member = member;
    this.stack = `${stack ?? `${name}: ${message}`}\n    on the member ${member.name}`;
  }
}
