import type { DownOf } from '../../protocols/events.ts';
import type { Cancel, Clock } from '../../protocols/host.ts';
import type { Operation } from '../../protocols/registry/messages.ts';
import { isRead, weightOf } from '../../protocols/registry/requests.ts';
import {
  type Entry,
  MAX_REGISTRY_BYTES,
  type Outcome,
  type Rejection,
  type Result,
} from '../../protocols/registry/store.ts';
import { CoterieError } from '../common/errors.ts';
import { checkWait, onGiveUp } from '../common/wait.ts';
import type { CallOptions } from './registry.ts';
import { isRestoreStep, RESTORING } from './restoring.ts';

const MAX_OPERATION_BYTES = 4 * 2 ** 20;
/** With a full registry beside them, they still fit a heap of 256 MB. */
const MAX_PENDING_BYTES = 96 * 2 ** 20;
/** As measured: what a call's promises, closures and timer take, and what each key that it writes adds. */
const CALL_OVERHEAD_BYTES = 1400;
const WRITE_OVERHEAD_BYTES = 700;

interface Pending {
  readonly operation: Operation;
  readonly volatile: boolean;
  readonly bytes: number;
  /** Only for the default time-out. */
  readonly deadline: number;
  readonly resolve: (result: Result) => void;
  readonly reject: (error: Error) => void;
  /** A held one is not with the stack. One that is recalled was there when a restore began. */
  stage: 'held' | 'submitted' | 'recalled';
  disarm?: Cancel;
  gaveUp?: CoterieError;
  /** The parts of a long list that came ahead of its outcome. */
  listed?: Entry[];
}

type Down = DownOf<'submit' | 'withdraw'>;

/** The options of most volatile calls, which need no check and no timer. */
export const VOLATILE: CallOptions = Object.freeze({ volatile: true });

export const channelClosed = () => new CoterieError('CLOSED', 'The channel was closed');

export interface OperationsHost {
  readonly clock: Clock;
  readonly defaultTimeoutMs: number;
  /** Throws if no operation can ever succeed. */
  check(): void;
  whyNot(): string;
  awaited(promise: Promise<unknown>): void;
}

/** The registry operations that the application waits for: their promises, time-outs and errors. */
export class Operations {
  readonly #host: OperationsHost;
  readonly #pending = new Map<number, Pending>();
  #down: ((event: Down) => void) | undefined;
  #restoring = false;
  #nextId = 0;
  #bytes = 0;
  /** One timer serves all operations with the default time-out, which expire in order. */
  #cancelSweep: Cancel | undefined;

  constructor(host: OperationsHost) {
    this.#host = host;
  }

