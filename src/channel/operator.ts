import type { Cause } from '../../protocols/view.ts';
import { CoterieError } from '../common/errors.ts';
import type { Member, View } from './view.ts';

/** What a handler gets with a request from the `coterie` command. */
export interface OperatorCall {
  /** Fires when the operator hangs up. */
  readonly signal: AbortSignal;
  /** Sends an item ahead of the result, for a request that follows something as it happens. */
  push(item: unknown): void;
}

/** The input is whatever the operator sent, so check it. A `CoterieError` reaches the operator with its code. */
export type OperatorHandler = (input: never, call: OperatorCall) => unknown;

/** A view that this member remembers, with its members by name. */
export interface PastView {
  /** The view's id. */
  readonly id: number;
  /** Milliseconds since 1970, on this member's clock. */
  readonly atMs: number;
  /** Why it replaced the view before it. */
  readonly cause: Cause;
  /** Whether it was installed as primary. */
  readonly primary: boolean;
  /** The coordinator first. */
  readonly members: readonly string[];
  /** The members that the view before it lacked. */
  readonly joined: readonly string[];
  /** The members of the view before it that it lacks. */
  readonly left: readonly string[];
}

const MAX_PAST_VIEWS = 50;

/** What this member tells those who hold the secret and ask without joining, as the `coterie` command does. */
export class Operator {
  readonly #handlers = new Map<string, OperatorHandler>();
  readonly #history: PastView[] = [];

  /** The latest views of this member, oldest first. */
  get history(): readonly PastView[] {
    return this.#history;
  }

  /** For services: answers a request of their own. Returns a function that undoes this. */
  answer(request: string, handler: OperatorHandler): () => void {
    if (this.#handlers.has(request)) {
      throw new CoterieError('INVALID_ARGUMENT', `The request ${request} has a handler already`);
    }
    this.#handlers.set(request, handler);
    return () => void (this.#handlers.get(request) === handler && this.#handlers.delete(request));
  }

  /** @internal */
  handlerOf(request: string): OperatorHandler | undefined {
    return this.#handlers.get(request);
  }

  /** @internal */
  record({ id, cause, primary, members, joined, left }: View, atMs: number): void {
    const names = (some: readonly Member[]) => some.map(({ name }) => name);
    const who = { members: names(members), joined: names(joined), left: names(left) };
    this.#history.push({ id, atMs, cause, primary, ...who });
    if (this.#history.length > MAX_PAST_VIEWS) this.#history.shift();
  }
}
