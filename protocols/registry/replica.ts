import { decode, encode } from '../codec.ts';
import type { Journal } from '../host.ts';
import { Queue } from '../queue.ts';
import { NO_VIEW } from '../view.ts';
import type { Batch, Image, Patch, Position } from './messages.ts';
import { type Effects, Store } from './store.ts';

/** Applied batches are kept up to this much, so that a member that is a little behind needs no snapshot. */
const HISTORY_BYTES = 4 * 2 ** 20;
const BATCH_OVERHEAD_BYTES = 512;
/** A snapshot up to this size rides in the view change. */
const INLINE_SNAPSHOT_BYTES = 64 * 1024;

export const costOfBatch = (batch: Uint8Array) => batch.length + BATCH_OVERHEAD_BYTES;

type DiskRecord =
  | readonly [kind: 'chunk', chunk: Uint8Array]
  | readonly [kind: 'image', image: Image]
  | readonly [kind: 'batch', batch: Uint8Array, committed: number];

/** One member's copy: the committed state, and the log of batches around it. On a voter it is on disk too. */
export class Replica {
  store = new Store();
  applied = 0;
  private founding = '';
  private epoch = NO_VIEW;
  /** The highest token heard of, also from state that has been replaced. */
  private floor = 0;
  private batches = new Queue<Uint8Array>();
  /** The index of the batch before the first that is kept. */
  private base = 0;
  private keptBytes = 0;
  private readonly selfId: string;
  private readonly journal: Journal | undefined;

  constructor(selfId: string, journal: Journal | undefined) {
    this.selfId = selfId;
    for (const encoded of journal?.replay() ?? []) this.restore(decode(encoded));
    this.journal = journal;
  }

  get end(): number {
    return this.base + this.batches.length;
  }

  get token(): number {
    return Math.max(this.floor, this.store.version);
  }

  get position(): Omit<Position, 'issued'> {
    const { founding, epoch, applied, end, token } = this;
    return { founding, epoch, applied, end, token };
  }

  append(batch: Uint8Array): void {
    this.keep(batch);
    this.journal?.append(encode(['batch', batch, this.applied] satisfies DiskRecord));
    if (this.journal?.overgrown) this.journal.compact(this.records());
  }

  commit(index: number): Effects {
    const effects: Effects = { changes: [], outcomes: [] };
    for (; this.applied < Math.min(index, this.end); this.applied++) {
      this.store.apply(decode<Batch>(this.batches.at(this.applied - this.base) as Uint8Array), this.selfId, effects);
    }
    for (; this.keptBytes > HISTORY_BYTES && this.base < this.applied; this.base++) {
      this.keptBytes -= costOfBatch(this.batches.shift() as Uint8Array);
    }
    return effects;
  }

  /** What brings a member at `other` to this log, if that is little. */
  patchFor(other: Position, token: number): Patch | undefined {
    // Logs of one epoch agree, so what it has stored need not come again, even if it has yet to hear of the commit.
    const shared = other.epoch === this.epoch ? Math.min(other.end, this.applied) : 0;
    const from = Math.max(other.applied, shared);
    if (other.founding === this.founding && from >= this.base && from <= this.end) {
      return { from, batches: this.batches.toArray(from - this.base), token };
    }
    if (this.store.bytes > INLINE_SNAPSHOT_BYTES) return undefined;
    return { ...this.image.patch, token, chunks: [...this.store.chunks()] };
  }

  /** The tail, and as much before it as goes in a small message. */
  get recent(): Patch {
    let from = this.applied;
    for (let bytes = 0; from > this.base && bytes < INLINE_SNAPSHOT_BYTES; from--) {
      bytes += costOfBatch(this.batches.at(from - 1 - this.base) as Uint8Array);
    }
    return { from, batches: this.batches.toArray(from - this.base), token: this.token };
  }

  /** All but the committed state itself. */
  get image(): Image {
    const { founding, epoch, applied, token } = this;
    return { founding, epoch, patch: { from: applied, batches: this.batches.toArray(applied - this.base), token } };
  }

  /** Replaces what is not committed here; with `state`, everything. It is one write, as the old tail may hold acknowledged batches. */
  adopt(image: Image, state?: Store): void {
    const { from, batches, token } = image.patch;
    this.floor = Math.max(this.token, token);
    this.founding = image.founding;
    this.epoch = image.epoch;
    if (state) {
      this.store = state;
      this.batches = new Queue();
      this.base = this.applied = from;
      this.keptBytes = 0;
    }
    for (const dropped of this.batches.toArray(from - this.base)) this.keptBytes -= costOfBatch(dropped);
    this.batches.truncate(from - this.base);
    for (const batch of batches) this.keep(batch);
    if (state) this.journal?.rewrite(this.records());
    else this.journal?.append(encode(['image', image] satisfies DiskRecord));
  }

  private keep(batch: Uint8Array): void {
    this.batches.push(batch);
    this.keptBytes += costOfBatch(batch);
  }

  private records(): Iterable<Uint8Array> {
    return encodeRecords(this.store.chunks(), this.image);
  }

  private restore(record: DiskRecord): void {
    if (record[0] === 'chunk') return this.store.load(record[1]);
    this.commit(record[0] === 'batch' ? record[2] : record[1].patch.from);
    if (record[0] === 'batch') this.append(record[1]);
    else this.adopt(record[1], record[1].patch.from > this.end ? this.store : undefined);
  }
}

function* encodeRecords(chunks: Iterable<Uint8Array>, image: Image): Generator<Uint8Array> {
  for (const chunk of chunks) yield encode(['chunk', chunk] satisfies DiskRecord);
  yield encode(['image', image] satisfies DiskRecord);
}
