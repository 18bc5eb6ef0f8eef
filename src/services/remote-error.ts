import { inspect } from 'node:util';
import type { Member } from '../channel/view.ts';

export interface Thrown {
  readonly name: string;
  readonly message: string;
  readonly code: string | number | undefined;
  readonly stack: string | undefined;
}

const MAX_TEXT_LENGTH = 16_384;

/** Whatever was thrown, in a form that can always be sent. */
export function describeThrown(thrown: unknown): Thrown {
  const { name, message, code, stack } = Object(thrown);
  const text = (value: unknown) => (typeof value === 'string' ? value.slice(0, MAX_TEXT_LENGTH) : undefined);
  return {
    name: text(name) ?? 'Error',
    message: text(message) ?? text(thrown) ?? inspect(thrown),
    code: typeof code === 'number' ? code : text(code),
    stack: text(stack),
  };
}

/** What a handler threw on another member, with its name, message, code and stack. */
export class RemoteError extends Error {
  readonly code: string | number | undefined;
  readonly member: Member;

  /** @internal */
  constructor({ name, message, code, stack }: Thrown, member: Member) {
    super(message);
    this.name = name;
    this.code = code;
    this.member = member;
    this.stack = `${stack ?? `${name}: ${message}`}\n    on the member ${member.name}`;
  }
}
