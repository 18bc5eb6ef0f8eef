import type { Clock } from '../../../protocols/host.ts';
import { Queue } from '../../../protocols/queue.ts';
import { CoterieError } from '../../common/errors.ts';
import type { Scope } from '../../common/scope.ts';
import { sleep, within } from '../../common/wait.ts';

const MAX_BACKLOG_BYTES = 128 * 2 ** 20;
const STEP_OVERHEAD_BYTES = 256;
/** Catching up gives the event loop a turn after this much. */
const BYTES_PER_TURN = 2 ** 20;

/** Runs a replica's steps in the order of delivery: at once, unless a snapshot is being taken or restored. */
export class Backlog {
  readonly #clock: Clock;
  readonly #steps = new Queue<{ step(): unknown; bytes: number }>();
  #bytes = 0;
  #busy = false;
  #holder: Scope | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  add(step: () => void, payloadBytes = 0): void {
    if (this.#busy) this.#enqueue(step, payloadBytes);
    else step();
  }

  /** Holds later steps back until `work` settles. It ends `scope`, and goes on, if too many pile up. */
  hold(scope: Scope, work: () => Promise<void>): void {
    this.#enqueue(async () => {
      if (scope.signal.aborted) return;
      this.#holder = scope;
      await within(this.#clock, { signal: scope.signal }, 'a snapshot', work()).catch((error) => scope.end(error));
      this.#holder = undefined;
    }, 0);
    if (!this.#busy) void this.#drain();
  }

  #enqueue(step: () => unknown, payloadBytes: number): void {
    const bytes = payloadBytes + STEP_OVERHEAD_BYTES;
    this.#steps.push({ step, bytes });
    this.#bytes += bytes;
    if (this.#bytes <= MAX_BACKLOG_BYTES) return;
    this.#holder?.end(new CoterieError('QUEUE_FULL', `${MAX_BACKLOG_BYTES} bytes of updates waited for a snapshot`));
  }

  async #drain(): Promise<void> {
    this.#busy = true;
    let turnBytes = 0;
    for (let next = this.#steps.shift(); next; next = this.#steps.shift()) {
      this.#bytes -= next.bytes;
      await next.step();
      turnBytes += next.bytes;
      if (turnBytes < BYTES_PER_TURN) continue;
      turnBytes = 0;
      await sleep(this.#clock, 0);
    }
    this.#busy = false;
  }
}
