import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import type { Keyring } from '../../protocols/host.ts';
import { MAX_MEMBERS } from '../../protocols/settings.ts';
import { formatAddress, isLoopback } from '../common/addresses.ts';
import { SealedStream } from './sealed-stream.ts';

// A member's TCP port. The caller greets, the member answers with its id and with the ends of the connection as it
// sees them, and the caller says what it came for.

const MAX_UNPROVEN = 256;
const PROVE_WITHIN_MS = 10_000;
const KEEP_ALIVE_MS = 30_000;
const LINGER_MS = 500;

export type Purpose = 'watch' | 'operator' | 'data';

/** How a call got to a member: within this host, straight from another, or through a proxy or NAT. */
export type Route = 'local' | 'direct' | 'indirect';

export class TcpListener {
  /** Takes the connections that bring bulk data. */
  onData = (stream: SealedStream) => stream.reset();
  readonly #server = createServer({ keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS }, (socket) =>
    this.#accept(socket),
  );
  readonly #keyring: Keyring;
  readonly #memberId: string;
  readonly #onOperator: (stream: SealedStream) => void;
  readonly #streams = new Set<SealedStream>();
  readonly #unproven = new Set<SealedStream>();

  constructor(keyring: Keyring, memberId: string, onOperator: (stream: SealedStream) => void) {
    this.#keyring = keyring;
    this.#memberId = memberId;
    this.#onOperator = onOperator;
    this.#server.maxConnections = 2 * MAX_MEMBERS + MAX_UNPROVEN;
  }

  /** Once it listens. */
  get port(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  async listen(host: string, port: number): Promise<void> {
    await once(this.#server.listen({ host, port, exclusive: true }), 'listening');
    // A connection that cannot be accepted is the caller's to retry.
    this.#server.on('error', () => {});
  }

  /** The port closes first, so that watchers who call again are refused. */
  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    for (const { socket } of this.#streams) socket.destroy();
    await closed;
  }

  #accept(socket: Socket): void {
    const stream = new SealedStream(socket, this.#keyring);
    const deadline = setTimeout(() => stream.reset(), PROVE_WITHIN_MS);
    const proven = () => {
      clearTimeout(deadline);
      this.#unproven.delete(stream);
    };
    // The oldest makes room, so that idle connections cannot lock members out.
    const [oldest] = this.#unproven;
    if (oldest && this.#unproven.size >= MAX_UNPROVEN && this.#unproven.delete(oldest)) oldest.reset();
    this.#streams.add(stream);
    this.#unproven.add(stream);
    socket.on('close', () => {
      proven();
      this.#streams.delete(stream);
    });
    stream.onMessage = () => {
      stream.send({ id: this.#memberId, ...endsOf(socket) });
      stream.onMessage = (purpose) => {
        if (purpose !== 'watch' && purpose !== 'operator' && purpose !== 'data') return stream.reset();
        proven();
        stream.onMessage = () => {};
        if (purpose === 'operator') this.#onOperator(stream);
        else if (purpose === 'data') this.onData(stream);
        else holdOpen(socket);
      };
    };
  }
}

/** A watcher needs only that the connection stays open. If it ends, a view change may be about to need the core. */
function holdOpen(socket: Socket): void {
  socket.allowHalfOpen = true;
  socket.once('end', () => setTimeout(() => socket.destroy(), LINGER_MS).unref());
}

/** Calls a member's port. `onAnswer` gets the id of whoever is there, once it has shown that it holds the secret. */
export function call(
  host: string,
  port: number,
  keyring: Keyring,
  purpose: Purpose,
  onAnswer: (id: unknown, route: Route) => void,
): SealedStream {
  const stream = new SealedStream(
    connect({ host, port, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_MS }),
    keyring,
  );
  let ends: ReturnType<typeof endsOf> | undefined;
  stream.socket.once('connect', () => {
    ends = endsOf(stream.socket);
    stream.send('hello');
  });
  stream.onMessage = (message) => {
    const answer: { id?: unknown; near?: unknown; far?: unknown } = Object(message);
    const { near, far } = ends ?? {};
    const direct = near !== undefined && far !== undefined && answer.near === far && answer.far === near;
    const { localAddress, remoteAddress = '' } = stream.socket;
    const local = localAddress === remoteAddress || isLoopback(remoteAddress);
    stream.send(purpose);
    stream.onMessage = () => {};
    onAnswer(answer.id, direct ? (local ? 'local' : 'direct') : 'indirect');
  };
  return stream;
}

/** A connection that has just been reset no longer has them. */
function endsOf({ localAddress, localPort = 0, remoteAddress, remotePort = 0 }: Socket) {
  return {
    near: localAddress && formatAddress(localAddress, localPort),
    far: remoteAddress && formatAddress(remoteAddress, remotePort),
  };
}
