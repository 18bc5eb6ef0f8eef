// @ts-check
// Bare Node processes: what the kernel, the runtime and the cipher cost with no protocol on top. Nothing is repaired.
// Arguments: this process's place, and the addresses of all. The first is the coordinator.
import { createCipheriv, createDecipheriv } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { report, serve, timeEach } from './serve.js';

const [place, ...addresses] = process.argv.slice(2);
const own = Number(place);
const GROUP = { address: '239.255.77.78', port: 27_771 };
const KEY = Buffer.alloc(32, 1);
const [NONCE_BYTES, TAG_BYTES] = [12, 16];
const [PLAIN_ECHO, PLAIN_REPLY, ECHO, REPLY, SUBMIT, BATCH, STORED, DATA, GOT] = [0, 1, 2, 3, 4, 5, 6, 7, 8];
const DATAGRAMS_IN_FLIGHT = 16;

/** @type {import('node:dgram').SocketOptions} */
const options = { type: 'udp4', recvBufferSize: 2 ** 22, lookup: (host, _family, done) => done(null, host, 4) };
const udp = createSocket(options);
const group = createSocket({ ...options, reuseAddr: true });
/** @type {number[]} */
let ports = [];
let [nonces, stored, messageBytes] = [0, 0, 0];
/** @type {(value?: unknown) => void} */
let onReply = () => {};
/** @type {(from: number) => void} */
let onGot = () => {};

/**
 * The header is the nonce: the kind of packet, its sender and a counter.
 * @param {number} kind @param {Buffer} body
 */
function seal(kind, body) {
  const header = Buffer.alloc(NONCE_BYTES);
  header.set([kind, own]);
  header.writeUIntBE(nonces++, 6, 6);
  if (kind <= PLAIN_REPLY) return [header, body];
  const cipher = createCipheriv('aes-256-gcm', KEY, header);
  return [header, cipher.update(body), cipher.final(), cipher.getAuthTag()];
}

/** @param {Buffer} packet */
function open(packet) {
  if (packet.readUInt8(0) <= PLAIN_REPLY) return packet.subarray(NONCE_BYTES);
  const decipher = createDecipheriv('aes-256-gcm', KEY, packet.subarray(0, NONCE_BYTES));
  const body = decipher.setAuthTag(packet.subarray(-TAG_BYTES)).update(packet.subarray(NONCE_BYTES, -TAG_BYTES));
  decipher.final();
  return body;
}

/** @param {number} to @param {number} kind @param {Buffer} body */
const send = (to, kind, body) => udp.send(seal(kind, body), ports[to], addresses[to]);
/** @param {number} kind @param {Buffer} body */
const sendToAll = (kind, body) => udp.send(seal(kind, body), GROUP.port, GROUP.address);

/** @param {Buffer} packet */
function receive(packet) {
  const [kind = 0, from = 0] = packet;
  if (from === own) return;
  const body = open(packet);
  if (kind === PLAIN_ECHO || kind === ECHO) send(from, kind + 1, body);
  else if (kind === PLAIN_REPLY || kind === REPLY) onReply();
  else if (kind === SUBMIT) sendToAll(BATCH, body);
  else if (kind === BATCH) send(from, STORED, body);
  else if (kind === STORED && ++stored % (ports.length - 1) === 0) sendToAll(REPLY, body);
  else if (kind === GOT) onGot(from);
  else if (kind === DATA) {
    // Each message is handed over as a view of its own.
    const size = body.readUInt16BE(0);
    for (let at = 0; at < body.length; at += size) messageBytes += body.subarray(at, at + size).length;
    send(from, GOT, Buffer.of(messageBytes & 0xff));
  }
}

/** @param {number} kind @param {Buffer} body */
const call = (kind, body) =>
  new Promise((resolve) => {
    onReply = resolve;
    send(0, kind, body);
  });

/** @param {import('node:dgram').Socket} socket @param {number} port @param {string | undefined} address */
const bind = (socket, port, address) =>
  new Promise((resolve) => socket.on('message', receive).bind(port, address, () => resolve(undefined)));

await serve({
  async listen() {
    await bind(udp, 0, addresses[own]);
    const server = createServer(() => report('accepted')).listen(0, addresses[own]);
    await once(server, 'listening');
    return {
      udpPort: udp.address().port,
      tcpPort: /** @type {import('node:net').AddressInfo} */ (server.address()).port,
    };
  },

  async meet(...all) {
    ports = all;
    await bind(group, GROUP.port, GROUP.address);
    group.addMembership(GROUP.address, addresses[own]);
    udp.setMulticastInterface(addresses[own] ?? '');
    udp.setMulticastLoopback(addresses[0] === addresses[1]);
  },

  async watch(other, port) {
    const socket = connect(port, addresses[other]).on('end', () => report('closed'));
    await once(socket.resume(), 'connect');
  },

  request(bytes, count, sealed) {
    const payload = Buffer.alloc(bytes);
    return timeEach(count, () => call(sealed ? ECHO : PLAIN_ECHO, payload));
  },

  async commit(durationMs) {
    const [operation, deadline] = [Buffer.alloc(32), performance.now() + durationMs];
    let done = 0;
    for (; performance.now() < deadline; done++) await call(SUBMIT, operation);
    return done;
  },

  /** Resolves with the number of messages that every other process has opened. */
  multicast(bytes, datagramBytes, durationMs) {
    const each = Math.floor((datagramBytes - NONCE_BYTES - TAG_BYTES) / bytes);
    const [message, datagram] = [Buffer.alloc(bytes), Buffer.alloc(each * bytes)];
    message.writeUInt16BE(bytes);
    const deadline = performance.now() + durationMs;
    const got = ports.map((_, index) => (index === own ? Infinity : 0));
    let sent = 0;
    return new Promise((resolve) => {
      onGot = (from) => {
        got[from] = (got[from] ?? 0) + 1;
        for (; sent - Math.min(...got) < DATAGRAMS_IN_FLIGHT && performance.now() < deadline; sent++) {
          for (let index = 0; index < each; index++) datagram.set(message, index * bytes);
          sendToAll(DATA, datagram);
        }
        if (Math.min(...got) === sent) resolve(sent * each);
      };
      onGot(own);
    });
  },
});
