// The kinds of connection that are made to a member's TCP port.
import { connect } from 'node:net';
import { encode } from '../../../dist/protocols/codec.js';
import { call } from '../../../dist/src/node/tcp-listener.js';
import { framed, noiseOf } from './packets.js';

const PURPOSES = ['', 'Watch', '__proto__', 'é'.repeat(300), -1, NaN, null, true, [], { type: 'watch' }, Buffer.of(0)];

const prefix = (length) => Buffer.from(Uint32Array.of(length).buffer).reverse();

/** Resolves once the socket is connected or refused. */
export function dial({ host, port }) {
  const socket = connect({ host, port }).resume();
  socket.on('error', () => {});
  return new Promise((resolve) => socket.once('connect', () => resolve(socket)).once('close', () => resolve(socket)));
}

/** Each kind resolves once it has said its piece, and has hung up. */
export function connectionKinds({ random, keyring, wild }) {
  const { noise } = noiseOf(random);
  const hangUp = (socket, bytes) => new Promise((resolve) => socket.write(bytes, () => resolve(socket.destroy())));
  const plain = (bytes) => async (target) => hangUp(await dial(target), bytes());
  const greeted = (purpose, bytes) => (target) =>
    new Promise((resolve) => {
      const stream = call(target.host, target.port, keyring, purpose(), () => hangUp(stream.socket, bytes()));
      stream.socket.once('close', resolve);
    });

  return {
    noise: plain(noise),
    http: plain(() => 'GET / HTTP/1.1\r\nHost: coterie\r\n\r\n'),
    'framed noise': plain(() => Buffer.concat([prefix(100), noise(100)])),
    'wrong length': plain(() => Buffer.concat([prefix(random.pick([0, 1000, 2 ** 24, 2 ** 32 - 1])), noise(50)])),
    'wild purpose': greeted(
      () => random.pick(PURPOSES),
      () => '',
    ),
    'noise after greeting': greeted(() => random.pick(['watch', 'operator', 'data']), noise),
    'wild data': ({ host, port }) => {
      const stream = call(host, port, keyring, 'data', () => {
        stream.sendBytes(encode(random.chance(0.8) ? { id: wild.text() } : wild.anything()));
        for (const bytes of [framed(wild.frame()), framed(wild.frame()), noise()]) stream.sendBytes(bytes);
        stream.socket.end();
      });
      return new Promise((resolve) => stream.socket.once('close', resolve));
    },
    // A member says when it is ready for a request, and hangs up once it has answered.
    'wild request': ({ host, port }) => {
      const stream = call(host, port, keyring, 'operator', () => {
        stream.onMessage = ({ type }) => type === 'ready' && stream.sendBytes(encode(wild.anything()));
      });
      return new Promise((resolve) => stream.socket.once('close', resolve));
    },
  };
}
