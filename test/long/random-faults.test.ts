// Cron jobs and maps under seeded faults. More seeds: SEEDS=200 npx vitest run test/long/random-faults.test.ts
import { expect, test } from 'vitest';
import { sleep } from '../../src/common/wait.ts';
import { Cron, ReplicatedMap } from '../../src/index.ts';
import { expected } from '../simulation/recorder.ts';
import { LAN } from '../support/cluster.ts';
import { Stage, upTo, withVoters } from '../support/stage.ts';

const NAMES = 'abc';
const ATTEMPTS = 3;
const TTL_MS = 7000;
const GAVE_UP = ['TIMEOUT', 'CLOSED', 'NOT_RUNNING', 'NOT_APPLIED', 'OUTCOME_UNKNOWN'];

test.each(upTo(Number(process.env.SEEDS ?? 6)))('cron jobs and maps keep their promises: seed %i', async (seed) => {
  const durable = seed % 2 === 0;
  const stage = new Stage(durable ? withVoters(NAMES) : { ...LAN, quorum: 2 }, { seed, loss: 0.02 });
  const { sim, recorder } = stage;
  const { random } = sim;
  const [runs, sums, leases, failures] = [[], [], [], []];
  const detach = (promise) => void promise.catch(expected(...GAVE_UP)).catch((error) => failures.push(error));
  const foundingOf = (channel) => channel.status().founding;

  function equip(channel) {
    const job = async ({ scheduledAt, attempt, token, signal }) => {
      const stopped = recorder.begin(channel, 'job', token);
      runs.push({ tick: +scheduledAt, attempt, founding: foundingOf(channel) });
      await sleep(channel.clock, random.pick([1, 1, 400, 5000]), signal);
      if (signal.aborted) await sleep(channel.clock, random.pick([1, 300]));
      stopped();
      if (random.chance(0.3)) throw new Error('This attempt fails');
    };
    const options = { attempts: ATTEMPTS, retryDelayMs: 200, timeoutMs: 1000, timezone: 'UTC' };
    const cron = new Cron(channel, 'job', '*/2 * * * * *', job, options);
    return { channel, cron, map: new ReplicatedMap(channel, 'map', { volatile: !channel.durable }) };
  }
  const members = (await stage.cluster(NAMES)).map(equip);
  const channels = () => members.map(({ channel }) => channel);
  const revive = () => {
    for (const [index, { channel }] of members.entries()) {
      if (!sim.isRunning(channel)) members[index] = equip(stage.start(NAMES[index]));
    }
  };

  const calls = [
    ({ cron }) => cron.runNow({ timeoutMs: 10_000 }),
    ({ cron }) => random.pick([() => cron.abort(), () => cron.pause(), () => cron.resume(), () => cron.resume()])(),
    async ({ map, channel }) =>
      sums.push({ sum: await map.update('sum', (sum = 0) => sum + 1), founding: foundingOf(channel) }),
    async ({ map, channel }) => {
      const lease = { key: `lease ${random.next()}`, from: sim.now };
      await map.set(lease.key, true, { ttlMs: TTL_MS });
      leases.push({ ...lease, founding: foundingOf(channel) });
    },
    async ({ map, channel }) => {
      const known = [...leases];
      const keys = (await map.entries()).map(([key]) => key);
      const due = ({ from, founding }) => sim.now >= from + TTL_MS || founding !== foundingOf(channel);
      expect(known.filter((lease) => !due(lease) && !keys.includes(lease.key))).toEqual([]);
    },
  ];
  const faults = [
    (channel) => stage.crash(channel, { silent: random.chance(0.5) }),
    (channel) => sim.isPaused(channel) || detach(channel.close()),
    (channel) => sim.pause(channel, random.pick([300, 1600, 5000])),
    (channel) => stage.split([channel], channels()),
    (channel) => sim.block([channel], channels()),
    (channel) => sim.skew(channel, random.pick([-5000, 5000, 0])),
    () => sim.heal(),
    () => sim.heal(),
    () => {
      for (const channel of channels().filter((one) => sim.isRunning(one))) stage.crash(channel, { silent: true });
    },
  ];
  for (let step = 0; step < 300; step++) {
    const member = random.pick(members);
    const { channel } = member;
    if (random.chance(0.2)) revive();
    if (sim.isRunning(channel) && random.chance(0.07)) random.pick(faults)(channel);
    else if (sim.isRunning(channel) && !sim.isPaused(channel) && channel.state === 'connected') {
      detach(random.pick(calls)(member));
    }
    await sim.advance(400 * random.next());
  }

  sim.heal();
  await sim.until(() => channels().every((channel) => channel.state !== 'closing' || !sim.isRunning(channel)));
  revive();
  await stage.untilPrimary(...channels());
  await sim.advance(10_000);
  const [{ cron, map }] = members;
  await cron.resume();
  const before = runs.length;
  await sim.advance(TTL_MS + 10_000);

  expect(failures).toEqual([]);
  expect(stage.unsafe().filter((line) => line.startsWith('X1'))).toEqual([]);
  expect(runs.length).toBeGreaterThan(before);
  const unique = (keys: string[]) => expect(keys.filter((key, index) => keys.indexOf(key) < index)).toEqual([]);
  unique(runs.map(({ founding, tick, attempt }) => `${founding} ${tick} ${attempt}`));
  expect(Math.max(...runs.map(({ attempt }) => attempt))).toBeLessThanOrEqual(ATTEMPTS);
  unique(sums.map(({ founding, sum }) => `${founding} ${sum}`));
  expect((await map.entries()).filter(([key]) => key !== 'sum')).toEqual([]);
  if (durable) expect(await map.get('sum')).toBeGreaterThanOrEqual(sums.length);
});
