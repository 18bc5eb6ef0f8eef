import { Buffer } from 'node:buffer';
import { Socket } from 'node:net';
import { getSystemErrorMap } from 'node:util';
import type { Cancel, Clock, Host } from '../../../protocols/host.ts';
import { Queue } from '../../../protocols/queue.ts';
import type { Endpoint, Opening } from '../../channel/platform.ts';
import { defer, systemClock } from '../../common/clock.ts';
import { newId } from '../../common/ids.ts';
import { type Watched, watchExit } from '../../node/exit-watch.ts';
import { createKeyring } from '../../node/keyring.ts';
import { SealedStream } from '../../node/sealed-stream.ts';

const DATAGRAM_BYTES = 1200;
const WINDOW_BYTES = 64 * 1024;
const RETRY_MS = 1000;

interface Place {
  readonly receive: Opening['receive'];
  /** The watchers' ends of their connections to it. */
  readonly watchers: Set<Socket>;
}

function refusal(): Error {
  // Node makes this table for the first error of a socket.
  getSystemErrorMap();
  return Object.assign(new Error('Refused'), { code: 'ECONNREFUSED' });
}

/** A network in memory, with real sealing. It opens no socket, so nothing can leave it. */
export class Stage {
  readonly #keyring = createKeyring([newId()], 'rehearsal');
  /** By address. */
  readonly #places = new Map<string, Place>();
  readonly #events = new Queue<() => void>();
  readonly #onWatch: () => void;
  #skippedMs = 0;
  readonly #clock: Clock = { ...systemClock, now: () => systemClock.now() + this.#skippedMs };

  constructor(onWatch: () => void) {
    this.#onWatch = onWatch;
  }

  /** How many have come to watch this member. */
  watchersOf(address: string): number {
    return this.#places.get(address)?.watchers.size ?? 0;
  }

  /** Moves the members' clock on, but not their timers. */
  skip(ms: number): void {
    this.#skippedMs += ms;
  }

  /** Gives a member its place. To those who watch it, closing that is an exit. */
  open({ id: address, receive, config }: Opening): Endpoint {
    const watchers = new Set<Socket>();
    const watches: Cancel[] = [];
    this.#places.set(address, { receive, watchers });
    const close = async () => {
      this.#places.delete(address);
      for (const cancel of watches) cancel();
      for (const socket of watchers) this.#queue(() => socket.push(null));
    };
    const multicast = config.multicast !== false;
    return {
      host: this.#hostAt(address, watches),
      address,
      multicast,
      maxDatagramBytes: DATAGRAM_BYTES,
      windowBytes: WINDOW_BYTES,
      close,
    };
  }

  /** It has the fields of `nodeHost`, in their order, so that V8 sees one shape wherever a layer reads a host. */
  #hostAt(address: string, watches: Cancel[]): Host {
    const places = this.#places;
    const carry = (to: string, parts: Uint8Array[], multicast: boolean) => {
      const packet = Buffer.concat(parts);
      this.#queue(() => places.get(to)?.receive(packet, address, multicast));
    };
    return {
      clock: this.#clock,
      keyring: this.#keyring,
      journal: undefined,
      arbiter: undefined,
      storage: undefined,
      connections: undefined,
      random: Math.random,
      defer,
      send: (to, packet) => carry(to, packet, false),
      multicast: (packet) => {
        for (const to of places.keys()) if (to !== address) carry(to, packet, true);
      },
      watchExit: (member, watcher) => {
        const cancel = watchExit(this.#watched(member.address), watcher);
        watches.push(cancel);
        return cancel;
      },
      findPeers: (callback) => this.#queue(() => callback({ addresses: [...places.keys()], certain: true })),
      callRoll: (callback) => this.#queue(() => callback([...places.keys()])),
    };
  }

  /** The sockets are never connected, so the system has none for them. They run Node's code for an end and an error. */
  #watched(address: string): Watched {
    const call: Watched['call'] = (onAnswer) => {
      const socket = new Socket();
      this.#queue(() => {
        const place = this.#places.get(address);
        if (!place) return socket.destroy(refusal());
        place.watchers.add(socket);
        onAnswer(address, 'direct');
        this.#onWatch();
      });
      return new SealedStream(socket, this.#keyring);
    };
    const nothing = () => {};
    return {
      id: address,
      retryMs: RETRY_MS,
      onThisHost: false,
      onIndirect: nothing,
      onUnreachable: nothing,
      call,
      isPortFree: () => false,
    };
  }

  /** One event runs in each turn of the event loop, so the real stacks' packets and timers never wait for more. */
  #queue(event: () => void): void {
    this.#events.push(event);
    if (this.#events.length === 1) defer(this.#runNext);
  }

  readonly #runNext = (): void => {
    const event = this.#events.shift();
    if (this.#events.length > 0) defer(this.#runNext);
    event?.();
  };
}
