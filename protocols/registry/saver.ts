import type { Context, Timer } from '../context.ts';
import type { RecordHead, Reply, Storage } from '../host.ts';
import type { Founding } from '../primary/messages.ts';
import type { Founder } from '../primary/replicator.ts';
import type { Saved } from './messages.ts';
import type { Replica } from './replica.ts';
import { Store } from './store.ts';
import { CEILING_SPAN } from './unsaved.ts';

// The storage is written behind the log: it gets what committed batches have changed. So elections and locks never
// wait for it, and any member of the founding may write, since all would write the same.

/** What a record costs to keep and to load, beside its entries. */
const RECORD_OVERHEAD_BYTES = 4096;
/** A snapshot is due once the records since the last one outweigh the state, and this. */
const LEAST_BACKLOG_BYTES = 2 ** 20;

export interface Restored {
  readonly founding: Founding;
  /** Absent if nothing is stored. */
  readonly state: Store | undefined;
}

/** Begins a founding in the storage. Its first record fences earlier foundings out, and sets the ceiling ahead. */
export function restore(
  context: Context,
  storage: Storage,
  founder: Founder,
  reply: Reply<Restored | undefined>,
): void {
  const fail = (error: Error) => reply(error, undefined);
  const load = (founding: Founding, version: number) =>
    storage.load(
      context.inTurn((error, parts) => {
        if (error) return fail(error);
        const state = new Store();
        for (const part of parts) state.load(part);
        state.unsaved.onSaved([version, founding.ceiling ?? 0]);
        reply(null, { founding, state });
      }),
    );
  const fence: Reply<RecordHead | undefined> = (error, last) => {
    if (error) return fail(error);
    // A founder that was paused must not fence out the one that has replaced it.
    if (!founder.holdsLease()) return fail(new Error("the arbiter's lease lapsed while it was being opened"));
    const stamp = Math.max(founder.stamp, (last?.ceiling ?? 0) + 1);
    const founding = { id: founder.id, stamp, ceiling: stamp + CEILING_SPAN };
    const version = last?.version ?? 0;
    const head = { ...after(last, 0), founding: founding.id, version, ceiling: founding.ceiling, snapshot: !last };
    const onAppended: Reply<boolean> = (failure, appended) => {
      if (failure) fail(failure);
      else if (!appended) restore(context, storage, founder, reply);
      else if (version === 0) reply(null, { founding, state: undefined });
      else load(founding, version);
    };
    storage.append(last, head, [], context.inTurn(onAppended));
  };
  storage.head(context.inTurn(fence));
}

function after(last: RecordHead | undefined, bytes: number) {
  return { seq: (last?.seq ?? 0) + 1, backlogBytes: (last?.backlogBytes ?? 0) + bytes + RECORD_OVERHEAD_BYTES };
}

export interface SaverListener {
  onSaved(saved: Saved): void;
  /** A later founding has begun in the storage. */
  onFenced(): void;
}

/** Writes one founding's lasting entries to the storage, one record at a time. */
export class Saver {
  readonly founding: string;
  private readonly context: Context;
  private readonly storage: Storage;
  private readonly replica: Replica;
  private readonly listener: SaverListener;
  private readonly retry: Timer;
  /** The storage's last record, as far as this member knows. It is `null` if there is none. */
  private last: RecordHead | null | undefined;
  /** True while `last` has only just been read. */
  private fresh = false;
  private busy = false;
  private closed = false;

  constructor(context: Context, storage: Storage, replica: Replica, founding: string, listener: SaverListener) {
    this.context = context;
    this.storage = storage;
    this.replica = replica;
    this.founding = founding;
    this.listener = listener;
    this.retry = context.timer(() => this.save());
  }

  /** Brings the storage up to date, if it is not. */
  save(): void {
    const { last, replica } = this;
    const { unsaved } = replica.store;
    if (this.busy || this.closed || this.retry.armed || replica.origin.founding !== this.founding) return;
    // Until the view's first batch is applied, the store does not know that it has a storage.
    if (unsaved.ceiling === 0) return;
    const { savedVersion, ceiling } = unsaved;
    if (last === undefined) return this.lags(savedVersion, ceiling) ? this.readHead() : undefined;
    // Most likely another member has written since.
    if (last && last.version < savedVersion && !this.fresh) return this.readHead();
    if (last && (last.version > savedVersion || last.ceiling > ceiling))
      this.listener.onSaved([last.version, last.ceiling]);
    if (!last || this.lags(last.version, last.ceiling) || this.isOvergrown(last)) this.append(last ?? undefined);
  }

  /** Looks at the storage even if nothing has changed: a founding may have to fill it, or to compact it. */
  check(): void {
    if (!this.busy) this.readHead();
  }

  close(): void {
    this.closed = true;
    this.retry.cancel();
  }

  private get highestToken(): number {
    return Math.max(this.replica.token, this.replica.store.unsaved.floor);
  }

  private lags(version: number, ceiling: number): boolean {
    const { unsaved, version: current } = this.replica.store;
    return version < Math.min(unsaved.wanted, current) || this.highestToken > ceiling - CEILING_SPAN / 2;
  }

  private isOvergrown({ backlogBytes, version }: RecordHead): boolean {
    const { store } = this.replica;
    return backlogBytes > Math.max(LEAST_BACKLOG_BYTES, store.bytes) && version <= store.version;
  }

  private readHead(): void {
    this.busy = true;
    this.storage.head(
      this.settle((head) => {
        this.last = head ?? null;
        this.fresh = true;
        if (!head || head.founding === this.founding) return;
        this.close();
        this.listener.onFenced();
      }),
    );
  }

  private append(last: RecordHead | undefined): void {
    const { store } = this.replica;
    // A storage that has lost records, as a restored database has, gets the whole state again.
    const snapshot = !last || last.version < store.unsaved.savedVersion || this.isOvergrown(last);
    const changes = snapshot || last.version >= store.version ? [] : [...store.lastingChunks(last.version)];
    const head = {
      ...after(
        last,
        changes.reduce((sum, part) => sum + part.length, 0),
      ),
      ...(snapshot && { backlogBytes: 0 }),
      founding: this.founding,
      version: snapshot ? store.version : Math.max(last.version, store.version),
      ceiling: Math.max(last?.ceiling ?? 0, store.unsaved.ceiling, this.highestToken + CEILING_SPAN),
      snapshot,
    };
    this.busy = true;
    const onAppended = (appended: boolean) => {
      this.last = appended ? head : undefined;
    };
    this.storage.append(last, head, snapshot ? store.lastingChunks() : changes, this.settle(onAppended));
  }

  private settle<T>(onResult: (result: T) => void): Reply<T> {
    const { context } = this;
    return context.inTurn((err, result) => {
      this.busy = false;
      if (this.closed) return;
      if (err) {
        context.warnRarely({ err }, 'The state could not be stored, so writes wait');
        this.last = undefined;
        return this.retry.set(context.beatMs);
      }
      onResult(result);
      this.save();
      this.fresh = false;
    });
  }
}
