const microsOf = (ms: number) => BigInt(Math.max(0, Math.floor(ms * 1000)));

/**
 * The end of one lease, in memory that the application shares with the stack. It holds microseconds, negated once the
 * lease has ended. Both sides write only by compare-and-swap, so a lease that either has seen end is never extended.
 */
export class LeaseCell {
  readonly memory: SharedArrayBuffer;
  readonly #slot: BigInt64Array;

  /** A new cell, for a lease that runs until then. */
  static until(untilMs: number): LeaseCell {
    const cell = new LeaseCell(new SharedArrayBuffer(8));
    Atomics.store(cell.#slot, 0, microsOf(untilMs));
    return cell;
  }

  constructor(memory: SharedArrayBuffer) {
    this.memory = memory;
    this.#slot = new BigInt64Array(memory);
  }

  /** When the lease ends unless it is extended, or when it ended. */
  get endsAt(): number {
    return Math.abs(Number(Atomics.load(this.#slot, 0))) / 1000;
  }

  /** Zero if the lease is over, which it then stays. */
  remainingMs(nowMs: number): number {
    for (;;) {
      const value = Atomics.load(this.#slot, 0);
      if (value <= 0n) return 0;
      const remainingMs = Number(value) / 1000 - nowMs;
      if (remainingMs > 0) return remainingMs;
      if (this.#swap(value, -value)) return 0;
    }
  }

  /** False if the lease is over. Only the stack extends. */
  extend(nowMs: number, untilMs: number): boolean {
    const value = Atomics.load(this.#slot, 0);
    return this.remainingMs(nowMs) > 0 && this.#swap(value, microsOf(untilMs));
  }

  /** Ends the lease now, unless it is over. */
  end(nowMs: number): void {
    const now = microsOf(nowMs);
    for (;;) {
      const value = Atomics.load(this.#slot, 0);
      if (value <= 0n || this.#swap(value, value < now ? -value : -now)) return;
    }
  }

  #swap(expected: bigint, value: bigint): boolean {
    return Atomics.compareExchange(this.#slot, 0, expected, value) === expected;
  }
}
