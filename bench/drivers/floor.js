// Two bare Node processes: what the kernel and the runtime cost with no protocol on top.
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { report, serve, timeEach } from './serve.js';

const [address, peerAddress] = process.argv.slice(2);
const udp = createSocket({ type: 'udp4', lookup: (host, _family, callback) => callback(null, host, 4) });

await serve({
  async listen() {
    udp.on('message', (payload, from) => udp.send(payload, from.port, from.address));
    await new Promise((resolve) => udp.bind(0, address, resolve));
    const server = createServer(() => report('accepted')).listen(0, address);
    await once(server, 'listening');
    return { udpPort: udp.address().port, tcpPort: server.address().port };
  },

  async watch(port) {
    const socket = connect(port, peerAddress).on('end', () => report('closed'));
    await once(socket.resume(), 'connect');
  },

  bind: () => new Promise((resolve) => udp.bind(0, address, resolve)),

  request(bytes, count, port) {
    const payload = Buffer.alloc(bytes);
    return timeEach(
      count,
      () => new Promise((resolve) => udp.once('message', resolve).send(payload, port, peerAddress)),
    );
  },
});
