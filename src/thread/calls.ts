// An operator's connection ends at the stack's sockets, and its question is for the application. These pass it across.

import { decodePayload, encodePayload } from '../common/payload.ts';
import type { SealedStream } from '../node/sealed-stream.ts';
import { ALIVE_EVERY_MS, type Reply } from '../operator/messages.ts';

/** An operator who reads nothing, say a suspended `coterie watch`, may cost a member this much. */
const MAX_UNREAD_BYTES = 4 * 2 ** 20;

/** To the application: an operator has called, has asked, or has hung up. */
export type CallEvent = { readonly call: number } & (
  | { type: 'ring' | 'hang-up' }
  | { type: 'ask'; question: Uint8Array }
);
/** From the application: an encoded `Reply`. */
export type CallReply = { readonly type: 'reply'; readonly call: number; readonly reply: Uint8Array };

/** The side of the sockets. It tells a caller that waits whether the application is at work, or blocked. */
export class CallRelay {
  readonly #post: (event: CallEvent) => void;
  readonly #isBlocked: () => boolean;
  readonly #streams = new Map<number, SealedStream>();
  #calls = 0;

  constructor(post: (event: CallEvent) => void, isBlocked: () => boolean) {
    this.#post = post;
    this.#isBlocked = isBlocked;
  }

  /** An operator has called, and has shown that it holds the secret. */
  accept(stream: SealedStream): void {
    if (stream.socket.destroyed) return;
    const call = this.#calls++;
    const pulse = () => send(stream, { type: this.#isBlocked() ? 'blocked' : 'alive' });
    const timer = setInterval(pulse, ALIVE_EVERY_MS);
    this.#streams.set(call, stream);
    stream.socket.once('close', () => {
      clearInterval(timer);
      this.#streams.delete(call);
      this.#post({ type: 'hang-up', call });
    });
    stream.onMessage = (question) => {
      stream.onMessage = () => {};
      try {
        this.#post({ type: 'ask', call, question: encodePayload(question) });
      } catch {
        stream.reset();
      }
    };
    if (this.#isBlocked()) pulse();
    this.#post({ type: 'ring', call });
  }

  /** Passes a reply on, and hangs up after the last. */
  reply({ call, reply: encoded }: CallReply): void {
    const stream = this.#streams.get(call);
    if (!stream) return;
    const reply = decodePayload<Reply>(encoded);
    try {
      send(stream, reply);
    } catch {
      // What cannot be encoded costs the operator its call, and not the member its thread.
      return stream.reset();
    }
    if (reply.type === 'result' || reply.type === 'error') stream.socket.end();
  }
}

function send(stream: SealedStream, reply: Reply): void {
  if (stream.socket.writableLength > MAX_UNREAD_BYTES) stream.reset();
  if (stream.socket.writable) stream.send(reply);
}
