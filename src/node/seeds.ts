import { lookup } from 'node:dns/promises';
import { familyOf, formatAddress, type HostPort } from '../common/addresses.ts';
import { systemClock } from '../common/clock.ts';
import { within } from '../common/wait.ts';
import { canonical } from './interfaces.ts';

const LATE_ANSWER_LASTS_MS = 15_000;

export interface Resolved {
  readonly addresses: string[];
  /** The seeds that did not resolve. */
  readonly failed: HostPort[];
}

/** Resolves seeds as the system would, hosts file and search domains included. */
export class Seeds {
  readonly #seeds: readonly HostPort[];
  readonly #family: 4 | 6;
  readonly #timeoutMs: number;
  /** Lookups that have timed out and still hold a thread of Node's small pool, which disk writes need too. */
  readonly #overdue = new Set<string>();
  /** Where DNS is always slow, late answers are the only ones. */
  readonly #late = new Map<string, { addresses: string[] | undefined; at: number }>();

  constructor(seeds: readonly HostPort[], family: 4 | 6, timeoutMs: number) {
    this.#seeds = seeds;
    this.#family = family;
    this.#timeoutMs = timeoutMs;
  }

  async resolve(signal?: AbortSignal): Promise<Resolved> {
    const found = await Promise.all(this.#seeds.map(({ host }) => this.#lookUp(host, signal)));
    const addresses = this.#seeds.flatMap(
      ({ port }, index) => found[index]?.map((ip) => formatAddress(canonical(ip), port)) ?? [],
    );
    return { addresses: [...new Set(addresses)], failed: this.#seeds.filter((_, index) => !found[index]) };
  }

  async #lookUp(host: string, signal: AbortSignal | undefined): Promise<string[] | undefined> {
    if (familyOf(host)) return [host];
    if (this.#overdue.has(host)) return this.#lateAnswer(host);
    const answer = lookup(host, { all: true, family: this.#family }).then(
      (records) => records.map(({ address }) => address),
      () => undefined,
    );
    return within(systemClock, { timeoutMs: this.#timeoutMs, signal }, 'DNS', answer).catch(() => {
      this.#overdue.add(host);
      void answer.then((addresses) => {
        this.#overdue.delete(host);
        this.#late.set(host, { addresses, at: systemClock.now() });
      });
      return this.#lateAnswer(host);
    });
  }

  #lateAnswer(host: string): string[] | undefined {
    const late = this.#late.get(host);
    return late && systemClock.now() - late.at < LATE_ANSWER_LASTS_MS ? late.addresses : undefined;
  }
}
