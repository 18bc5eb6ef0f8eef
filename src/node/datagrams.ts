import type { Socket } from 'node:dgram';
import { once } from 'node:events';
import type { MulticastOptions } from '../channel/options.ts';
import { familyOf, formatAddress, type HostPort, isLoopback, parseAddress } from '../common/addresses.ts';
import { CoterieError, hasCode } from '../common/errors.ts';
import { describeInterfaces, listInterfaces, type Nic, withZone, zoneOf } from './interfaces.ts';
import { numericSocket } from './local-ports.ts';

export const DEFAULT_GROUP = { 4: '239.255.77.77', 6: 'ff15::7777', port: 27770, ttl: 1 };
const RECEIVE_BUFFER_BYTES = 4 * 2 ** 20;
const MIN_BUFFER_BYTES = 64 * 1024;
const MAX_KNOWN_ADDRESSES = 4096;
/** Node tells of a failed send only through a callback, which costs a tick. Failures last, so a sample finds them. */
const CHECK_EVERY = 16;

/** Where packets go, and how many have. */
type Target = HostPort & { sent: number };

export interface DatagramListener {
  receive(packet: Uint8Array, address: string, multicast: boolean): void;
  /** A send failed. To the stack that is a lost packet like any other. */
  onError(error: Error): void;
}

/**
 * A member's UDP sockets. It sends everything from a port of its own, since unicast to a shared port reaches only
 * one of the sockets on it. A second socket hears the group.
 */
export class Datagrams {
  /** How many packets have come to its own port. */
  unicastsHeard = 0;
  #nic: Nic;
  readonly #listener: DatagramListener;
  readonly #sockets: Socket[] = [];
  readonly #targets = new Map<string, Target | undefined>();
  #own!: Socket;
  #group: Target | undefined;
  /** Those of this host's interfaces, as of joining the group. */
  #localHosts = new Set<string>();
  /** For whom the last multicast was, and whether this host gets a copy of each. */
  #readers: readonly string[] | undefined;
  #loopback = true;
  #membership: { options: MulticastOptions; address: string; via: string; socket?: Socket } | undefined;

  constructor(nic: Nic, listener: DatagramListener) {
    this.#nic = nic;
    this.#listener = listener;
  }

  get port(): number {
    return this.#own.address().port;
  }

  /** What the system granted, which Linux silently caps at net.core.rmem_max. */
  get receiveBufferBytes(): number {
    return this.#own.getRecvBufferSize();
  }

  async bind(port: number): Promise<void> {
    this.#own = await this.#open(withZone(this.#nic.address, this.#nic), port, false);
  }

