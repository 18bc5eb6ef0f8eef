import { KeyIndex } from '../../protocols/registry/key-index.ts';
import type { Change, Entry, StoreReader } from '../../protocols/registry/store.ts';
import type { Row } from './boundary.ts';

/** The application's read-only copy of the registry. A large change is written over several turns, and shows all at once. */
export class RegistryCopy implements StoreReader {
  readonly #entries = new Map<string, Entry>();
  readonly #keys = new KeyIndex();
  #changes: Change[] = [];
  /** What readers are still shown of the keys that were staged. */
  #shown: Map<string, Entry | undefined> | undefined;
  /** A first copy is being staged, so readers are shown nothing. `#shown` would only repeat all its keys. */
  #first = false;

  get(key: string): Entry | undefined {
    if (this.#first) return undefined;
    return this.#shown?.has(key) ? this.#shown.get(key) : this.#entries.get(key);
  }

  /** In the order of their keys. */
  list(prefix: string): Entry[] {
    if (this.#first) return [];
    const keys = this.#keys.startingWith(prefix);
    if (!this.#shown) return keys.map((key) => this.#entries.get(key) as Entry);
    for (const [key, entry] of this.#shown) {
      if (entry && key.startsWith(prefix) && !this.#entries.has(key)) keys.push(key);
    }
    return keys.sort().flatMap((key) => this.get(key) ?? []);
  }

  /** The keys of the entries that `list` would give. */
  keys(prefix: string): string[] {
    return this.#shown ? this.list(prefix).map(({ key }) => key) : this.#keys.startingWith(prefix);
  }

  /** Writes rows that do not show until the next `commit`. */
  stage(rows: readonly Row[]): void {
    this.#first ||= !this.#shown && this.#entries.size === 0;
    this.#shown ??= new Map();
    for (const row of rows) {
      const { key, previous } = this.#write(row);
      if (!this.#first && !this.#shown.has(key)) this.#shown.set(key, previous);
    }
  }

  /** Writes the last rows, and returns every change since the previous commit. */
  commit(rows: readonly Row[]): Change[] {
    for (const row of rows) this.#write(row);
    const changes = this.#changes;
    this.#changes = [];
    this.#shown = undefined;
    this.#first = false;
    return changes;
  }

  #write(row: Row): Change {
    const [key, entry] = typeof row === 'string' ? [row] : [row.key, row];
    const change = { key, entry, previous: this.#entries.get(key) };
    if (entry) this.#entries.set(key, entry);
    else this.#entries.delete(key);
    if (!entry || !change.previous) this.#keys.set(key, entry !== undefined);
    this.#changes.push(change);
    return change;
  }
}
