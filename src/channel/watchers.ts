/** Watchers by the prefix that they watch, so that a change costs nothing for those that it does not concern. */
export class Watchers<W> {
  readonly #byPrefix = new Map<string, Set<W>>();
  /** How many prefixes there are of each length. A key is looked up once for each length. */
  readonly #lengths = new Map<number, number>();

  /** Returns a function that removes the watcher. */
  add(prefix: string, watcher: W): () => void {
    const watchers = this.#byPrefix.get(prefix) ?? new Set();
    if (watchers.size === 0) this.#count(prefix, 1);
    this.#byPrefix.set(prefix, watchers.add(watcher));
    return () => {
      if (!watchers.delete(watcher) || watchers.size > 0) return;
      this.#byPrefix.delete(prefix);
      this.#count(prefix, -1);
    };
  }

  /** Visits each watcher whose prefix the key starts with. */
  visit(key: string, visitor: (watcher: W) => void): void {
    for (const length of this.#lengths.keys()) {
      if (length <= key.length) this.#byPrefix.get(key.slice(0, length))?.forEach(visitor);
    }
  }

  #count({ length }: string, step: number): void {
    const count = (this.#lengths.get(length) ?? 0) + step;
    if (count > 0) this.#lengths.set(length, count);
    else this.#lengths.delete(length);
  }
}
