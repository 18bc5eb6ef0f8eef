// What many services cost: the CPU time of all members together to start and to fail over. It runs in the
// simulator, so the figures include the protocol but no system calls.
//
//   npm run build && npx tsx bench/scale.ts [singletons | crons | watchers | waiters | shards]...
import { execFileSync } from 'node:child_process';
import { type Channel, Cron, Lock, Shards, Singleton } from 'coterie';
import { Simulation } from 'coterie/testing';

const [FEW, MANY] = [1000, 10_000];
const times = <T>(count: number, make: (index: number) => T) =>
  Array.from({ length: count }, (_, index) => make(index));

type Members = [Channel, Channel, ...Channel[]];

interface Goals {
  started(): boolean;
  failedOver(): boolean;
}

/** Each sets `count` things up on the members, and says when they have started and when they have failed over. */
const CASES: Record<string, (channels: Members, count: number, sim: Simulation) => Goals | Promise<Goals>> = {
  singletons(channels, count) {
    let starts = 0;
    for (const channel of channels) times(count, (n) => new Singleton(channel, `s${n}`, { start: () => starts++ }));
    return { started: () => starts === count, failedOver: () => starts === 2 * count };
  },
  crons(channels, count) {
    const [first = [], second = []] = channels.map((channel) =>
      times(count, (n) => new Cron(channel, `c${n}`, '0 3 * * *', () => {})),
    );
    const allRun = (jobs: Cron[]) => () => jobs.at(-1)?.isPrimary === true && jobs.every(({ isPrimary }) => isPrimary);
    return { started: allRun(first), failedOver: allRun(second) };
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
    const held = channels.map((channel) => {
      const share = { size: 0 };
      new Shards(channel, 'tenants', { count, start: () => share.size++, stop: () => share.size-- });
      return share;
    });
    const even = (shares: typeof held) => shares.every(({ size }) => size === count / shares.length);
    return { started: () => even(held), failedOver: () => even(held.slice(1)) };
  },
};

function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

async function run(name: string, count: number) {
  const setUp = CASES[name];
  if (!setUp) throw new Error(`The cases are ${Object.keys(CASES).join(', ')}`);
  const sim = new Simulation();
  const channels = times(name === 'shards' ? 5 : 3, (n) => sim.channel({ name: `node${n}` })) as Members;
  for (const channel of channels) await sim.run(channel.connect('scale'));
  await sim.until(() => channels.every(({ lease }) => lease));
  const startedAt = cpuMs();
  const { started, failedOver } = await setUp(channels, count, sim);
  await sim.until(started);
  const start = Math.round(cpuMs() - startedAt);
  await sim.advance(1000);
  sim.crash(channels[0]);
  const crashedAt = cpuMs();
  await sim.until(failedOver);
  const failover = Math.round(cpuMs() - crashedAt);
  await sim.close();
  return { start, failover };
}

function runAlone(name: string, count: number): Awaited<ReturnType<typeof run>> {
  const args = [...process.execArgv, import.meta.filename, '--one', name, `${count}`];
  return JSON.parse(execFileSync(process.execPath, args, { encoding: 'utf8' }));
}

const args = process.argv.slice(2);
if (args[0] === '--one') {
  const [, name = '', count] = args;
  // Once for the compiler's sake.
  await run(name, FEW);
  console.log(JSON.stringify(await run(name, Number(count))));
} else {
  const rows: Record<string, object> = {};
  for (const name of args.length > 0 ? args : Object.keys(CASES)) {
    const [few, many] = [runAlone(name, FEW), runAlone(name, MANY)];
    for (const phase of ['start', 'failover'] as const) {
      rows[`${name}, ${phase}`] = {
        'CPU ms, 1,000': few[phase],
        'CPU ms, 10,000': many[phase],
        ratio: Number((many[phase] / few[phase]).toFixed(1)),
      };
    }
  }
  console.table(rows);
}
