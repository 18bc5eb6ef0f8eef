import { setTimeout as delay } from 'node:timers/promises';
import { type DropReason, zeroCounters } from '../../protocols/counters.ts';
import type { Up } from '../../protocols/events.ts';
import type { Host, Keyring } from '../../protocols/host.ts';
import { PROTOCOLS } from '../../protocols/settings.ts';
import { Stack } from '../../protocols/stack.ts';
import { Transport } from '../../protocols/transport/transport.ts';
import { NO_VIEW, type Peer } from '../../protocols/view.ts';
import type { MulticastOptions } from '../channel/options.ts';
import { systemClock } from '../common/clock.ts';
import { newId } from '../common/ids.ts';
import { Datagrams } from '../node/datagrams.ts';
import type { Nic } from '../node/interfaces.ts';

/** A view of no members ranks below even a process that has just started, so nobody tries to join it or waits for it. */
export const KNOCK = {
  type: 'announce',
  view: NO_VIEW,
  primary: false,
  size: 0,
  bornMs: Number.MAX_SAFE_INTEGER,
} as const;

export interface Heard extends Peer {
  /** The address of its coordinator, which may be its own. */
  readonly coordinator: string;
}

const ignore = () => {};

/**
 * Yields the time waited so far: at once, and then after each step. It counts steps and reads no clock, so that a
 * stall of this process is not taken for the silence of others.
 */
export async function* ticks(stepMs: number, forMs: number, signal?: AbortSignal): AsyncGenerator<number> {
  for (let waitedMs = 0; waitedMs < forMs; waitedMs += stepMs) {
    yield waitedMs;
    await delay(stepMs, undefined, { signal });
  }
}

/** Finds members without joining them. A coordinator answers a knock with its announcement, and others refer to theirs. */
export class Probe {
  onHeard: (member: Heard) => void = ignore;
  onError: (error: Error) => void = ignore;
  /** With `onPacket`: a member has announced itself to the group. */
  onAnnounced: (address: string) => void = ignore;
  /** If set, gets every packet, and why it was dropped if it was. Otherwise the group's traffic is not even opened. */
  onPacket: ((address: string, multicast: boolean, dropped: DropReason | undefined) => void) | undefined;
  readonly datagrams: Datagrams;
  readonly #stack: Stack;
  readonly #counters = zeroCounters();

  constructor(nic: Nic, keyring: Keyring) {
    const datagrams = new Datagrams(nic, {
      receive: (packet, address, multicast) => this.#receive(packet, address, multicast),
      onError: (error) => this.onError(error),
    });
    const host = {
      clock: systemClock,
      keyring,
      defer: queueMicrotask,
      send: (address, packet) => datagrams.send(address, packet),
      multicast: (packet) => datagrams.multicast(packet),
    } satisfies Partial<Host>;
    this.datagrams = datagrams;
    this.#stack = new Stack(
      {
        self: { id: newId(), name: '', address: '', roles: [], meta: {}, protocols: PROTOCOLS },
        settings: {
          quorum: { kind: 'unset' },
          arbiterLeaseMs: 0,
          failureTimeoutMs: 0,
          maxDatagramBytes: 512,
          windowBytes: 0,
          multicast: true,
        },
        // The transport needs no more of a host.
        host: host as unknown as Host,
        log: { debug: ignore, info: ignore, warn: ignore, error: ignore },
        counters: this.#counters,
        onSettled: ignore,
        onHungDisk: ignore,
        onFailure: (error) => this.onError(error as Error),
      },
      [Transport],
      (event) => this.#onEvent(event),
    );
  }

  async open(multicast: MulticastOptions | false): Promise<void> {
    await this.datagrams.bind(0);
    if (multicast) await this.datagrams.join(multicast);
  }

  /** Every member answers this. */
  knock(addresses: readonly string[]): void {
    this.#stack.down({ type: 'broadcast', frame: KNOCK, multicast: false, addresses });
  }

  /** Only coordinators answer this. It does nothing if no group was joined. */
  knockAtGroup(): void {
    this.#stack.down({ type: 'broadcast', frame: KNOCK, multicast: true, addresses: [] });
  }

  close(): Promise<void> {
    this.#stack.stop();
    return this.datagrams.close();
  }

  #receive(packet: Uint8Array, address: string, multicast: boolean): void {
    if (multicast && !this.onPacket) return;
    const { dropped } = this.#counters;
    const before = { ...dropped };
    this.#stack.receive(packet, address, multicast);
    const reason = (Object.keys(dropped) as DropReason[]).find((key) => dropped[key] > before[key]);
    this.onPacket?.(address, multicast, reason);
  }

  #onEvent(event: Up): void {
    if (event.type !== 'frame') return;
    const { frame, from, multicast } = event;
    if (multicast) {
      if (frame.type === 'announce' && frame.size > KNOCK.size) this.onAnnounced(from.address);
    } else if (frame.type === 'refer') this.onHeard({ ...from, coordinator: frame.address });
    else if (frame.type === 'announce') this.onHeard({ ...from, coordinator: from.address });
  }
}
