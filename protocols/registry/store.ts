import { decode } from '../codec.ts';
import { type Chunk, encodeChunks, type Row } from './chunks.ts';
import { detach, ENTRY_OVERHEAD_BYTES, type Entry, isSame, pack, sizeOf } from './entry.ts';
import { KeyIndex } from './key-index.ts';
import type { Batch, Operation, Submission, Value, Write } from './messages.ts';
import { Unsaved } from './unsaved.ts';

export type { Entry };

export const MAX_REGISTRY_BYTES = 64 * 2 ** 20;
/** Owned entries may go this far over, so that a full registry still elects and locks. */
const OWNED_RESERVE_BYTES = 8 * 2 ** 20;
/** A batch of data folder format 1 states no overhead. It must refuse now just what it refused then. */
const FORMAT_1_OVERHEAD_BYTES = 128;

export interface Change {
  readonly key: string;
  readonly entry: Entry | undefined;
  readonly previous: Entry | undefined;
}

export type Rejection = 'full' | 'not-a-number' | 'out-of-range' | 'not-applied' | 'unknown';
/** For a write: its last version, or 0 if a condition failed; and how many entries it removed. */
export type Result = readonly Entry[] | number | { readonly version: number; readonly removed: number };
export interface Outcome {
  readonly id: number;
  readonly result: Result | Rejection;
  /** It shows a change that the storage lacks, and so must wait until that has reached this version. */
  readonly unsaved?: number;
}

export interface Effects {
  readonly changes: Change[];
  readonly outcomes: Outcome[];
}

export type StoreReader = Pick<Store, 'get' | 'list'>;

const isLasting = (entry: Entry | undefined) => entry !== undefined && entry.owner === undefined;

const costOf = (entry: Entry | undefined) => (entry ? sizeOf(entry.key, entry.value) : 0);

/** The replicated state. It is a function of the batches alone, so every member computes the same results. */
export class Store {
  version = 0;
  bytes = 0;
  readonly unsaved = new Unsaved();
  private readonly entries = new Map<string, Entry>();
  private readonly keys = new KeyIndex();
  private readonly owned = new Set<string>();
  private ownedBytes = 0;
  /** One string for each owner, which all its entries share. */
  private readonly owners = new Map<string, string>();
  /** That of the batch that is being applied. */
  private overhead: number | undefined;
  /** That of the last batch that opened a view. */
  private founding: string | undefined;

  get(key: string): Entry | undefined {
    return this.entries.get(key);
  }

  /** In the order of their keys. */
  list(prefix: string): Entry[] {
    return this.keys.startingWith(prefix).map((key) => this.entries.get(key) as Entry);
  }

  /** Adds the changes, and the outcomes of `selfId`'s operations, to `effects`. */
  apply(batch: Batch, selfId: string, { changes, outcomes }: Effects): void {
    const { stamp, members, founding, saved, overhead, submissions } = batch;
    this.overhead = overhead;
    if (saved) this.unsaved.onSaved(saved);
    this.version = Math.max(this.version, stamp - 1, this.unsaved.allowedFloor);
    if (members) {
      this.owners.clear();
      // A new founding keeps no owned entry: its log may have one that the owner has since deleted.
      const present = new Set<string | undefined>(founding === this.founding ? members : []);
      this.founding = founding;
      for (const key of this.owned) if (!present.has(this.get(key)?.owner)) changes.push(this.set(key, undefined));
    }
    for (const [origin, encoded] of submissions) {
      const [ids, operations] = decode<Submission>(encoded);
      const own = origin === selfId;
      let next = 0;
      for (const operation of operations) {
        if (!own && (operation[0] === 'get' || operation[0] === 'list')) continue;
        const results =
          operation[0] === 'add-each'
            ? this.add(operation[1], operation[2], changes)
            : [this.run(operation, origin, changes)];
        if (!own) continue;
        const unsaved = this.unsaved.neededBy(operation);
        for (const result of results) outcomes.push({ id: ids[next++] as number, result, unsaved });
      }
    }
  }

  /** The state as it is now, encoded bit by bit later. */
  chunks(): Generator<Uint8Array> {
    return encodeChunks(this.version, [...this.entries.values()], this.unsaved.state, this.founding);
  }

  /** For a storage: the lasting entries as they are now; or with `since`, what has become of those changed after it. */
  lastingChunks(since?: number): Generator<Uint8Array> {
    const keys = since === undefined ? [...this.entries.keys()] : this.unsaved.keysSince(since);
    const rows = keys.map((key): Row => {
      const entry = this.get(key);
      return entry && entry.owner === undefined ? entry : { key, value: undefined, version: 0, owner: undefined };
    });
    return encodeChunks(this.version, since === undefined ? rows.filter(({ value }) => value !== undefined) : rows);
  }

  load(chunk: Uint8Array): void {
    const [version, rows, unsaved, founding] = decode<Chunk>(chunk);
    this.version = version;
    this.founding = founding;
    for (const [key, value, version, owner] of rows) {
      if (value === undefined) this.set(key, undefined);
      else this.put(key, value, version, owner);
    }
    if (unsaved) this.unsaved.load(unsaved);
  }

