/** The lowest of several numbers that only rise. It looks at them all only when the last of the lowest has moved. */
export class Lowest {
  /** Infinite if there are none. */
  value: number;
  private readonly values: number[];
  private atLowest: number;

  /** All start at zero. */
  constructor(count: number) {
    this.values = Array(count).fill(0);
    this.value = count === 0 ? Infinity : 0;
    this.atLowest = count;
  }

  raise(index: number, to: number): void {
    const from = this.values[index] as number;
    if (to <= from) return;
    this.values[index] = to;
    if (from > this.value || --this.atLowest > 0) return;
    this.value = Infinity;
    for (const value of this.values) {
      if (value < this.value) [this.value, this.atLowest] = [value, 0];
      if (value === this.value) this.atLowest++;
    }
  }
}
