// The name server of a run. It may cache its answers, and may be wrong.
import type { Simulation } from '../../src/testing/index.ts';

export class Dns {
  cacheMs = 0;
  /** While set, it changes each list of hosts before that is cached. With no list, the name does not resolve. */
  distort: ((names: string[]) => string[] | undefined) | undefined;
  readonly #sim: Simulation;
  readonly #truth: () => string[];
  #cached = { at: -Infinity, names: [] };

  /** `truth` gives the names of the hosts that should be listed. */
  constructor(sim: Simulation, truth: () => string[]) {
    this.#sim = sim;
    this.#truth = truth;
    sim.dns = () => this.answer()?.map((name) => sim.hostOf(name));
  }

  answer(): string[] | undefined {
    const { now } = this.#sim;
    if (now - this.#cached.at >= this.cacheMs) {
      this.#cached = { at: now, names: this.distort ? this.distort(this.#truth()) : this.#truth() };
    }
    return this.#cached.names;
  }

  mend() {
    this.distort = undefined;
    this.cacheMs = 0;
  }
}
