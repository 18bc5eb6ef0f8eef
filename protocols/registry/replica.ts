import { decode, encode } from '../codec.ts';
import type { Journal } from '../host.ts';
import { invariant } from '../invariant.ts';
import { Queue } from '../queue.ts';
import { NO_VIEW } from '../view.ts';
import { digestAfter, EMPTY_DIGEST, seedDigest } from './digest.ts';
import type { Batch, Image, Patch, Point, Position } from './messages.ts';
import { type Effects, Store } from './store.ts';

/** Applied batches are kept up to this much, so that a member that is a little behind needs no snapshot. */
const HISTORY_BYTES = 4 * 2 ** 20;
const BATCH_OVERHEAD_BYTES = 512;
/** A snapshot up to this size rides in the view change. */
const INLINE_SNAPSHOT_BYTES = 64 * 1024;
/**
 * So do batches up to this much, which leaves room in a control message. A tail can be longer: each attempt may add
 * to it, and only a view's messages tell of commits.
 */
const INLINE_BATCHES_BYTES = 24_000_000;

export const costOfBatch = (batch: Uint8Array) => batch.length + BATCH_OVERHEAD_BYTES;

/** A batch, with the digest of the log up to it. */
export interface Logged {
  readonly batch: Uint8Array;
  readonly digest: number;
}

type DiskRecord =
  | readonly [kind: 'chunk', chunk: Uint8Array]
  | readonly [kind: 'image', image: Image]
  | readonly [kind: 'batch', batch: Uint8Array, committed: number];

/** One member's copy: the committed state, and the log of batches around it. On a voter it is on disk too. */
export class Replica {
  store = new Store();
  applied = 0;
  /** The attempt that this log was last taken for. */
  origin: Omit<Image, 'patch'> = { founding: '', epoch: NO_VIEW };
  /** The highest token heard of, also from state that has been replaced. */
  private floor = 0;
  private log = new Queue<Logged>();
  /** The index of the batch before the first that is kept, and the digest there. */
  private base = 0;
  private baseDigest = EMPTY_DIGEST;
  private migrated = false;
  private keptBytes = 0;
  private readonly selfId: string;
  private readonly journal: Journal | undefined;
  private readonly onApplied: ((logged: Logged) => void) | undefined;

  constructor(selfId: string, journal: Journal | undefined, onApplied?: (logged: Logged) => void) {
    this.selfId = selfId;
    for (const encoded of journal?.replay() ?? []) this.restore(decode(encoded));
    this.journal = journal;
    this.onApplied = onApplied;
  }

  get end(): number {
    return this.base + this.log.length;
  }

  get token(): number {
    return Math.max(this.floor, this.store.version);
  }

  get position(): Position {
    const { applied, end, migrated } = this;
    return { applied, appliedDigest: this.digestAt(applied) as number, end, endDigest: this.digest, migrated };
  }

  get digest(): number {
    return this.digestAt(this.end) as number;
  }

  /** Undefined beyond the end, and before the batches that are kept. */
  digestAt(index: number): number | undefined {
    return index === this.base ? this.baseDigest : this.log.at(index - this.base - 1)?.digest;
  }

  append(batch: Uint8Array, digest = digestAfter(this.digest, batch)): void {
    this.keep(batch, digest);
    this.journal?.append(encode(['batch', batch, this.applied] satisfies DiskRecord));
    if (this.journal?.overgrown) this.journal.compact(this.records());
  }

  commit(index: number): Effects {
    const effects: Effects = { changes: [], outcomes: [] };
    for (; this.applied < Math.min(index, this.end); this.applied++) {
      const logged = this.log.at(this.applied - this.base) as Logged;
      const batch = decode<Batch>(logged.batch);
      this.store.apply(batch, this.selfId, effects);
      // A batch of format 1 states no overhead. Until a later one commits, another voter's digests may yet prevail.
      if (batch.overhead !== undefined) this.migrated = false;
      this.onApplied?.(logged);
    }
    for (; this.keptBytes > HISTORY_BYTES && this.base < this.applied; this.base++) {
      const { batch, digest } = this.log.shift() as Logged;
      this.keptBytes -= costOfBatch(batch);
      this.baseDigest = digest;
    }
    return effects;
  }

  /** The batches applied after a point of this log. Undefined if it is of another log, ahead, or too long ago. */
  appliedSince([index, digest]: Point): Logged[] | undefined {
    if (index > this.applied || this.digestAt(index) !== digest) return undefined;
    return this.log.toArray(index - this.base).slice(0, this.applied - index);
  }

  /** What brings a member at `other` to this log, if that is little. */
  patchFor(other: Position, token: number): Patch | undefined {
    // To a newcomer, the state costs less than the batches that led to it.
    const newcomer = other.end === 0 && this.applied > 0;
    // What it has stored need not come again, even if it has yet to hear of the commit.
    if (!newcomer && this.digestAt(other.end) === other.endDigest) return this.inlinePatchFrom(other.end, token);
    if (!newcomer && this.digestAt(other.applied) === other.appliedDigest) {
      return this.inlinePatchFrom(other.applied, token);
    }
    const tail = this.store.bytes > INLINE_SNAPSHOT_BYTES ? undefined : this.inlinePatchFrom(this.applied, token);
    return tail && { ...tail, chunks: [...this.store.chunks()] };
  }

