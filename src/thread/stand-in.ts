import type { DownOf } from '../../protocols/events.ts';
import type { Write } from '../../protocols/registry/messages.ts';
import type { Outcome, StoreReader } from '../../protocols/registry/store.ts';
import { BLOCKED_PREFIX, takeClaim } from '../channel/boundary.ts';
import type { ApplicationState } from './watchdog.ts';

/** The application numbers its own operations from 0. */
const OPERATION_ID = -1;
const MAX_WRITES = 1000;

/** Writes to the registry for an application that cannot: the flag by which others pass it over, and what it yields. */
export class StandIn {
  readonly #flag: string;
  readonly #submit: (event: DownOf<'submit'>) => void;
  readonly #offered = new Map<string, SharedArrayBuffer>();
  /** Claimed from the application, and not yet known to be deleted. */
  readonly #yielded = new Set<string>();
  #store: StoreReader | undefined;
  #busy = false;
  #writing: readonly Write[] | undefined;

  constructor(memberId: string, submit: (event: DownOf<'submit'>) => void) {
    this.#flag = BLOCKED_PREFIX + memberId;
    this.#submit = submit;
  }

  /** See the command `yield`. */
  offer(key: string, claim: SharedArrayBuffer | null): void {
    if (claim) this.#offered.set(key, claim);
    else this.#offered.delete(key);
  }

  /** Writes what the application's state calls for. A write that failed is made again by a later call. */
  review(state: ApplicationState): void {
    this.#busy = state !== 'responsive';
    if (state === 'blocked') {
      for (const [key, claim] of this.#offered) if (takeClaim(claim)) this.#yielded.add(key);
      this.#offered.clear();
    }
    this.#write();
  }

  /** Returns the outcomes that are the application's. */
  onApplied(store: StoreReader, outcomes: readonly Outcome[]): readonly Outcome[] {
    this.#store = store;
    const own = this.#writing && outcomes.find(({ id }) => id === OPERATION_ID);
    if (!own) return outcomes;
    if (typeof own.result !== 'string') for (const [key] of this.#writing ?? []) this.#yielded.delete(key);
    this.#writing = undefined;
    return outcomes.filter((outcome) => outcome !== own);
  }

  #write(): void {
    if (this.#writing) return;
    const writes = [...this.#yielded].slice(0, MAX_WRITES).map((key): Write => [key, undefined, false]);
    if (this.#busy !== Boolean(this.#store?.get(this.#flag)))
      writes.push([this.#flag, this.#busy ? 1 : undefined, true]);
    if (writes.length === 0) return;
    this.#writing = writes;
    this.#submit({ type: 'submit', id: OPERATION_ID, operation: ['write', [], writes], volatile: true });
  }
}
