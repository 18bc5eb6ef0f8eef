import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** A TCP link to a port on loopback, which a test can cut. */
export async function startRelay(targetPort: number) {
  const sockets = new Set<Socket>();
  /** Those that were open during a cut stay silent for good, as behind a firewall that has forgotten them. */
  const silent = new WeakSet<Socket>();
  let isCut = false;

  const forward = (from: Socket, to: Socket) => {
    sockets.add(from);
    if (isCut) silent.add(from);
    from.on('data', (chunk) => silent.has(from) || to.write(chunk));
    from.on('error', () => {});
    from.on('close', () => {
      sockets.delete(from);
      if (!silent.has(from)) to.end();
    });
  };
  const server = createServer({ noDelay: true }, (near) => {
    const far = connect({ port: targetPort, host: '127.0.0.1', noDelay: true });
    forward(near, far);
    forward(far, near);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const reset = () => {
    for (const socket of sockets) socket.destroy();
  };
  return {
    port: (server.address() as AddressInfo).port,
    /** Swallows everything, and tells neither side. */
    cut() {
      isCut = true;
      for (const socket of sockets) silent.add(socket);
    },
    /** Lets new connections through. */
    heal() {
      isCut = false;
    },
    /** Closes every connection, on both sides. */
    reset,
    async close() {
      reset();
      await once(server.close(), 'close');
    },
  };
}
