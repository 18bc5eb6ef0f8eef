import { once } from 'node:events';
import { setTimeout as sleep, setImmediate as turn } from 'node:timers/promises';
import { type Channel, type ChannelOptions, Cron, type Hold, Lock, ReplicatedMap, Singleton } from 'coterie';

/** What one member can be told to do, by name. */
export type Steps = Record<string, () => Promise<unknown>>;

/**
 * Two members, a and b, of which a is the older. In each line of the script, the members take their steps together.
 * `a.kill` ends that process.
 */
interface Case {
  readonly script: readonly string[];
  readonly options?: ChannelOptions;
  steps(channel: Channel): Steps;
}

const COUNT = 10_000;
const LARGEST_MESSAGE_BYTES = 100_000_000 - 100;
const FOR_EVER = { timeoutMs: Infinity };
const SERVICES = ['a.connect', 'b.connect', 'a.start b.stand-by', 'a.kill b.failover', 'b.close'];

/** A few in each turn, since a loop of the application's own is no turn of Coterie's. */
async function many(make: (index: number) => unknown): Promise<void> {
  for (let index = 0; index < COUNT; index++) {
    make(index);
    if (index % 10 === 0) await turn();
  }
}

async function until(holds: () => unknown): Promise<void> {
  while (!holds()) await sleep(20);
}

function seats(make: (name: string) => Singleton | Cron): Steps {
  const all: (Singleton | Cron)[] = [];
  const allAre = async (holds: (service: Singleton | Cron) => unknown) => {
    for (const [index, service] of all.entries()) {
      await until(() => holds(service));
      if (index % 100 === 0) await turn();
    }
    // What follows a start, such as a job's first write, counts too.
    await sleep(500);
  };
  const provide = () => many((index) => all.push(make(`s${index}`)));
  const failover = () => allAre(({ isPrimary }) => isPrimary);
  return {
    start: () => provide().then(failover),
    'stand-by': () => provide().then(() => allAre(({ primaryProvider }) => primaryProvider)),
    failover,
    'lease-ends': () => allAre(({ isPrimary }) => !isPrimary),
  };
}

export const CASES: Record<string, Case> = {
  singletons: { script: SERVICES, steps: (channel) => seats((name) => new Singleton(channel, name, { start() {} })) },
  crons: { script: SERVICES, steps: (channel) => seats((name) => new Cron(channel, name, '0 3 * * *', () => {})) },
  minority: {
    script: ['a.connect b.connect', 'b.start', 'a.kill b.lease-ends'],
    options: { quorum: 2 },
    steps: (channel) => seats((name) => new Singleton(channel, name, { start() {} })),
  },
  watchers: {
    script: ['a.connect', 'b.connect', 'b.watch', 'a.write b.start', 'a.kill b.failover', 'b.close'],
    steps({ registry }) {
      let told = 0;
      return {
        watch: () => many((index) => registry.watch(`w/${index}/`, () => told++)),
        write: () => many((index) => registry.put(`w/${index}/key`, index, { owned: true, ...FOR_EVER })),
        start: () => until(() => told === COUNT),
        failover: () => until(() => told === 2 * COUNT),
      };
    },
  },
  waiters: {
    script: ['a.connect', 'b.connect', 'a.hold', 'b.start', 'a.kill b.failover', 'b.hold', 'b.start', 'b.close'],
    steps(channel) {
      const lock = new Lock(channel, 'report');
      let [queued, served] = [0, 0];
      channel.registry.watch('lock/', ({ entry }) => entry && queued++);
      const ignore = () => {};
      return {
        async hold() {
          const keep = ({ signal }: Hold) => once(signal, 'abort');
          queued = 0;
          lock.run(keep).catch(ignore);
          await until(() => queued > 0);
        },
        async start() {
          queued = 0;
          await many(() => lock.run(() => served++).catch(ignore));
          await until(() => queued >= COUNT);
        },
        failover: () => until(() => served === COUNT),
      };
    },
  },
  registry: {
    script: ['a.connect', 'a.fill', 'b.first-copy', 'b.entries', 'b.list', 'b.close'],
    steps(channel) {
      const { registry } = channel;
      let [size, batches] = [0, 0];
      registry.watchBatches('map/', () => batches++);
      const page = () => Array.from({ length: 250 }, () => ({ key: `map/m/${size++}`, value: { size } }));
      return {
        async fill() {
          while (await registry.transact({ put: page() }).catch(() => false));
        },
        'first-copy': () => channel.connect('turns').then(() => until(() => channel.lease && batches > 0)),
        entries: () => new ReplicatedMap(channel, 'm').entries(),
        list: () => registry.list('map/'),
      };
    },
  },
  message: {
    script: ['a.connect', 'b.connect', 'a.send b.receive'],
    steps(channel) {
      const bytes = Buffer.alloc(LARGEST_MESSAGE_BYTES, 1);
      const received = new Promise((resolve) => channel.once('message', resolve));
      return { send: () => channel.send(bytes).then(() => received), receive: () => received };
    },
  },
};
