// One member of a campaign: an election, a singleton, a lock, a counter and messages, at a light load.
// It takes the channel's options as JSON, and on its input `act`, or a time for which to block its event loop.
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { Channel, Counter, LeaderElection, Lock, Singleton } from 'coterie';
import { expected, logger, Recorder } from './recorder.js';
import { SABOTAGE } from './sabotage.js';

const { sabotage, ...options } = JSON.parse(process.argv[2]);
const stack = sabotage && ((layers) => [...layers, SABOTAGE[sabotage]]);
const channel = new Channel({ ...options, stack, logger });
const recorder = new Recorder(channel);
const timeoutMs = channel.failureTimeoutMs;
const pick = (choices) => choices[Math.floor(Math.random() * choices.length)];

channel.on('close', (error) => process.exit(error ? 1 : 0));
process.on('SIGTERM', () => channel.close());
createInterface(process.stdin).on('line', (line) => {
  if (line === 'act') return channel.state === 'connected' && Promise.all([count(), send(), takeLock()]);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, Number(line));
  // No timer has run yet, so only a getter that reads the clock gets this right.
  recorder.sample();
});

const election = new LeaderElection(channel);
election.on('elected', ({ token, signal }) => {
  const stopped = recorder.begin('election', token, () => election.isLeader && election.term?.token === token);
  signal.addEventListener('abort', stopped);
});

let singletonStopped;
const singleton = new Singleton(channel, 'mailer', {
  start({ token }) {
    singletonStopped = recorder.begin('singleton', token, () => singleton.isPrimary);
  },
  async stop() {
    await sleep(pick([0, 0, 0.1, 1]) * timeoutMs);
    singletonStopped();
  },
});

const lock = new Lock(channel, 'report');
let queued = false;
async function takeLock() {
  if (queued) return;
  queued = true;
  const work = async (hold) => {
    const stopped = recorder.begin('lock', hold.token, () => hold.held);
    await sleep(pick([1, 20, 100]));
    stopped();
  };
  await lock.run(work).catch(expected('LOCK_LOST', 'CLOSED'));
  queued = false;
}

const counter = new Counter(channel, 'jobs', { volatile: !channel.durable });
function count() {
  const wait = { timeoutMs: pick([1, 10, 10]) * timeoutMs };
  if (Math.random() < 0.3) return recorder.operate('jobs', 'get', 0, () => counter.get(wait));
  return recorder.operate('jobs', 'add', 1, () => counter.increment(wait));
}

function send() {
  const lane = pick(['group', 'total', 'direct']);
  return recorder.send(lane, pick([8, 8, 8, 4000]), lane === 'direct' ? pick(channel.view.members) : undefined);
}

async function repeat(step) {
  while (channel.state === 'connected') {
    await step();
    await sleep(Math.random() * 4000);
  }
}

// While its interface or its database is down a process cannot start, and tries again as a supervisor would have it do.
while (channel.state === 'new') {
  await channel.connect('orders').catch(expected('NETWORK', 'DATABASE', 'CLOSED'));
  if (channel.state === 'new') await sleep(100);
}
await Promise.all([takeLock, count, send].map(repeat));
