import { inspect } from 'node:util';
import { unpack } from '../../protocols/registry/entry.ts';
import type { Condition, Operation, Value, Write } from '../../protocols/registry/messages.ts';
import type { Change, Result, Entry as Stored } from '../../protocols/registry/store.ts';
import { guarded } from '../common/emitter.ts';
import { CoterieError } from '../common/errors.ts';
import type { Logger } from '../common/logger.ts';
import { refuseUnknown } from '../common/options.ts';
import { decodePayload, encodePayload } from '../common/payload.ts';
import type { WaitOptions } from '../common/wait.ts';
import { waitOf } from '../common/wait.ts';
import type { RegistryCopy } from './registry-copy.ts';
import { Watchers } from './watchers.ts';

const MAX_KEY_LENGTH = 2048;
const MAX_VALUE_BYTES = 2 ** 20;
/** This many entries or changes are dealt with before any other code runs. */
const ENTRIES_PER_STEP = 2048;

/** A key of the registry, and what it holds. */
export interface Entry<T = unknown> {
  /** The entry's key. */
  readonly key: string;
  /** The value that was last written. */
  readonly value: T;
  /** Higher than the version of every earlier write to any key, so it serves as a fencing token. */
  readonly version: number;
  /** The id of the member that the entry disappears with, if any. */
  readonly owner: string | undefined;
}

/** What a watcher is told when an entry is written or deleted. */
export interface RegistryChange<T = unknown> {
  /** The key that changed. */
  readonly key: string;
  /** Undefined if it was deleted. */
  readonly entry: Entry<T> | undefined;
  /** The entry before the change. Undefined if there was none. */
  readonly previous: Entry<T> | undefined;
}

/** The options of every call to the registry. */
export interface CallOptions extends WaitOptions {
  /** Answers without waiting for the home folder or the database, so a stop of every member may undo the call. */
  volatile?: boolean | undefined;
}

/** The options of a write to the registry. */
export interface WriteOptions extends CallOptions {
  /** The entry disappears when this member is no longer in the primary view. */
  owned?: boolean | undefined;
}

/** Writes that apply together if every condition holds, and otherwise not at all. */
export interface Transaction {
  /** Each key must have this version; undefined stands for no entry. */
  if?: readonly { key: string; version: number | undefined }[];
  /** The entries to write. */
  put?: readonly { key: string; value: unknown; owned?: boolean | undefined }[];
  /** The keys to delete. */
  delete?: readonly string[];
}

type Run = (operation: Operation, options: CallOptions | undefined) => Promise<Result>;
type BatchWatcher = { listener: ((changes: Iterable<RegistryChange<never>>) => unknown) | undefined };
type Written = { version: number; removed: number };

/** The cluster's replicated key-value store. Every asynchronous method is linearizable, reads included. */
export class Registry {
  readonly #run: Run;
  readonly #nextTurn: () => Promise<void>;
  readonly #logger: Logger;
  readonly #watchers = new Watchers<{ listener: (change: RegistryChange<never>) => unknown }>();
  readonly #batchWatchers = new Watchers<BatchWatcher>();
  readonly #store: RegistryCopy;

  /** @internal */
  constructor(run: Run, store: RegistryCopy, nextTurn: () => Promise<void>, logger: Logger) {
    this.#nextTurn = nextTurn;
    this.#store = store;
    this.#run = run;
    this.#logger = logger;
  }

  /** The key's value, or undefined. It sees every write that was acknowledged before the call. */
  async get<T = unknown>(key: string, options?: CallOptions): Promise<T | undefined> {
    return (await this.getEntry<T>(key, options))?.value;
  }

