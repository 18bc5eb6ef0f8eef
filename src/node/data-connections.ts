import type { Connection, Connections, Keyring } from '../../protocols/host.ts';
import type { Peer } from '../../protocols/view.ts';
import { parseAddress } from '../common/addresses.ts';
import { type Nic, withZone } from './interfaces.ts';
import type { SealedStream } from './sealed-stream.ts';
import { call } from './tcp-listener.ts';

/** Fills the largest packet. On a path that drops those, TCP would connect and then hang. */
const PADDING = Buffer.alloc(10_000);
const OPEN_WITHIN_MS = 5000;

/**
 * The TCP connections that carry bulk data. After the greetings the caller gives its member id, the member says
 * that it is ready, and then each message is frames. They are apart from the exit watch, so their end proves nothing.
 */
export class DataConnections implements Connections {
  readonly #keyring: Keyring;
  readonly #memberId: string;
  readonly #nic: Nic;
  readonly #outgoing = new Set<Connection>();
  #receive: ((senderId: string, frames: Uint8Array) => void) | undefined;

  constructor(keyring: Keyring, memberId: string, nic: Nic) {
    this.#keyring = keyring;
    this.#memberId = memberId;
    this.#nic = nic;
  }

  accept(receive: (senderId: string, frames: Uint8Array) => void): void {
    this.#receive = receive;
  }

  open(member: Peer, { onOpen, onClose }: Parameters<Connections['open']>[1]): Connection {
    const target = parseAddress(member.address);
    if (!target) return { send() {}, close() {} };
    const stream = call(withZone(target.host, this.#nic), target.port, this.#keyring, 'data', (id) => {
      if (id !== member.id) return stream.reset();
      stream.send({ id: this.#memberId, padding: PADDING });
      stream.onMessage = () => {
        stream.onMessage = () => {};
        clearTimeout(deadline);
        onOpen();
      };
    });
    const deadline = setTimeout(() => stream.reset(), OPEN_WITHIN_MS);
    const connection = {
      send: (frames: Uint8Array) => stream.sendBytes(frames),
      close: () => {
        this.#outgoing.delete(connection);
        clearTimeout(deadline);
        // A reset also drops what the kernel still holds, which the stream sends again by UDP.
        stream.reset();
      },
    };
    this.#outgoing.add(connection);
    stream.socket.on('close', () => {
      clearTimeout(deadline);
      if (this.#outgoing.delete(connection)) onClose();
    });
    return connection;
  }

  /** Takes a call from another member. The listener closes it in the end. */
  answer(stream: SealedStream): void {
    stream.onMessage = (message) => {
      const { id }: { id?: unknown } = Object(message);
      const receive = this.#receive;
      if (typeof id !== 'string' || !receive) return stream.reset();
      stream.onBytes = (frames) => receive(id, frames);
      stream.send('ready');
    };
  }

  close(): void {
    for (const connection of this.#outgoing) connection.close();
  }
}
