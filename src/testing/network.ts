import { invalid } from '../common/options.ts';
import { IP_OVERHEAD_BYTES, Link, type LinkFaults } from './link.ts';
import type { SimulatedProcess } from './process.ts';
import type { Random } from './random.ts';
import type { Scheduler } from './scheduler.ts';

const MAX_DELAY_MS = 3_600_000;
/** A full TCP packet, and what it holds. */
const TCP_PACKET_BYTES = 1500;
const TCP_PAYLOAD_BYTES = 1448;

/** How the whole simulated network behaves. */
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
  /** False for a firewall that keeps bulk data off the members' TCP ports. */
  tcp: boolean;
}

/** Those that are given. A test with `loss: 5`, meant as a percentage, would lose every packet. */
export function readFaults(faults: Partial<NetworkFaults>): Partial<NetworkFaults> {
  const given = Object.entries(faults).filter(([, value]) => value !== undefined);
  for (const [key, value] of given) {
    const most = key.endsWith('Ms') ? MAX_DELAY_MS : 1;
    const flag = key === 'multicast' || key === 'tcp';
    const good = flag ? typeof value === 'boolean' : typeof value === 'number' && value >= 0 && value <= most;
    if (!good) throw invalid(`The option ${key} takes ${flag ? 'true or false' : `a number from 0 to ${most}`}`);
  }
  return Object.fromEntries(given);
}

/** A packet on its way, as `intercept` sees it. */
export interface SimulatedPacket {
  /** The sender's name. */
  readonly from: string;
  /** The recipient's name. */
  readonly to: string;
  /** Whether it was sent to the group. */
  readonly multicast: boolean;
  /** The packet as it is on the wire. */
  readonly bytes: Uint8Array;
}

/** Carries packets between simulated hosts, badly if asked to. */
export class Network {
  readonly faults: NetworkFaults = { loss: 0, duplication: 0, delayMs: 0.1, jitterMs: 0, multicast: true, tcp: true };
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

  /** Whether full TCP packets get from one to the other, and answers get back. */
  carriesTcp(from: SimulatedProcess, to: SimulatedProcess): boolean {
    const narrow = [from, to].some(({ ip }) => (this.#links.get(ip)?.in.mtu ?? Infinity) < TCP_PACKET_BYTES);
    return this.faults.tcp && !narrow && this.reaches(from.ip, to.ip) && this.reaches(to.ip, from.ip);
  }

  /** Carries a record of a TCP connection, or returns false. It waits in the links' queues, and loss only delays it. */
  sendRecord(from: SimulatedProcess, to: SimulatedProcess, record: Uint8Array, arrive: () => void): boolean {
    if (!this.carriesTcp(from, to)) return false;
    for (let at = 0; at < record.length && this.filters.size > 0; at += TCP_PAYLOAD_BYTES) {
      const packet = {
        from: from.name,
        to: to.name,
        multicast: false,
        bytes: record.subarray(at, at + TCP_PAYLOAD_BYTES),
      };
      for (const filter of this.filters) if (filter(packet) === false) return false;
    }
    const scheduler = this.#scheduler;
    const [out, into] = [this.#links.get(from.ip)?.out, this.#links.get(to.ip)?.in];
    const packets = Math.ceil(record.length / TCP_PAYLOAD_BYTES);
    const bytes = record.length + packets * (TCP_PACKET_BYTES - TCP_PAYLOAD_BYTES);
    const kept = (1 - this.faults.loss) * (1 - (out?.loss ?? 0)) * (1 - (into?.loss ?? 0));
    if (kept === 0) return false;
    const tripMs = 2 * (this.faults.delayMs + (out?.delayMs ?? 0) + (into?.delayMs ?? 0));
    const repairMs = this.#random.chance(1 - kept ** packets) ? tripMs : 0;
    scheduler.at((out?.carry(bytes, scheduler.now) ?? scheduler.now) + this.faults.delayMs, () =>
      scheduler.at((into?.carry(bytes, scheduler.now) ?? scheduler.now) + repairMs, arrive),
    );
    return true;
  }

  #cross(link: Link | undefined, { length }: Uint8Array, onward: () => void): void {
    if (!link) return onward();
    const at = link.carryDatagram(length + IP_OVERHEAD_BYTES, this.#scheduler.now);
    if (at !== undefined && !this.#random.chance(link.loss)) this.#scheduler.at(at, onward);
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
