import type { Cancel, Connection, Connections } from '../../protocols/host.ts';
import { Queue } from '../../protocols/queue.ts';
import { PACKET_OVERHEAD_BYTES } from '../../protocols/transport/packet.ts';
import type { Peer } from '../../protocols/view.ts';
import type { Network } from './network.ts';
import type { SimulatedProcess } from './process.ts';

/** TCP's handshake and the greetings take this many trips, one way each. */
const OPENING_TRIPS = 6;
const RESEND_MS = 200;
const SEAL = Buffer.alloc(4 + PACKET_OVERHEAD_BYTES);

/** Runs a task in a process, unless it has crashed, and not while it is paused. */
type After = (delayMs: number, task: () => void) => Cancel;

/** One process's connections for bulk data. They keep order and lose nothing, and have no congestion control. */
export class SimulatedConnections implements Connections {
  readonly #process: SimulatedProcess;
  readonly #network: Network;
  readonly #after: After;
  #receive: (senderId: string, frames: Uint8Array) => void = () => {};

  constructor(process: SimulatedProcess, network: Network, after: After) {
    this.#process = process;
    this.#network = network;
    this.#after = after;
  }

  accept(receive: (senderId: string, frames: Uint8Array) => void): void {
    this.#receive = receive;
  }

  open(member: Peer, { onOpen, onClose }: Parameters<Connections['open']>[1]): Connection {
    const [network, from] = [this.#network, this.#process];
    const records = new Queue<{ readonly frames: Uint8Array; arrived: boolean }>();
    const target = () => {
      const to = network.listeners.get(member.address);
      return to?.id === member.id && network.listeners.get(from.address) === from ? to : undefined;
    };
    let closed = false;
    const later = (delayMs: number, task: () => void) => void this.#after(delayMs, () => closed || task());
    const transmit = (record: { readonly frames: Uint8Array; arrived: boolean }) => {
      const to = target();
      if (!to) return later(2 * network.faults.delayMs, onClose);
      const read = () => {
        record.arrived = true;
        while (records.at(0)?.arrived) to.connections.#receive(from.id, records.shift()?.frames as Uint8Array);
      };
      const arrive = () => to.connections.#after(0, () => network.listeners.get(to.address) === to && read());
      const sealed = Buffer.concat([SEAL, record.frames]);
      if (!network.sendRecord(from, to, sealed, arrive)) later(RESEND_MS, () => transmit(record));
    };
    later(OPENING_TRIPS * network.faults.delayMs, () => {
      const to = target();
      if (to && network.carriesTcp(from, to)) onOpen();
      else onClose();
    });
    return {
      send(frames) {
        const record = { frames, arrived: false };
        records.push(record);
        transmit(record);
      },
      close() {
        closed = true;
      },
    };
  }
}
