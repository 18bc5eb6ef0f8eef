import type { Member } from '../../channel/view.ts';
import { CoterieError, hasCode } from '../../common/errors.ts';
import { describeThrown } from '../remote-error.ts';
import type { AnyChannel } from '../service.ts';
import { type CallContext, Invocation } from './invocation.ts';
import type { Link, Request, Response } from './messages.ts';

export type Handler = (argument: unknown, context: CallContext) => unknown;

/** Runs handlers. Calls start at once; tasks take one of a few places, first come, first served. */
export class Server {
  readonly #channel: AnyChannel;
  readonly #link: Link;
  readonly #handlers: ReadonlyMap<string, Handler>;
  readonly #concurrency: number;
  /** What somebody waits for, by the caller's id and the request's. */
  readonly #open = new Map<string, Map<number, Invocation>>();
  readonly #waiting = new Set<Invocation>();
  /** Each with the function that tells a drain that it has ended. */
  readonly #placed = new Map<Invocation, () => void>();
  readonly #unsubscribe: () => void;

  constructor(channel: AnyChannel, link: Link, handlers: ReadonlyMap<string, Handler>, concurrency: number) {
    this.#channel = channel;
    this.#link = link;
    this.#handlers = handlers;
    this.#concurrency = concurrency;
    this.#unsubscribe = link.requests.listen(({ from, payload }) => this.#onRequest(from, payload));
  }

  /** Grants the places that are free to those that wait. A member that is draining has none. */
  grantPlaces(): void {
    for (const invocation of this.#waiting) {
      if (this.#placed.size >= this.#concurrency || this.#channel.draining) return;
      this.#waiting.delete(invocation);
      this.#placed.set(invocation, this.#channel.track(`task ${this.#link.name}.${invocation.method}`));
      this.#respond(invocation.from, ['granted', invocation.requestId]);
    }
  }

  onLeft({ id, name }: Member): void {
    for (const invocation of this.#open.get(id)?.values() ?? []) {
      this.#abandon(invocation, new CoterieError('MEMBER_LEFT', `The caller, ${name}, has left`));
    }
    this.#open.delete(id);
  }

  close(error: CoterieError): void {
    const { self, state } = this.#channel;
    const refusal =
      state === 'connected'
        ? (['CLOSED', `${self.name} closed ${this.#link.name} before it answered`] as const)
        : (['MEMBER_LEFT', `${self.name} left before it answered`] as const);
    this.#unsubscribe();
    this.#waiting.clear();
    for (const invocations of this.#open.values()) {
      for (const invocation of invocations.values()) {
        this.#abandon(invocation, error);
        this.#respond(invocation.from, ['refused', invocation.requestId, ...refusal]);
      }
    }
  }

  #onRequest(from: Member, request: Request): void {
    if (request[0] === 'call' || request[0] === 'reserve') {
      const invocation = this.#admit(from, request[1], request[2]);
      if (!invocation) return;
      return request[0] === 'call' ? this.#run(invocation, request[3]) : this.#reserve(invocation);
    }
    const invocation = this.#open.get(from.id)?.get(request[1]);
    if (request[0] === 'cancel') return invocation && this.#abandon(invocation, GAVE_UP);
    // The place was granted by an earlier service of this name.
    if (!invocation) return this.#respond(from, ['refused', request[1], 'CLOSED', `${this.#link.name} was closed`]);
    [, , , invocation.taskId, invocation.attempt] = request;
    this.#run(invocation, request[2]);
  }

  #admit(from: Member, id: number, method: string): Invocation | undefined {
    if (!this.#handlers.has(method)) {
      const message = `${this.#channel.self.name} has no handler ${this.#link.name}.${method}`;
      return void this.#respond(from, ['refused', id, 'NO_HANDLER', message]);
    }
    const invocation = new Invocation(from, id, method);
    const open = this.#open.get(from.id) ?? new Map<number, Invocation>();
    this.#open.set(from.id, open.set(id, invocation));
    return invocation;
  }

  #run(invocation: Invocation, argument: unknown): void {
    const answer = (value: unknown) => this.#finish(invocation, ['value', invocation.requestId, value]);
    try {
      const result = this.#handlers.get(invocation.method)?.(argument, invocation);
      if (typeof (result as PromiseLike<unknown> | undefined)?.then !== 'function') answer(result);
      else Promise.resolve(result).then(answer, (error) => this.#fail(invocation, error));
    } catch (error) {
      this.#fail(invocation, error);
    }
  }

  #fail(invocation: Invocation, err: unknown): void {
    const { from, method, requestId, signal } = invocation;
    const level = signal.aborted ? 'debug' : 'warn';
    this.#channel.logger[level]({ err, from: from.name }, `The handler ${this.#link.name}.${method} failed`);
    this.#finish(invocation, ['threw', requestId, describeThrown(err)]);
  }

  #finish(invocation: Invocation, response: Response): void {
    if (this.#remove(invocation)) this.#respond(invocation.from, response);
    this.#vacate(invocation);
  }

  /** A task that has started keeps its place until its handler ends. */
  #abandon(invocation: Invocation, reason: CoterieError): void {
    this.#remove(invocation);
    this.#waiting.delete(invocation);
    if (invocation.taskId === undefined) this.#vacate(invocation);
    invocation.abort(reason);
  }

  #remove({ from, requestId }: Invocation): boolean {
    return this.#open.get(from.id)?.delete(requestId) ?? false;
  }

  #reserve(invocation: Invocation): void {
    this.#waiting.add(invocation);
    this.grantPlaces();
    if (this.#waiting.has(invocation)) this.#respond(invocation.from, ['busy', invocation.requestId]);
  }

  #vacate(invocation: Invocation): void {
    this.#placed.get(invocation)?.();
    if (this.#placed.delete(invocation)) this.grantPlaces();
  }

  /** The caller must hear something, or see this member leave. */
  #respond(to: Member, response: Response): void {
    const channel = this.#channel;
    this.#link.responses.send(response, { to }).catch((error: CoterieError) => {
      if (hasCode(error, 'TOO_LARGE', 'INVALID_ARGUMENT')) {
        const message = `${channel.self.name} could not send its answer. ${error.message}`;
        this.#respond(to, ['refused', response[1], error.code, message]);
      } else if (hasCode(error, 'QUEUE_FULL')) {
        channel.clock.after(channel.failureTimeoutMs / 8, () => this.#respond(to, response));
      }
    });
  }
}

const GAVE_UP = new CoterieError('ABORTED', 'The caller gave up');
