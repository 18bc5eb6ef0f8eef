import type { Member } from '../../channel/view.ts';
import type { CoterieError } from '../../common/errors.ts';

/** A handler's second parameter. */
export interface CallContext {
  /** The calling member. */
  readonly from: Member;
  /** Unique in the cluster, and the same each time that a submitted task runs. */
  readonly id: string;
  /** 1, unless a submitted task was sent to a member that went. */
  readonly attempt: number;
  /** Fires when nobody waits for the answer: the caller gave up or left, or this service is closing. */
  readonly signal: AbortSignal;
}

/** One request, at the member that serves it. Its id and signal cost nothing until a handler asks for them. */
export class Invocation implements CallContext {
  readonly from: Member;
  readonly requestId: number;
  readonly method: string;
  attempt = 1;
  taskId: string | undefined;
  #controller: AbortController | undefined;

  constructor(from: Member, requestId: number, method: string) {
    this.from = from;
    this.requestId = requestId;
    this.method = method;
  }

  get id(): string {
    return this.taskId ?? `${this.from.id}.${this.requestId}`;
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  abort(reason: CoterieError): void {
    this.#controller ??= new AbortController();
    this.#controller.abort(reason);
  }
}
