import { invalid } from '../common/options.ts';
import { IP_OVERHEAD_BYTES, Link, type LinkFaults } from './link.ts';
import type { SimulatedProcess } from './process.ts';
import type { Random } from './random.ts';
import type { Scheduler } from './scheduler.ts';

const MAX_DELAY_MS = 3_600_000;

export interface NetworkFaults {
  /** The chance that a packet is lost, for each recipient. */
  loss: number;
  /** The chance that a packet arrives twice. */
  duplication: number;
  /** The time that a packet takes. */
  delayMs: number;
  /** Up to this much more, at random, which reorders packets. */
  jitterMs: number;
  /** False for a network on which multicast has died. */
  multicast: boolean;
}

/** Those that are given. A test with `loss: 5`, meant as a percentage, would lose every packet. */
export function readFaults(faults: Partial<NetworkFaults>): Partial<NetworkFaults> {
  const given = Object.entries(faults).filter(([, value]) => value !== undefined);
  for (const [key, value] of given) {
    const most = key.endsWith('Ms') ? MAX_DELAY_MS : 1;
    const good =
      key === 'multicast' ? typeof value === 'boolean' : typeof value === 'number' && value >= 0 && value <= most;
    if (!good) {
      throw invalid(`The option ${key} takes ${key === 'multicast' ? 'true or false' : `a number from 0 to ${most}`}`);
    }
  }
  return Object.fromEntries(given);
}

export interface SimulatedPacket {
  readonly from: string;
  readonly to: string;
  readonly multicast: boolean;
  readonly bytes: Uint8Array;
}

/** Carries packets between simulated hosts, badly if asked to. */
export class Network {
  readonly faults: NetworkFaults = { loss: 0, duplication: 0, delayMs: 0.1, jitterMs: 0, multicast: true };
  /** By address. */
  readonly listeners = new Map<string, SimulatedProcess>();
  /** Each sees every packet, and drops it by returning false. */
  readonly filters = new Set<(packet: SimulatedPacket) => unknown>();
  readonly #scheduler: Scheduler;
  readonly #random: Random;
  /** From a host to those that it cannot reach. */
  readonly #cuts = new Map<string, Set<string>>();
  /** By host. A host that has none is on a perfect link. */
  readonly #links = new Map<string, { readonly out: Link; readonly in: Link }>();

  constructor(scheduler: Scheduler, random: Random) {
    this.#scheduler = scheduler;
    this.#random = random;
  }

  cut(fromHost: string, toHost: string): void {
    this.#cuts.set(fromHost, (this.#cuts.get(fromHost) ?? new Set<string>()).add(toHost));
  }

  setLink(host: string, faults: LinkFaults): void {
    this.#links.set(host, { out: new Link(faults), in: new Link(faults) });
  }

  heal(): void {
    this.#cuts.clear();
  }

  reaches(fromHost: string, toHost: string): boolean {
    return !this.#cuts.get(fromHost)?.has(toHost);
  }

  send(from: SimulatedProcess, address: string, bytes: Uint8Array): void {
    const to = this.listeners.get(address);
    if (to) this.#cross(this.#links.get(from.ip)?.out, bytes, () => this.#carry(from, to, bytes, false));
  }

  multicast(from: SimulatedProcess, bytes: Uint8Array): void {
    if (!this.faults.multicast) return;
    this.#cross(this.#links.get(from.ip)?.out, bytes, () => {
      for (const to of this.listeners.values()) if (to !== from && to.joinedGroup) this.#carry(from, to, bytes, true);
    });
  }

  #cross(link: Link | undefined, { length }: Uint8Array, onward: () => void): void {
    if (!link) return onward();
    const { now } = this.#scheduler;
    const bytes = length + IP_OVERHEAD_BYTES;
    if (!link.admits(bytes, now)) return;
    const at = link.carry(bytes, now);
    if (!this.#random.chance(link.loss)) this.#scheduler.at(at, onward);
  }

  #carry(from: SimulatedProcess, to: SimulatedProcess, bytes: Uint8Array, multicast: boolean): void {
    const { loss, duplication, delayMs, jitterMs } = this.faults;
    if (!this.reaches(from.ip, to.ip) || this.#random.chance(loss)) return;
    for (const filter of this.filters) if (filter({ from: from.name, to: to.name, multicast, bytes }) === false) return;
    const receive = () => this.listeners.get(to.address)?.receive(bytes, from.address, multicast);
    const arrive = () => this.#cross(this.#links.get(to.ip)?.in, bytes, receive);
    for (let copies = this.#random.chance(duplication) ? 2 : 1; copies > 0; copies--) {
      this.#scheduler.at(this.#scheduler.now + delayMs + (jitterMs && jitterMs * this.#random.next()), arrive);
    }
  }
}
