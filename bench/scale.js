// What many services cost: the CPU time of all members together to start and to fail over, and the longest turn of any
// one. It runs in the simulator, so the figures include the protocol but no system calls.
//
//   npm run build && node bench/scale.js [singletons | crons | watchers | waiters | shards]...
import { execFileSync } from 'node:child_process';
import { Cron, Lock, Shards, Singleton } from 'coterie';
import { Simulation } from 'coterie/testing';

const SIZES = [1000, 10_000];
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** Each sets `count` things up on the members, and says when they have started and when they have failed over. */
const CASES = {
  singletons(channels, count) {
    let starts = 0;
    for (const channel of channels) times(count, (n) => new Singleton(channel, `s${n}`, { start: () => starts++ }));
    return { started: () => starts === count, failedOver: () => starts === 2 * count };
  },
  crons(channels, count) {
    const jobs = channels.map((channel) => times(count, (n) => new Cron(channel, `c${n}`, '0 3 * * *', () => {})));
    const allRun = (some) => () => some.at(-1).isPrimary && some.every(({ isPrimary }) => isPrimary);
    return { started: allRun(jobs[0]), failedOver: allRun(jobs[1]) };
  },
  watchers([first, ...others], count) {
    let told = 0;
    for (const { registry } of others) times(count, (n) => registry.watch(`w/${n}/`, () => told++));
    times(count, (n) => first.registry.put(`w/${n}/key`, n, { owned: true, timeoutMs: Infinity }));
    return { started: () => told === others.length * count, failedOver: () => told === 2 * others.length * count };
  },
  /** The oldest member holds the lock until it dies. Then every waiter has its turn. */
  async waiters([first, second], count, sim) {
    let [queued, served] = [0, 0];
    const lock = new Lock(second, 'report');
    second.registry.watch('lock/', ({ entry }) => entry && queued++);
    new Lock(first, 'report').run(() => new Promise(() => {}));
    await sim.until(() => queued === 1);
    times(count, () => lock.run(() => served++));
    return { started: () => queued > count, failedOver: () => served === count };
  },
  shards(channels, count) {
    const held = channels.map(() => 0);
    for (const [n, channel] of channels.entries()) {
      new Shards(channel, 'tenants', { count, start: () => held[n]++, stop: () => held[n]-- });
    }
    const even = (shares) => shares.every((share) => share === count / shares.length);
    return { started: () => even(held), failedOver: () => even(held.slice(1)) };
  },
};

function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** A turn counts for the lesser of its two times, as a busy machine adds to one and the collector's threads to the other. */
async function measure(sim, done, startedAt = cpuMs()) {
  let [longestTurnMs, last] = [0, undefined];
  await sim.until(() => {
    if (last) longestTurnMs = Math.max(longestTurnMs, Math.min(cpuMs() - last.cpu, performance.now() - last.wall));
    const result = done();
    last = { cpu: cpuMs(), wall: performance.now() };
    return result;
  });
  return { cpuMs: Math.round(cpuMs() - startedAt), longestTurnMs: Math.round(longestTurnMs) };
}

async function run(name, count) {
  const sim = new Simulation();
  const channels = times(name === 'shards' ? 5 : 3, (n) => sim.channel({ name: `node${n}` }));
  for (const channel of channels) await sim.run(channel.connect('scale'));
  await sim.until(() => channels.every(({ lease }) => lease));
  const startedAt = cpuMs();
  const { started, failedOver } = await CASES[name](channels, count, sim);
  const start = await measure(sim, started, startedAt);
  await sim.advance(1000);
  sim.crash(channels[0]);
  const failover = await measure(sim, failedOver);
  await sim.close();
  return { start, failover };
}

const [first, ...rest] = process.argv.slice(2);
if (first === '--one') {
  // Once for the compiler's sake.
  await run(rest[0], SIZES[0]);
  console.log(JSON.stringify(await run(rest[0], Number(rest[1]))));
} else {
  const rows = {};
  for (const name of first ? [first, ...rest] : Object.keys(CASES)) {
    const [few, many] = SIZES.map((count) =>
      JSON.parse(execFileSync(process.execPath, [process.argv[1], '--one', name, `${count}`])),
    );
    for (const phase of ['start', 'failover']) {
      rows[`${name}, ${phase}`] = {
        'CPU ms, 1,000': few[phase].cpuMs,
        'CPU ms, 10,000': many[phase].cpuMs,
        ratio: Number((many[phase].cpuMs / few[phase].cpuMs).toFixed(1)),
        'longest turn ms, 10,000': many[phase].longestTurnMs,
      };
    }
  }
  console.table(rows);
}
