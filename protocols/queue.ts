/** First in, first out. `Array.shift` copies the whole of a long array. */
export class Queue<T> {
  private items: (T | undefined)[] = [];
  private head = 0;

  get length(): number {
    return this.items.length - this.head;
  }

  at(index: number): T | undefined {
    return index < 0 ? undefined : this.items[this.head + index];
  }

  push(item: T): void {
    this.items.push(item);
  }

  shift(): T | undefined {
    if (this.length === 0) return undefined;
    const item = this.items[this.head];
    this.items[this.head++] = undefined;
    if (this.head >= 1024 && this.head * 2 >= this.items.length) {
      this.items = this.items.slice(this.head);
      this.head = 0;
    }
    return item;
  }

  /** Keeps the first `length` items. */
  truncate(length: number): void {
    this.items.length = this.head + Math.min(length, this.length);
  }

  toArray(from = 0): T[] {
    return this.items.slice(this.head + from) as T[];
  }
}
