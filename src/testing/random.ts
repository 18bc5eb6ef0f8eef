/** A seeded source of randomness: a Weyl sequence through an integer hash. */
export class Random {
  #state: number;

  constructor(seed: number) {
    // Hashed, or neighbouring seeds would give one sequence, shifted.
    this.#state = mix(mix(seed | 0) ^ Math.floor(seed / 2 ** 32));
  }

  /** In [0, 1). */
  readonly next = (): number => {
    this.#state = (this.#state + 0x9e3779b9) | 0;
    return (mix(this.#state) >>> 0) / 2 ** 32;
  };

  /** A number from `least` up to `most`, not always a whole one. */
  between(least: number, most: number): number {
    return least + this.next() * (most - least);
  }

  /** True with this probability, from 0 to 1. */
  chance(probability: number): boolean {
    return probability > 0 && this.next() < probability;
  }

  /** One of the choices, each as likely as another. */
  pick<T>(choices: readonly T[]): T {
    return choices[Math.floor(this.next() * choices.length)] as T;
  }
}

function mix(value: number): number {
  const a = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const b = Math.imul(a ^ (a >>> 13), 0xc2b2ae35);
  return b ^ (b >>> 16);
}
