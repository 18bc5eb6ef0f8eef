// Runs on a test host, as members pass on packets to the addresses that junk names. It starts three members,
// throws junk at them, and fails if they are any the worse for it.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { encodeFrame } from '../../../dist/protocols/transport/framing.js';
import { readHeader } from '../../../dist/protocols/transport/packet.js';
import { createKeyring } from '../../../dist/src/node/keyring.js';
import { Random } from '../../../dist/src/testing/random.js';
import { assertOnTestHost, INTERFACE } from '../../support/hosts.js';
import { connectionKinds, dial } from './connections.js';
import { packetKinds, Stranger } from './packets.js';
import { wildValues } from './wild.js';

const { packets, seed, host } = JSON.parse(process.argv[2]);
const SECRET = 'the secret of the junk test';
const GROUP = { address: '239.255.77.78', port: 27771 };
/** Few enough for the smallest receive buffer. After each batch: one connection. */
const BATCH = 50;
/** More than a member keeps. */
const IDLE_CONNECTIONS = 300;
const STAGES = 10;
const MAX_GROWTH_BYTES = 48 * 2 ** 20;
const MAX_LINES_A_MINUTE = 10;

assertOnTestHost();
const random = new Random(seed);
const keyring = createKeyring([SECRET], 'junk');
const targets = [7801, 7802, 7803].map(startTarget);
const socket = await bind(host, 7700);
socket.setMulticastInterface(host);
const overheard = await overhear();
await until((reports) => reports.every(({ size, primary, increments }) => size === 3 && primary && increments > 0));
await until(() => overheard.length > 0);

const before = await survey();
const addresses = [...targets.map(({ port }) => `${host}:${port}`), `${host}:7700`];
const wild = wildValues(random, { ids: before.map(({ id }) => id), addresses, view: before[0].view });
const makePacket = Object.values(packetKinds({ random, keyring, wild, overheard }));
const makeConnection = Object.values(connectionKinds({ random, keyring, wild }));
const startedAt = performance.now();
const idle = [];
let [sent, connections, growthBytes] = [0, 0, 0];

for (let stage = 1; stage <= STAGES; stage++) {
  // A stage may outlast the time for which a member lets a connection be idle.
  if (idle.every(({ destroyed }) => destroyed)) await connectIdly();
  while (sent < (packets * stage) / STAGES) await Promise.all(targets.map(throwBatch));
  const reports = await survey();
  for (const [index, { view, lapses, lines, liveBytes }] of reports.entries()) {
    const logged = lines.slice(before[index].lines.length);
    growthBytes = Math.max(growthBytes, liveBytes - before[index].liveBytes);
    assert.equal(view, before[index].view, `The view changed: ${logged.join('\n')}`);
    assert.equal(lapses, before[index].lapses, 'A lease ended');
    assert(growthBytes < MAX_GROWTH_BYTES, `Memory grew by ${growthBytes} bytes`);
    assert(
      logged.length <= MAX_LINES_A_MINUTE * Math.ceil((performance.now() - startedAt) / 60_000),
      logged.join('\n'),
    );
  }
  console.log(`${sent} packets. Live memory, MiB: ${reports.map(({ liveBytes }) => mebibytes(liveBytes)).join(', ')}`);
}

const after = await survey();
const total = (count) => after.reduce((sum, report, index) => sum + count(report) - count(before[index]), 0);
const dropped = Object.keys(after[0].counters.dropped).map((why) => [
  why,
  total(({ counters }) => counters.dropped[why]),
]);
const opened = total(({ counters }) => counters.packetsReceived);
assert(dropped.reduce((sum, [, count]) => sum + count, opened) >= sent, 'Not all packets reached the members');

await connectIdly();
targets.push(startTarget(7804));
await until((reports) =>
  reports.every(({ size, increments }, index) => size === 4 && increments > (after[index]?.increments ?? 0)),
);

console.log(`${sent} packets, ${connections} junk connections and ${idle.length} idle ones`);
console.log(`Dropped: ${dropped.map(([why, count]) => `${count} ${why}`).join(', ')}. Passed up: ${opened}`);
console.log(`Live memory grew by ${mebibytes(growthBytes)} MiB at most`);
console.log(
  `Resident, MiB: ${after.map(({ rss }, index) => `${mebibytes(before[index].rss)} to ${mebibytes(rss)}`).join(', ')}`,
);
console.log(
  `${total(({ lines }) => lines.length)} log lines in ${Math.round((performance.now() - startedAt) / 1000)} s`,
);
console.log('The view held, and a fourth member could join');
process.exit();

function startTarget(port) {
  // The time-out is long so that only junk, and not a busy machine, can change the view.
  const options = { bind: INTERFACE, port, secret: SECRET, multicast: GROUP, quorum: 3, failureTimeoutMs: 8000 };
  const child = fork(new URL('target.js', import.meta.url), [JSON.stringify(options)], { execArgv: ['--expose-gc'] });
  child.on('exit', (code, signal) => assert.fail(`The member at port ${port} ended with ${signal ?? code}`));
  return { host, port, child, prober: new Stranger(keyring) };
}

function survey() {
  const ask = async ({ child }) => {
    child.send('report');
    return (await once(child, 'message'))[0];
  };
  return Promise.all(targets.map(ask));
}

async function until(holds) {
  for (const end = performance.now() + 100_000; !holds(await survey()); await sleep(500)) {
    assert(performance.now() < end, `The members never came to ${holds}`);
  }
}

async function bind(address, port) {
  const bound = createSocket({ type: 'udp4', reuseAddr: true, recvBufferSize: 2 ** 22 });
  await once(bound.bind(port, address), 'listening');
  return bound;
}

/** The latest of the members' own multicasts. */
async function overhear() {
  const [latest, listener] = [[], await bind(GROUP.address, GROUP.port)];
  listener.addMembership(GROUP.address, host);
  listener.on('message', (packet, { port }) => port !== 7700 && latest.push(packet) > 500 && latest.shift());
  return latest;
}

async function connectIdly() {
  for (const target of targets) idle.push(...(await Promise.all(Array(IDLE_CONNECTIONS).fill(target).map(dial))));
}

async function throwBatch(target, index) {
  const { id } = before[index];
  for (let count = 0; count < BATCH; count++, sent++) {
    const [port, address] = random.chance(0.05) ? [GROUP.port, GROUP.address] : [target.port, host];
    socket.send(random.pick(makePacket)(id), port, address);
  }
  connections++;
  await Promise.all([random.pick(makeConnection)(target), caughtUp(target, id)]);
}

/** A member answers anyone's ping, and reads in order, so its answer shows that it has read what came before. */
async function caughtUp({ port, prober }, id) {
  const ping = () => socket.send(prober.seal(id, encodeFrame({ type: 'ping', view: -1 })), port, host);
  const again = setInterval(ping, 1000);
  await new Promise((resolve) => {
    socket.on('message', function answered(packet) {
      if (readHeader(packet).recipient === prober.id) resolve(socket.off('message', answered));
    });
    ping();
  });
  clearInterval(again);
}

function mebibytes(bytes) {
  return (bytes / 2 ** 20).toFixed(1);
}