  /** Operations made before `connect()` have waited for this. */
  start(down: (event: Down) => void): void {
    this.#down = down;
    for (const [id, pending] of this.#pending) this.#submit(id, pending);
  }

  /** While a restore is unfinished, only its own operations go on. */
  setRestoring(restoring: boolean): void {
    this.#restoring = restoring;
    for (const [id, pending] of this.#pending) {
      if (!restoring) this.#submit(id, pending);
      else if (pending.stage === 'submitted' && !isRestoreStep(pending.operation)) {
        pending.stage = 'recalled';
        this.#down?.({ type: 'withdraw', id });
      }
    }
  }

  run(operation: Operation, options: CallOptions | undefined): Promise<Result> {
    const { clock, defaultTimeoutMs } = this.#host;
    this.#host.check();
    const wait = options === VOLATILE ? undefined : options;
    if (wait !== undefined) checkWait(wait, 'the operation', 'volatile');
    const weight = weightOf(operation);
    const writes = operation[0] === 'write' ? operation[2].length : 0;
    const bytes = weight + CALL_OVERHEAD_BYTES + writes * WRITE_OVERHEAD_BYTES;
    if (weight > MAX_OPERATION_BYTES) {
      throw new CoterieError('TOO_LARGE', `One operation may take ${MAX_OPERATION_BYTES} bytes`);
    }
    if (this.#bytes + bytes > MAX_PENDING_BYTES) {
      throw new CoterieError('QUEUE_FULL', `${MAX_PENDING_BYTES} bytes of registry operations are waiting. Await them`);
    }
    this.#bytes += bytes;
    const id = this.#nextId++;
    const volatile = options?.volatile === true;
    const promise = new Promise<Result>((resolve, reject) => {
      const deadline = options?.timeoutMs === undefined ? clock.now() + defaultTimeoutMs : Infinity;
      const pending: Pending = { operation, volatile, bytes, deadline, resolve, reject, stage: 'held' };
      this.#pending.set(id, pending);
      if (wait) pending.disarm = onGiveUp(clock, wait, 'the operation', (error) => this.#giveUp(id, error));
      if (deadline < Infinity) this.#cancelSweep ??= clock.after(defaultTimeoutMs, () => this.#sweep());
    });
    this.#submit(id, this.#pending.get(id) as Pending);
    this.#host.awaited(promise);
    return promise;
  }

  /** Takes a part of a long list. */
  addListed(id: number, entries: readonly Entry[]): void {
    const pending = this.#pending.get(id);
    if (!pending) return;
    pending.listed ??= [];
    pending.listed.push(...entries);
  }

  settle({ id, result }: Outcome): void {
    const pending = this.#pending.get(id);
    if (!pending || pending.stage === 'held') return;
    if (pending.stage === 'submitted') return this.#finish(id, pending, result);
    // A result may come from half a state, and the restore may write over what it wrote.
    if (result !== 'not-applied' && !isRead(pending.operation)) return this.#finish(id, pending, 'unknown');
    if (pending.gaveUp) return this.#finish(id, pending, 'not-applied');
    pending.stage = 'held';
    delete pending.listed;
    this.#submit(id, pending);
  }

  #submit(id: number, pending: Pending): void {
    const { operation, volatile, stage } = pending;
    if (!this.#down || stage !== 'held' || (this.#restoring && !isRestoreStep(operation))) return;
    pending.stage = 'submitted';
    this.#down({ type: 'submit', id, operation, volatile });
  }

  #finish(id: number, pending: Pending, result: Outcome['result']): void {
    this.#pending.delete(id);
    this.#bytes -= pending.bytes;
    pending.disarm?.();
    if (typeof result === 'string') pending.reject(this.#errorFor(result, pending));
    else pending.resolve(pending.listed ?? result);
  }

  close(): void {
    this.#cancelSweep?.();
    const closed = channelClosed();
    for (const [id, pending] of this.#pending) {
      pending.gaveUp = closed;
      this.#finish(id, pending, pending.stage === 'held' ? 'not-applied' : 'unknown');
    }
  }

  /** The stack knows which of them it has passed on. */
  withdrawAll(): void {
    for (const id of [...this.#pending.keys()]) this.#giveUp(id, channelClosed());
  }

  #sweep(): void {
    const { clock, defaultTimeoutMs } = this.#host;
    this.#cancelSweep = undefined;
    const now = clock.now();
    for (const [id, { deadline }] of this.#pending) {
      if (deadline <= now) {
        this.#giveUp(id, new CoterieError('TIMEOUT', `Gave up on the operation after ${defaultTimeoutMs} ms`));
      } else if (deadline < Infinity) {
        this.#cancelSweep = clock.after(deadline - now, () => this.#sweep());
        return;
      }
    }
  }

  #giveUp(id: number, error: CoterieError): void {
    const pending = this.#pending.get(id);
    if (!pending) return;
    pending.gaveUp = error;
    if (pending.stage === 'held') this.#finish(id, pending, 'not-applied');
    else this.#down?.({ type: 'withdraw', id });
  }

  #errorFor(rejection: Rejection, { operation, gaveUp: cause }: Pending): CoterieError {
    const key = JSON.stringify(operation[1]);
    const whyNot = () => (this.#restoring ? RESTORING : cause?.code === 'TIMEOUT' && this.#host.whyNot());
    const context = () => [cause?.message, whyNot()].filter(Boolean).join('. ');
    switch (rejection) {
      case 'not-applied':
        return new CoterieError('NOT_APPLIED', `The operation was not applied. ${context()}`, { cause });
      case 'unknown':
        return new CoterieError(
          'OUTCOME_UNKNOWN',
          `The operation may or may not have been applied. ${context()}`.trim(),
          { cause },
        );
      case 'full':
        return new CoterieError(
          'REGISTRY_FULL',
          `The registry holds ${MAX_REGISTRY_BYTES} bytes at most. Nothing was written`,
        );
      case 'not-a-number':
        return new CoterieError('INVALID_ARGUMENT', `The entry ${key} does not hold a number`);
      case 'out-of-range':
        return new CoterieError('OUT_OF_RANGE', `The entry ${key} would leave the safe integers, and was not changed`);
    }
  }
}
