import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import { familyOf, formatAddress, type HostPort, isLoopback } from '../common/addresses.ts';
import { systemClock } from '../common/clock.ts';
import { within } from '../common/wait.ts';
import { canonical } from './interfaces.ts';
import { type Answer, lookUp } from './lookup.ts';

const LATE_ANSWER_LASTS_MS = 15_000;
/** What the hosts file of Debian and its kin gives for the host's own names. */
const OWN_NAME_ADDRESS = '127.0.1.1';

/** What the seeds stand for at one moment. */
export interface Resolved {
  readonly addresses: string[];
  /** The seeds that did not resolve. */
  readonly failed: (HostPort & { readonly why: Extract<Answer, string> })[];
  /** Those of the addresses that this member can never reach: of the other IP version, or on loopback when it is not. */
  readonly unreachable: string[];
}

/** Resolves the seeds, each time anew, and within a time-out. */
export class Seeds {
  readonly #seeds: readonly HostPort[];
  readonly #ownHost: string;
  readonly #family: 4 | 6;
  readonly #timeoutMs: number;
  readonly #closing = new AbortController();
  /** Names whose last lookup outlasted the time-out. Nobody waits for those until one has been quick again. */
  readonly #slow = new Map<string, { pending: boolean; answer: Answer; at: number }>();

  /** `ownHost` is the IP address at which others reach this host. `signal` does what `close` does. */
  constructor(seeds: readonly HostPort[], ownHost: string, timeoutMs: number, signal?: AbortSignal) {
    this.#seeds = seeds;
    this.#ownHost = ownHost;
    this.#family = familyOf(ownHost) === 6 ? 6 : 4;
    this.#timeoutMs = timeoutMs;
    setMaxListeners(0, this.#closing.signal);
    if (signal?.aborted) this.close();
    signal?.addEventListener('abort', () => this.close(), { signal: this.#closing.signal });
  }

  /** For one look at the seeds. */
  static async resolveOnce(...settings: ConstructorParameters<typeof Seeds>): Promise<Resolved> {
    const once = new Seeds(...settings);
    return once.resolve().finally(() => once.close());
  }

  /** It never rejects. */
  async resolve(): Promise<Resolved> {
    const answers = await Promise.all(this.#seeds.map(async (seed) => ({ seed, answer: await this.#ask(seed.host) })));
    const found = answers.flatMap(({ seed, answer }) =>
      typeof answer === 'string' ? [] : answer.map((ip) => ({ host: this.#meantBy(seed.host, ip), port: seed.port })),
    );
    const outOfReach = ({ host }: HostPort) =>
      familyOf(host) !== this.#family || (isLoopback(host) && !isLoopback(this.#ownHost));
    const formatted = (list: HostPort[]) => [...new Set(list.map(({ host, port }) => formatAddress(host, port)))];
    return {
      addresses: formatted(found),
      failed: answers.flatMap(({ seed, answer }) => (typeof answer === 'string' ? { ...seed, why: answer } : [])),
      unreachable: formatted(found.filter(outOfReach)),
    };
  }

  /** Ends the lookups that are under way. */
  close(): void {
    this.#closing.abort();
  }

  /**
   * A host's own name often resolves to loopback, and then stands for the address at which the others know it. No other
   * name does: were `localhost` to, each host would find the seeds complete with itself alone.
   */
  #meantBy(name: string, ip: string): string {
    if (familyOf(name) || name === 'localhost' || !isLoopback(ip)) return canonical(ip);
    const own = ip === OWN_NAME_ADDRESS || name.split('.')[0] === hostname().toLowerCase().split('.')[0];
    return own ? this.#ownHost : ip;
  }

  async #ask(name: string): Promise<Answer> {
    if (familyOf(name)) return [name];
    const slow = this.#slow.get(name);
    const late = slow && systemClock.now() - slow.at < LATE_ANSWER_LASTS_MS ? slow.answer : 'DNS does not answer';
    if (slow?.pending) return late;
    const { signal } = this.#closing;
    const startedAt = systemClock.now();
    const answer = lookUp(name, this.#family, signal);
    const goOnInBackground = () => {
      this.#slow.set(name, { pending: true, answer: late, at: slow?.at ?? startedAt });
      void answer.then((found) => {
        const at = systemClock.now();
        if (at - startedAt < this.#timeoutMs) this.#slow.delete(name);
        else this.#slow.set(name, { pending: false, answer: found, at });
      });
      return late;
    };
    if (slow) return goOnInBackground();
    return within(systemClock, { timeoutMs: this.#timeoutMs, signal }, 'DNS', answer).catch(goOnInBackground);
  }
}