  async join(options: MulticastOptions): Promise<void> {
    const { family, name, address: own } = this.#nic;
    const { address = DEFAULT_GROUP[family], port = DEFAULT_GROUP.port, ttl = DEFAULT_GROUP.ttl } = options;
    const via = family === 4 ? own : `::${zoneOf(this.#nic)}`;
    const host = family === 6 && /^ff.[12]:/i.test(address) ? address + zoneOf(this.#nic) : address;
    this.#membership = { options, address, via };
    try {
      if (familyOf(address) !== family) throw new Error(`the interface has an IPv${family} address`);
      // Bound to the group, a socket hears no other group on its port. Windows refuses that.
      const socket = await this.#open(process.platform === 'win32' ? withZone(own, this.#nic) : host, port, true);
      socket.addMembership(address, via);
      // Left to itself, the system would send on the default route.
      this.#own.setMulticastInterface(via);
      this.#own.setMulticastTTL(ttl);
      this.#group = { host, port, sent: 0 };
      this.#localHosts = new Set(listInterfaces().map((nic) => nic.address));
      this.#membership.socket = socket;
    } catch (cause) {
      const what = `Cannot join the group ${formatAddress(address, port)} on ${name} (${own}): ${(cause as Error).message}`;
      throw new CoterieError(
        'NETWORK',
        `${what}. Choose another interface, or set multicast: false and seeds. ${describeInterfaces()}`,
        { cause },
      );
    }
  }

  /** False if the group was joined on an interface that has since been made anew. */
  isInGroup(): boolean {
    if (!this.#membership) return true;
    const { socket, address, via } = this.#membership;
    try {
      // The system refuses to join twice on one interface.
      socket?.addMembership(address, via);
      return false;
    } catch {
      return true;
    }
  }

  /** Joins the group again, if it was joined, with a new socket: that also tells the switch. The own port is kept. */
  async rejoin(nic: Nic): Promise<void> {
    this.#nic = nic;
    for (const socket of this.#sockets.splice(1)) socket.close();
    if (this.#membership) await this.join(this.#membership.options);
  }

  send(address: string, packet: Uint8Array[]): void {
    this.#transmit(this.#targets.get(address) ?? this.#learn(address), packet);
  }

  multicast(packet: Uint8Array[], readers?: readonly string[]): void {
    if (readers !== this.#readers) this.#aimAt(readers);
    this.#transmit(this.#group, packet);
  }

  async close(): Promise<void> {
    await Promise.all(this.#sockets.splice(0).map((socket) => once(socket.close(), 'close')));
  }

  /** A copy for this host comes to the sender too, and costs it as much as a packet from elsewhere. */
  #aimAt(readers: readonly string[] | undefined): void {
    const hosts = readers?.map((address) => parseAddress(address)?.host ?? '');
    const loopback = hosts?.some((host) => isLoopback(host) || this.#localHosts.has(host)) ?? true;
    this.#readers = readers;
    if (loopback === this.#loopback || this.#sockets.length === 0) return;
    this.#own.setMulticastLoopback(loopback);
    this.#loopback = loopback;
  }

  #transmit(target: Target | undefined, packet: Uint8Array[]): void {
    if (!target || this.#sockets.length === 0) return;
    this.#own.send(packet, target.port, target.host, target.sent++ % CHECK_EVERY === 0 ? this.#onSent : undefined);
  }

  readonly #onSent = (error: Error | null): void => {
    if (error) this.#listener.onError(error);
  };

  #learn(address: string): Target | undefined {
    const parsed = parseAddress(address);
    const usable = parsed && parsed.port > 0 && familyOf(parsed.host) === this.#nic.family;
    const target = usable ? { host: withZone(parsed.host, this.#nic), port: parsed.port, sent: 0 } : undefined;
    if (this.#targets.size >= MAX_KNOWN_ADDRESSES) this.#targets.clear();
    this.#targets.set(address, target);
    return target;
  }

  async #open(address: string, port: number, multicast: boolean): Promise<Socket> {
    const socket = numericSocket(this.#nic.family, multicast);
    this.#sockets.push(socket);
    const listening = once(socket, 'listening');
    // Without `exclusive`, `node:cluster` workers would share one socket.
    socket.bind({ address, port, exclusive: true });
    await listening;
    askForBuffer((bytes) => socket.setRecvBufferSize(bytes));
    askForBuffer((bytes) => socket.setSendBufferSize(bytes));
    socket.on('error', (error) => this.#listener.onError(error));
    socket.on('message', (packet, from) => {
      if (!multicast) this.unicastsHeard++;
      this.#listener.receive(packet, formatAddress(from.address, from.port), multicast);
    });
    return socket;
  }
}

/** Linux grants what it can. The BSDs and macOS refuse a size over their limit, so there it is halved until it fits. */
function askForBuffer(setSize: (bytes: number) => void): void {
  for (let bytes = RECEIVE_BUFFER_BYTES; bytes >= MIN_BUFFER_BYTES; bytes /= 2) {
    try {
      return setSize(bytes);
    } catch (error) {
      if (!hasCode(error, 'ERR_SOCKET_BUFFER_SIZE')) throw error;
    }
  }
}