  /** The part of another log's patch that follows what is committed here. Undefined unless the patch passes that point. */
  restOf(patch: Patch): Patch | undefined {
    const known = this.applied - patch.from;
    if (patch.digest === undefined || known < 0 || known > patch.batches.length) return undefined;
    const digest = patch.batches.slice(0, known).reduce((before, batch) => digestAfter(before, batch), patch.digest);
    if (digest !== this.digestAt(this.applied)) return undefined;
    return { ...patch, from: this.applied, digest, batches: patch.batches.slice(known) };
  }

  /** The tail, and as much before it as goes in a small message. Undefined if that is too much for a ballot. */
  get recent(): Patch | undefined {
    let from = this.applied;
    for (let bytes = 0; from > this.base && bytes < INLINE_SNAPSHOT_BYTES; from--) {
      bytes += costOfBatch(this.log.at(from - 1 - this.base)?.batch as Uint8Array);
    }
    return this.inlinePatchFrom(from, this.token);
  }

  /** All but the committed state itself. */
  get image(): Image {
    return { ...this.origin, patch: this.patchFrom(this.applied, this.token) };
  }

  /** Replaces what is not committed here; with `state`, everything. It is one write, as the old tail may hold acknowledged batches. */
  adopt(taken: Image, state?: Store): void {
    // A voter's label never falls, or its folder would look like an old copy that lacks a view which it recorded.
    const image = this.journal ? { ...taken, epoch: Math.max(taken.epoch, this.origin.epoch) } : taken;
    const { patch, ...origin } = image;
    const { from, digest, batches, token } = patch;
    const foreign = this.journal && origin.founding !== this.origin.founding && this.holdsState;
    const [oldEnd, oldDigest] = [this.end, this.digest];
    if (state) {
      this.floor = this.token;
      this.store = state;
      this.log = new Queue();
      this.base = this.applied = from;
      this.baseDigest = digest ?? seedDigest(origin.founding, from);
      this.keptBytes = 0;
    }
    invariant(from >= this.applied && from <= this.end, 'a patch replaces no committed batch, and leaves no gap');
    invariant(digest === undefined || digest === this.digestAt(from), 'a patch goes on from the same log');
    this.floor = Math.max(this.token, token);
    this.origin = origin;
    this.migrated = digest === undefined || patch.migrated === true;
    for (const dropped of this.log.toArray(from - this.base)) this.keptBytes -= costOfBatch(dropped.batch);
    this.log.truncate(from - this.base);
    for (const batch of batches) this.keep(batch, digestAfter(this.digest, batch));
    // Another founding's log may be the only copy of its writes, unless the new one goes on from it.
    if (foreign && this.digestAt(oldEnd) !== oldDigest) this.journal?.supersede(this.records());
    else if (state) this.journal?.rewrite(this.records());
    else this.journal?.append(encode(['image', image] satisfies DiskRecord));
  }

  private get holdsState(): boolean {
    const tail = this.log.toArray(this.applied - this.base);
    const writes = ({ batch }: { batch: Uint8Array }) => decode<Batch>(batch).submissions.length > 0;
    return tail.some(writes) || this.store.list('').some(({ owner }) => owner === undefined);
  }

  private patchFrom(from: number, token: number): Patch {
    const batches = this.log.toArray(from - this.base).map(({ batch }) => batch);
    return { from, digest: this.digestAt(from), batches, token, ...(this.migrated && { migrated: true }) };
  }

  private inlinePatchFrom(from: number, token: number): Patch | undefined {
    const patch = this.patchFrom(from, token);
    const bytes = patch.batches.reduce((sum, batch) => sum + costOfBatch(batch), 0);
    return bytes > INLINE_BATCHES_BYTES ? undefined : patch;
  }

  private keep(batch: Uint8Array, digest: number): void {
    this.log.push({ batch, digest });
    this.keptBytes += costOfBatch(batch);
  }

  private records(): Iterable<Uint8Array> {
    return encodeRecords(this.store.chunks(), this.image);
  }

  private restore(record: DiskRecord): void {
    if (record[0] === 'chunk') return this.store.load(record[1]);
    // An image commits nothing, as it did not when it was written: the next may begin before it.
    if (record[0] === 'image') return this.adopt(record[1], record[1].patch.from > this.end ? this.store : undefined);
    this.commit(record[2]);
    this.append(record[1]);
  }
}

function* encodeRecords(chunks: Iterable<Uint8Array>, image: Image): Generator<Uint8Array> {
  for (const chunk of chunks) yield encode(['chunk', chunk] satisfies DiskRecord);
  yield encode(['image', image] satisfies DiskRecord);
}
