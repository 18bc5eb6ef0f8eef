import type { Batch, Command, Setup } from '../channel/boundary.ts';
import type { CoterieError } from '../common/errors.ts';
import { openEndpoint } from '../node/endpoint.ts';
import { type CallEvent, CallRelay, type CallReply } from './calls.ts';
import { StackRunner } from './runner.ts';

/** The boundary on Node, where operators' calls cross it too. */
export type ToStack = Command | CallReply;
export type FromStack = Batch | CallEvent;

/** Gives a stack its place on a network. */
export type OpenEndpoint = typeof openEndpoint;

/** A stack on real sockets, on whichever thread makes it. */
export class NodeStack {
  readonly #runner: StackRunner;
  readonly #calls: CallRelay;

  constructor(setup: Setup, post: (message: FromStack) => void, open: OpenEndpoint = openEndpoint) {
    const calls = new CallRelay(post, () => this.#runner.blocked);
    this.#calls = calls;
    this.#runner = new StackRunner(
      setup,
      (opening) => open({ ...opening, operate: (stream) => calls.accept(stream) }),
      post,
    );
  }

  /** Takes a message of the application's. */
  take(message: ToStack): void {
    if (message.type === 'reply') this.#calls.reply(message);
    else this.#runner.take(message);
  }

  /** See `StackRunner.fail`. */
  fail(error: CoterieError): void {
    this.#runner.fail(error);
  }
}
