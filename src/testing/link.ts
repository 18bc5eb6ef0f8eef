import { invalid, refuseUnknown } from '../common/options.ts';

/** What IPv4 and UDP add to a datagram. */
export const IP_OVERHEAD_BYTES = 28;
const USUAL_QUEUE_BYTES = 256 * 1024;

/** One host's link to the network. Each applies in both directions, on top of the network's own faults. */
export interface LinkFaults {
  /** The chance that a packet is lost. */
  loss?: number | undefined;
  /** The time that the link adds, each way. */
  delayMs?: number | undefined;
  /** The link's rate. Packets that come faster wait in its queue. */
  bitsPerSecond?: number | undefined;
  /** What may wait in the queue, 256 KiB by default. Further packets are lost. */
  queueBytes?: number | undefined;
  /** Larger IP packets vanish, and nobody is told. */
  mtu?: number | undefined;
}

const RANGES = {
  loss: [0, 1],
  delayMs: [0, 3_600_000],
  bitsPerSecond: [1, Infinity],
  queueBytes: [0, Infinity],
  mtu: [68, Infinity],
} as const;

/** One direction of a host's link. */
export class Link {
  readonly loss: number;
  readonly delayMs: number;
  readonly mtu: number;
  readonly #bytesPerMs: number;
  readonly #queueBytes: number;
  #freeAt = 0;
  /** TCP backs off from a full queue, so its records delay datagrams and do not crowd them out. */
  #datagramsFreeAt = 0;

  constructor(faults: LinkFaults) {
    refuseUnknown('A link', faults, Object.keys(RANGES));
    for (const [key, [least, most]] of Object.entries(RANGES)) {
      const value = faults[key as keyof LinkFaults];
      if (value === undefined || (typeof value === 'number' && value >= least && value <= most)) continue;
      throw invalid(`The option ${key} takes a number from ${least}${most === Infinity ? ' up' : ` to ${most}`}`);
    }
    this.loss = faults.loss ?? 0;
    this.delayMs = faults.delayMs ?? 0;
    this.mtu = faults.mtu ?? Infinity;
    this.#bytesPerMs = (faults.bitsPerSecond ?? Infinity) / 8000;
    this.#queueBytes = faults.queueBytes ?? USUAL_QUEUE_BYTES;
  }

  /** Queues a datagram, and returns when it comes out at the far end. One that is too large, or finds no room, is lost. */
  carryDatagram(bytes: number, now: number): number | undefined {
    const waitingBytes = this.#datagramsFreeAt > now ? (this.#datagramsFreeAt - now) * this.#bytesPerMs + bytes : 0;
    if (bytes > this.mtu || waitingBytes > this.#queueBytes) return undefined;
    this.#datagramsFreeAt = Math.max(this.#datagramsFreeAt, now) + bytes / this.#bytesPerMs;
    return this.carry(bytes, now);
  }

  /** As `carryDatagram`, for TCP, which sends again what is lost. */
  carry(bytes: number, now: number): number {
    this.#freeAt = Math.max(this.#freeAt, now) + bytes / this.#bytesPerMs;
    return this.#freeAt + this.delayMs;
  }
}
