/** An index of registry entries, oldest first. They nearly always arrive in that order, so it seldom sorts. */
export class ByVersion<T extends { readonly key: string; readonly version: number }> {
  #items = new Map<string, T>();
  #newest = 0;
  #sorted = true;

  has(key: string): boolean {
    return this.#items.has(key);
  }

  /** With no item, the key is removed. */
  set(key: string, item: T | undefined): void {
    this.#items.delete(key);
    if (!item) return;
    this.#items.set(key, item);
    if (item.version < this.#newest) this.#sorted = false;
    else this.#newest = item.version;
  }

  [Symbol.iterator](): Iterator<T> {
    if (!this.#sorted) this.#items = new Map([...this.#items].sort(([, a], [, b]) => a.version - b.version));
    this.#sorted = true;
    return this.#items.values();
  }
}
