// A member that blocks its event loop when told to, and says what it does, as JSON lines on the kernel's clock.
import { existsSync, writeSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { Channel, Counter, Lock, Singleton } from 'coterie';

const say = (event, fields) =>
  writeSync(1, `${JSON.stringify({ event, at: Number(process.hrtime.bigint()) / 1e6, ...fields })}\n`);
const log = (level) => (fields, message) => say('log', { level, message, step: fields.step });
const logger = { debug: log('debug'), info: log('info'), warn: log('warn'), error: log('error') };
logger.isLevelEnabled = (level) => level !== 'debug';

let thread;
process.on('worker', (worker) => {
  thread = worker;
});

const channel = new Channel({ ...JSON.parse(process.argv[2]), logger });
channel.on('view', ({ members }) => say('view', { size: members.length }));
channel.on('close', (error) => say('closed', { code: error?.code, message: error?.message }));
const singleton = new Singleton(channel, 'mailer', {
  start: () => say('start'),
  async stop() {
    await sleep(300);
    say('stop');
  },
});

const commands = {
  /** Until the file exists, or for a minute. */
  block(path) {
    say('blocked');
    const cell = new Int32Array(new SharedArrayBuffer(4));
    for (let left = 3000; left > 0 && !existsSync(path); left--) Atomics.wait(cell, 0, 0, 20);
    say('woke', { leads: singleton.isPrimary });
  },
  work: () => new Lock(channel, 'report').run(() => new Counter(channel, 'jobs').increment()).then(() => say('worked')),
  terminate: () => thread.terminate(),
  // A message that the thread cannot read, which throws there as any fault of its own would.
  fault: () => thread.postMessage(null),
  /** See fixtures/leak.cjs. The increments make packets, until the channel closes. */
  async leak(how) {
    new BroadcastChannel('leak').unref().postMessage(how);
    const counter = new Counter(channel, 'packets');
    for (let left = 5000; left > 0; left--) if (!(await counter.increment().catch(() => 0))) return;
  },
};

await channel.connect(process.env.COTERIE_CLUSTER);
for await (const line of createInterface(process.stdin)) {
  const [command, argument] = JSON.parse(line);
  void commands[command](argument);
}
// Nothing calls exit(), so the process ends only if nothing is left to keep it alive.
await channel.close();
