// A member for tests to steer. It reads commands from stdin, and writes answers and events to stdout, as JSON lines.
// Its argument holds the channel's options; the environment is read as usual.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { Socket } from 'node:dgram';
import { subscribe } from 'node:diagnostics_channel';
import { lookup } from 'node:dns/promises';
import { createInterface } from 'node:readline';
import { Channel, Counter, LeaderElection, ReplicatedMap } from 'coterie';

const { receiveBufferBytes, keepAliveMs, ...options } = JSON.parse(process.argv[2]);
const say = (line) => console.log(JSON.stringify(line));
const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');

// As on a system with a low net.core.rmem_max. Linux grants twice what is asked for.
if (receiveBufferBytes) {
  const { setRecvBufferSize } = Socket.prototype;
  Socket.prototype.setRecvBufferSize = function () {
    setRecvBufferSize.call(this, process.platform === 'linux' ? receiveBufferBytes / 2 : receiveBufferBytes);
  };
}

// An idle connection meets a firewall only with its next keep-alive probe.
if (keepAliveMs) {
  subscribe('net.client.socket', ({ socket }) => socket.once('connect', () => socket.setKeepAlive(true, keepAliveMs)));
}

// The changes above reach only the sockets of this thread.
const channel = new Channel(receiveBufferBytes || keepAliveMs ? { ...options, thread: false } : options);
const election = new LeaderElection(channel);
const counter = new Counter(channel, 'jobs', { volatile: !channel.durable });
const map = new ReplicatedMap(channel, 'settings', { volatile: !channel.durable });

channel.on('view', ({ members, primary, cause }) =>
  say({ view: { names: members.map(({ name }) => name).join(''), primary, cause } }),
);
channel.on('message', ({ payload }) => say({ message: Buffer.isBuffer(payload) ? digest(payload) : payload }));
channel.on('close', (error) => error && say({ failed: { code: error.code, message: error.message } }));
election.on('elected', ({ token }) => say({ token }));
let leadsOnWaking;
process.on('SIGCONT', () => {
  leadsOnWaking = election.isLeader;
});

const commands = {
  status: () => channel.status(),
  answeredWatches() {
    const outgoing = `( sport != :${channel.self.address.split(':').at(-1)} )`;
    const sockets = execFileSync('ss', ['-HOtinp', 'state', 'established', outgoing], { encoding: 'utf8' }).split('\n');
    const answered = sockets.filter((line) => line.includes(`pid=${process.pid},`) && line.includes('bytes_received'));
    // A connection that has sent more carries data, and is no watch.
    return answered.filter((line) => Number(/bytes_sent:(\d+)/.exec(line)?.[1]) <= 1000).length;
  },
  lookup,
  isLeader: () => election.isLeader,
  leadsOnWaking: () => leadsOnWaking,
  increment: () => counter.increment({ timeoutMs: Infinity }),
  count: () => counter.get({ timeoutMs: Infinity }),
  keys: async () => (await map.entries({ timeoutMs: Infinity })).map(([key]) => key),
  send: (...payloads) => Promise.all(payloads.map((payload) => channel.send(payload))),

  async sendBytes(length) {
    const bytes = Buffer.alloc(length, 'no two segments are alike, as the length of this is prime..');
    await channel.send(bytes);
    return digest(bytes);
  },

  /** Says each count once it, and a map entry under it, are acknowledged. */
  keepWriting() {
    const fail = (error) => say({ writeFailed: error.code });
    const write = async () => {
      for (let left = 100_000; left > 0; left--) {
        const count = await commands.increment();
        await map.set(`${count}`, 'x'.repeat(200), { timeoutMs: Infinity });
        say({ written: count });
      }
    };
    for (let writers = 4; writers > 0; writers--) write().catch(fail);
  },
};

try {
  await channel.connect(process.env.COTERIE_CLUSTER);
} catch ({ code, message }) {
  say({ refused: { code, message } });
}

if (channel.state === 'connected') {
  for await (const line of createInterface(process.stdin)) {
    const { id, command, args } = JSON.parse(line);
    Promise.resolve(commands[command](...args)).then((result) => say({ answer: { id, result } }));
  }
  // Nothing calls exit(), so the process ends only if nothing is left to keep it alive.
  await channel.close();
}
