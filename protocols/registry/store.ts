import { decode, encode } from '../codec.ts';
import { KeyIndex } from './key-index.ts';
import type { Batch, Operation, Submission, Value, Write } from './messages.ts';
import { Unsaved, type UnsavedState } from './unsaved.ts';

export const MAX_REGISTRY_BYTES = 64 * 2 ** 20;
/** Owned entries may go this far over, so that a full registry still elects and locks. */
const OWNED_RESERVE_BYTES = 8 * 2 ** 20;
const ENTRY_OVERHEAD_BYTES = 128;
const CHUNK_BYTES = 256 * 1024;

export interface Entry {
  readonly key: string;
  readonly value: Value;
  /** Higher than that of every earlier write, to any key. */
  readonly version: number;
  readonly owner: string | undefined;
}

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

export function sizeOf(key: string, value: Value | undefined): number {
  return ENTRY_OVERHEAD_BYTES + 2 * key.length + (typeof value === 'object' ? value.length : 0);
}

const isLasting = (entry: Entry | undefined) => entry !== undefined && entry.owner === undefined;

/** Two foundings may have given one version to different writes. */
function isSame(a: Entry, b: Entry): boolean {
  if (a.version !== b.version || a.owner !== b.owner) return false;
  if (typeof a.value === 'number' || typeof b.value === 'number') return Object.is(a.value, b.value);
  return Buffer.compare(a.value, b.value) === 0;
}

/** The replicated state. It is a function of the batches alone, so every member computes the same results. */
export class Store {
  version = 0;
  bytes = 0;
  readonly unsaved = new Unsaved();
  private readonly entries = new Map<string, Entry>();
  private readonly keys = new KeyIndex();
  private readonly owned = new Set<string>();

  get(key: string): Entry | undefined {
    return this.entries.get(key);
  }

  /** In the order of their keys. */
  list(prefix: string): Entry[] {
    return this.keys.startingWith(prefix).map((key) => this.entries.get(key) as Entry);
  }

  /** Adds the changes, and the outcomes of `selfId`'s operations, to `effects`. */
  apply({ stamp, members, saved, submissions }: Batch, selfId: string, { changes, outcomes }: Effects): void {
    if (saved) this.unsaved.onSaved(saved);
    this.version = Math.max(this.version, stamp - 1, this.unsaved.allowedFloor);
    if (members) {
      const present = new Set<string | undefined>(members);
      for (const key of this.owned) if (!present.has(this.get(key)?.owner)) changes.push(this.set(key, undefined));
    }
    for (const [origin, encoded] of submissions) {
      const [ids, operations] = decode<Submission>(encoded);
      operations.forEach((operation, index) => {
        if (origin === selfId) {
          const result = this.run(operation, origin, changes);
          outcomes.push({ id: ids[index] as number, result, unsaved: this.unsaved.neededBy(operation) });
        } else if (operation[0] !== 'get' && operation[0] !== 'list') this.run(operation, origin, changes);
      });
    }
  }

  /** The state as it is now, encoded bit by bit later. */
  chunks(): Generator<Uint8Array> {
    return encodeChunks(this.version, [...this.entries.values()], this.unsaved.state);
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
    const [version, rows, unsaved] = decode<Chunk>(chunk);
    this.version = version;
    for (const [key, value, version, owner] of rows) {
      this.set(key, value === undefined ? undefined : { key, value, version, owner });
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
        return this.add(operation[1], operation[2], changes);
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

  private add(key: string, amount: number, changes: Change[]): number | Rejection {
    const previous = this.get(key);
    if (typeof previous?.value === 'object') return 'not-a-number';
    const value = (previous?.value ?? 0) + amount;
    if (!Number.isSafeInteger(value)) return 'out-of-range';
    if (!previous && this.bytes + sizeOf(key, value) > MAX_REGISTRY_BYTES) return 'full';
    // A decoded key has yet to be hashed, and the stored one has been.
    const entry = { key: previous?.key ?? key, value, version: ++this.version, owner: previous?.owner };
    changes.push(this.set(entry.key, entry, previous));
    return value;
  }

  private write(writes: readonly Write[], origin: string, changes: Change[]): Result | Rejection {
    let growth = 0;
    for (const [key, value] of writes) {
      const previous = this.get(key);
      growth += (value === undefined ? 0 : sizeOf(key, value)) - (previous ? sizeOf(key, previous.value) : 0);
    }
    const reserved = writes.every(([, value, owned]) => owned || value === undefined);
    if (growth > 0 && this.bytes + growth > MAX_REGISTRY_BYTES + (reserved ? OWNED_RESERVE_BYTES : 0)) return 'full';

    const version = ++this.version;
    let removed = 0;
    for (const [key, value, owned] of writes) {
      if (value !== undefined) changes.push(this.set(key, { key, value, version, owner: owned ? origin : undefined }));
      else if (this.entries.has(key)) {
        changes.push(this.set(key, undefined));
        removed++;
      }
    }
    return { version, removed };
  }

  private set(key: string, entry: Entry | undefined, previous = this.get(key)): Change {
    this.bytes += (entry ? sizeOf(key, entry.value) : 0) - (previous ? sizeOf(key, previous.value) : 0);
    if (entry) this.entries.set(key, entry);
    else this.entries.delete(key);
    if (entry?.owner !== undefined) this.owned.add(key);
    else if (previous?.owner !== undefined) this.owned.delete(key);
    if (!entry || !previous) this.keys.set(key, entry !== undefined);
    if (isLasting(entry) || isLasting(previous)) this.unsaved.onChange(key, this.version);
    return { key, entry, previous };
  }
}

/** With no value, it deletes the entry. */
type Row = Omit<Entry, 'value'> & { readonly value: Value | undefined };

type Chunk = [
  version: number,
  rows: [key: string, value: Value | undefined, version: number, owner: string | undefined][],
  unsaved?: UnsavedState,
];

function* encodeChunks(version: number, entries: readonly Row[], unsaved?: UnsavedState): Generator<Uint8Array> {
  let rows: Chunk[1] = [];
  let bytes = 0;
  for (const entry of entries) {
    rows.push([entry.key, entry.value, entry.version, entry.owner]);
    bytes += sizeOf(entry.key, entry.value);
    if (bytes < CHUNK_BYTES) continue;
    yield encode([version, rows]);
    rows = [];
    bytes = 0;
  }
  yield encode(unsaved ? [version, rows, unsaved] : [version, rows]);
}