  /** As `get`, with the entry's version and owner. */
  async getEntry<T = unknown>(key: string, options?: CallOptions): Promise<Entry<T> | undefined> {
    const [entry] = (await this.#run(['get', checkKey(key)], options)) as Stored[];
    return entry && entryOf(entry);
  }

  /** In the order of their keys. */
  async list<T = unknown>(prefix: string, options?: CallOptions): Promise<Entry<T>[]> {
    const entries: Entry<T>[] = [];
    for (const stored of (await this.#run(['list', checkKey(prefix)], options)) as Stored[]) {
      if (entries.push(entryOf(stored)) % ENTRIES_PER_STEP === 0) await this.#nextTurn();
    }
    return entries;
  }

  /** Resolves to the new version. */
  async put(key: string, value: unknown, options?: WriteOptions): Promise<number> {
    const wait = callOf(options);
    return (await this.#write([], [writeOf(key, value, options?.owned)], wait)).version;
  }

  /** Resolves to whether there was an entry. */
  async delete(key: string, options?: CallOptions): Promise<boolean> {
    return (await this.#write([], [[checkKey(key), undefined, false]], options)).removed > 0;
  }

  /** Adds to a safe integer, which starts at 0. Resolves to the sum. */
  async add(key: string, amount: number, options?: CallOptions): Promise<number> {
    return (await this.#run(['add', checkKey(key), checkInteger(amount)], options)) as number;
  }

  /** Writes if the entry has this version, or with undefined, if there is none. Resolves to the new version if it did. */
  async compareAndSet(
    key: string,
    version: number | undefined,
    value: unknown,
    options?: WriteOptions,
  ): Promise<number | undefined> {
    return this.transact({ if: [{ key, version }], put: [{ key, value, owned: options?.owned }] }, callOf(options));
  }

  /** Makes all the writes or none. Resolves to the version that they share, or to undefined if a condition failed. */
  async transact(transaction: Transaction, options?: CallOptions): Promise<number | undefined> {
    checkTransaction(transaction);
    const conditions = (transaction.if ?? []).map(
      ({ key, version }): Condition => [checkKey(key), checkInteger(version ?? 0)],
    );
    const writes = [
      ...(transaction.delete ?? []).map((key): Write => [checkKey(key), undefined, false]),
      ...(transaction.put ?? []).map(({ key, value, owned }) => writeOf(key, value, owned)),
    ];
    if (new Set(writes.map(([key]) => key)).size < writes.length) {
      throw new CoterieError('INVALID_ARGUMENT', 'A transaction may write each key once');
    }
    return (await this.#write(conditions, writes, options)).version || undefined;
  }

  /** From this member's own copy, at once. What it shows is committed, but may be out of date. */
  peek<T = unknown>(key: string): Entry<T> | undefined {
    const entry = this.#store.get(key);
    return entry && entryOf(entry);
  }

  /** The entries whose keys have this prefix, from the local copy, which may be behind. */
  peekAll<T = unknown>(prefix: string): Entry<T>[] {
    return this.#store.list(prefix).map(entryOf<T>);
  }

  /** The keys that `peekAll` would give, without the cost of decoding their values. */
  peekKeys(prefix: string): string[] {
    return this.#store.keys(prefix);
  }

  /**
   * Calls `listener` for each committed change, in order. After a split, or when the application is far behind,
   * changes to one key may come as one. Returns a function that ends the watch.
   */
  watch<T = unknown>(prefix: string, listener: (change: RegistryChange<T>) => unknown): () => void {
    return this.#watchers.add(checkKey(prefix), { listener });
  }

  /**
   * As `watch`, but with one call for all the changes that arrive together, such as those of a transaction or of a
   * member that has gone. Each is decoded as it is read, so a listener that only looks again with `peek` pays for none.
   */
  watchBatches<T = unknown>(prefix: string, listener: (changes: Iterable<RegistryChange<T>>) => unknown): () => void {
    const watcher: BatchWatcher = { listener };
    const remove = this.#batchWatchers.add(checkKey(prefix), watcher);
    return () => {
      watcher.listener = undefined;
      remove();
    };
  }

  /** @internal All entries of this member's copy, with their values still encoded. */
  stored(): Stored[] {
    return this.#store.list('');
  }

  /** @internal For a restore, which writes values that are encoded already. */
  run(operation: Operation, options: CallOptions): Promise<Result> {
    return this.#run(operation, options);
  }

  /**
   * Tells the watchers of changes that the copy now shows. The event loop may turn at each `yield`.
   * @internal
   */
  *announce(changes: readonly Change[]): Generator<void> {
    const batches = new Map<BatchWatcher, Change[]>();
    let count = 0;
    for (const change of changes) {
      this.#batchWatchers.visit(change.key, (watcher) => {
        if (!batches.get(watcher)?.push(change)) batches.set(watcher, [change]);
      });
      if (++count % ENTRIES_PER_STEP === 0) yield;
    }
    // These go first, so that services have dropped what they cached before the application's listeners ask them.
    for (const [watcher, batch] of batches) {
      guarded(this.#logger, 'A registry watcher', () =>
        watcher.listener?.({ [Symbol.iterator]: () => decoded(batch) }),
      );
      if (changes.length > ENTRIES_PER_STEP) yield;
    }
    for (const change of changes) {
      let heard = false;
      this.#watchers.visit(change.key, ({ listener }) => {
        heard = true;
        guarded(this.#logger, 'A registry watcher', () => listener(changeOf(change)));
      });
      if (heard || ++count % ENTRIES_PER_STEP === 0) yield;
    }
  }

  #write(conditions: Condition[], writes: Write[], options: CallOptions | undefined): Promise<Written> {
    return this.#run(['write', conditions, writes], options) as Promise<Written>;
  }
}

function callOf(options: WriteOptions | undefined): CallOptions | undefined {
  if (options === undefined) return undefined;
  return { ...waitOf(options, 'owned', 'volatile'), volatile: options?.volatile };
}

/** A condition that is misspelt must not leave a write unconditional. */
function checkTransaction(transaction: Transaction): void {
  refuseUnknown('A transaction', transaction, ['if', 'put', 'delete'], 'INVALID_ARGUMENT');
  const { if: conditions = [], put = [], delete: keys = [] } = transaction;
  if (
    ![conditions, put, keys].every(Array.isArray) ||
    !conditions.every((condition) => 'version' in Object(condition))
  ) {
    const shape = '{ if: [{ key, version }], put: [{ key, value }], delete: [key] }';
    throw new CoterieError('INVALID_ARGUMENT', `A transaction has the shape ${shape}`);
  }
  for (const write of put) refuseUnknown('A write', write, ['key', 'value', 'owned'], 'INVALID_ARGUMENT');
}

function checkKey(key: string): string {
  if (typeof key !== 'string' || !key.isWellFormed()) {
    throw new CoterieError('INVALID_ARGUMENT', 'A key must be a well-formed string');
  }
  if (key.length > MAX_KEY_LENGTH) throw new CoterieError('TOO_LARGE', `A key may have ${MAX_KEY_LENGTH} characters`);
  return key;
}

export function checkInteger(value: number): number {
  if (Number.isSafeInteger(value)) return value;
  throw new CoterieError(
    Number.isInteger(value) ? 'OUT_OF_RANGE' : 'INVALID_ARGUMENT',
    `${inspect(value)} is not a safe integer`,
  );
}

function writeOf(key: string, value: unknown, owned = false): Write {
  return [checkKey(key), storable(value), Boolean(owned)];
}

function storable(value: unknown): Value {
  // A bare number would lose the sign of -0.
  if (typeof value === 'number' && !Object.is(value, -0)) return value;
  const encoded = encodePayload(value);
  if (encoded.length <= MAX_VALUE_BYTES) return new Uint8Array(encoded);
  throw new CoterieError(
    'TOO_LARGE',
    `A value may take ${MAX_VALUE_BYTES} bytes, and this one takes ${encoded.length}`,
  );
}

function* decoded<T>(changes: readonly Change[]): Generator<RegistryChange<T>> {
  for (const change of changes) yield changeOf(change);
}

function changeOf<T>({ key, entry, previous }: Change): RegistryChange<T> {
  return { key, entry: entry && entryOf(entry), previous: previous && entryOf(previous) };
}

/** Decoded afresh for each reader, so that none can alter the state. */
function entryOf<T>({ key, value, version, owner }: Stored): Entry<T> {
  const written = unpack(value);
  return { key, value: typeof written === 'number' ? (written as T) : decodePayload(written), version, owner };
}