  changesSince(old: Store): Change[] {
    const changes: Change[] = [];
    for (const [key, previous] of old.entries) {
      if (!this.entries.has(key)) changes.push({ key, entry: undefined, previous });
    }
    for (const [key, entry] of this.entries) {
      const previous = old.get(key);
      if (!previous || !isSame(previous, entry)) changes.push({ key, entry, previous });
    }
    return changes;
  }

  private run(operation: Operation, origin: string, changes: Change[]): Result | Rejection {
    switch (operation[0]) {
      case 'get':
        return [this.get(operation[1]) ?? []].flat();
      case 'list':
        return this.list(operation[1]);
      case 'add':
        return this.add(operation[1], [operation[2]], changes)[0] as number | Rejection;
      case 'write':
        if (operation[1].some(([key, version]) => (this.get(key)?.version ?? 0) !== version)) {
          return { version: 0, removed: 0 };
        }
        return this.write(operation[2], origin, changes);
      case 'advance':
        this.unsaved.advance(operation[2]);
        this.version = Math.max(this.version, this.unsaved.allowedFloor);
        return operation[2];
      default:
        // The others apply it, so going on would leave this replica different from theirs.
        throw new Error(`The registry operation ${JSON.stringify(operation[0])} is of a later release of Coterie`);
    }
  }

  /** Each amount is added or refused by itself, and the entry changes once. */
  private add(key: string, amounts: readonly number[], changes: Change[]): (number | Rejection)[] {
    const previous = this.get(key);
    const start = previous?.value ?? 0;
    if (typeof start !== 'number') return amounts.map(() => 'not-a-number');
    const full = !previous && !this.hasRoom(sizeOf(key, 0), 1, false);
    let sum: number | undefined;
    const results = amounts.map((amount) => {
      const next = (sum ?? start) + amount;
      if (!Number.isSafeInteger(next)) return 'out-of-range';
      if (full) return 'full';
      sum = next;
      return sum;
    });
    if (sum !== undefined) changes.push(this.put(key, sum, ++this.version, previous?.owner, previous));
    return results;
  }

  private write(writes: readonly Write[], origin: string, changes: Change[]): Result | Rejection {
    let [growth, added] = [0, 0];
    for (const [key, value] of writes) {
      const previous = this.get(key);
      growth += (value === undefined ? 0 : sizeOf(key, value)) - costOf(previous);
      added += Number(value !== undefined) - Number(previous !== undefined);
    }
    const reserved = writes.every(([, value, owned]) => owned || value === undefined);
    if (!this.hasRoom(growth, added, reserved)) return 'full';

    const version = ++this.version;
    let removed = 0;
    for (const [key, value, owned] of writes) {
      if (value !== undefined) changes.push(this.put(key, value, version, owned ? origin : undefined));
      else if (this.entries.has(key)) {
        changes.push(this.set(key, undefined));
        removed++;
      }
    }
    return { version, removed };
  }

  /** Whether the state may grow by these bytes and entries. One that is over its limit can still shrink. */
  private hasRoom(bytes: number, entries: number, reserved: boolean): boolean {
    const correction = (this.overhead ?? FORMAT_1_OVERHEAD_BYTES) - ENTRY_OVERHEAD_BYTES;
    const growth = bytes + correction * entries;
    const total = this.bytes + correction * this.entries.size + growth;
    if (growth <= 0 || total <= MAX_REGISTRY_BYTES + (reserved ? OWNED_RESERVE_BYTES : 0)) return true;
    // A state that was filled under a lower overhead may be over by more than the reserve.
    return reserved && this.overhead !== undefined && this.ownedBytes + growth <= OWNED_RESERVE_BYTES;
  }

  private put(key: string, value: Value, version: number, owner: string | undefined, previous = this.get(key)): Change {
    const entry = {
      key: previous?.key ?? detach(key),
      value: pack(value),
      version,
      owner: owner && this.shared(owner),
    };
    return this.set(entry.key, entry, previous);
  }

  private shared(owner: string): string {
    if (!this.owners.has(owner)) this.owners.set(owner, detach(owner));
    return this.owners.get(owner) as string;
  }

  private set(key: string, entry: Entry | undefined, previous = this.get(key)): Change {
    this.bytes += costOf(entry) - costOf(previous);
    if (entry?.owner !== undefined) this.ownedBytes += costOf(entry);
    if (previous?.owner !== undefined) this.ownedBytes -= costOf(previous);
    if (entry) this.entries.set(key, entry);
    else this.entries.delete(key);
    if (entry?.owner !== undefined) this.owned.add(key);
    else if (previous?.owner !== undefined) this.owned.delete(key);
    if (!entry || !previous) this.keys.set(key, entry !== undefined);
    if (isLasting(entry) || isLasting(previous)) this.unsaved.onChange(key, this.version);
    return { key, entry, previous };
  }
}
