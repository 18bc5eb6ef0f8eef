import { expect, test } from 'vitest';
import { sleep } from '../../src/common/wait.ts';
import {
  ClusterStore,
  Cron,
  LeaderElection,
  listSingletons,
  MessageProcessor,
  Rpc,
  Shards,
  Singleton,
} from '../../src/index.ts';
import { CLUSTER, cluster, primary, simulate } from '../support/cluster.ts';

const statesOn = (channel) => channel.view.members.map((member) => channel.drainStateOf(member));

test('a drained member has handed over everything, takes nothing new, and stays', async () => {
  const sim = simulate();
  const channels = await cluster(sim, 'ab');
  const handled = [];
  const [a, b] = channels.map((channel) => {
    const { name } = channel.self;
    const store = new ClusterStore(channel, 'orders', { volatile: true });
    return {
      store,
      election: new LeaderElection(channel),
      singleton: new Singleton(channel, 'mailer', { stop: () => sleep(channel.clock, 300), policy: { prefer: ['a'] } }),
      cron: new Cron(channel, 'report', '0 3 * * *', () => {}),
      shards: new Shards(channel, 'tenants', { count: 4, start() {} }),
      processor: new MessageProcessor(channel, 'orders', { store, handler: () => void handled.push(name) }),
      rpc: new Rpc(channel, 'work', { where: () => name }),
    };
  });
  const runs = (one) => [one.election.isLeader, one.singleton.isPrimary, one.cron.isPrimary, one.shards.owned.length];
  await sim.advance(1000);
  expect(runs(a)).toEqual([true, true, true, 2]);

  const drained = channels[0].drain();
  await sim.advance(100);
  expect([statesOn(channels[1]), b.singleton.isPrimary]).toEqual([['draining', undefined], false]);
  await drained;
  expect(runs(a)).toEqual([false, false, false, 0]);
  const late = new Singleton(channels[0], 'late', { start() {} });
  await a.store.put('order');
  await sim.advance(100);
  expect([runs(b), handled, late.isPrimary]).toEqual([[true, true, true, 4], ['b'], false]);
  expect(await Promise.all([1, 2, 3].map(() => a.rpc.submit('where')))).toEqual([...'bbb']);
  expect(await b.rpc.call(channels[0].self, 'where')).toBe('a');
  expect([primary(channels), statesOn(channels[1])]).toEqual([true, ['drained', undefined]]);
  expect(await listSingletons(channels[1])).toContainEqual(expect.objectContaining({ name: 'late', state: 'drained' }));

  await channels[0].undrain();
  await sim.advance(1000);
  expect([runs(a), late.isPrimary]).toEqual([[true, true, true, 2], true]);
  expect(await channels[1].registry.list('drain/')).toEqual([]);
});

test('another member can ask for it, and undo it', async () => {
  const sim = simulate();
  const [a, b] = await cluster(sim, 'ab');
  await b.drain({ member: 'a' });
  expect([a.draining, b.draining, statesOn(b)]).toEqual([true, false, ['drained', undefined]]);
  await b.undrain({ member: a.self });
  expect([a.draining, await b.registry.list('drain/')]).toEqual([false, []]);
  await expect(b.drain({ member: 'z' })).rejects.toThrow('z');
});

test('it waits for a submitted task, and one that waits runs after undrain()', async () => {
  const sim = simulate();
  const [a] = await cluster(sim, 'a');
  const done = [];
  const rpc = new Rpc(a, 'work', { run: (n) => sleep(a.clock, 500).then(() => done.push(n)) });
  const tasks = Promise.all([rpc.submit('run', 1), rpc.submit('run', 2)]);
  await sim.advance(100);
  await a.drain();
  expect(done).toEqual([1]);
  await sim.advance(2000);
  expect(done).toEqual([1]);
  await a.undrain();
  await tasks;
  expect(done).toEqual([1, 2]);
});

test('a time-out names what has not stopped, and undrain() ends the wait', async () => {
  const sim = simulate();
  const [a] = await cluster(sim, 'a');
  new Singleton(a, 'mailer', { stop: () => new Promise(() => {}) });
  await sim.advance(100);
  await expect(a.drain({ timeoutMs: 500 })).rejects.toThrow('The drain goes on, and waits for the singleton mailer');
  const undone = expect(a.drain()).rejects.toMatchObject({ code: 'ABORTED' });
  await a.undrain();
  await undone;
});

test('it works before connect() and on a member that is cut off, and the others learn of it later', async () => {
  const sim = simulate();
  const channels = await cluster(sim, 'abc');
  const d = sim.channel({ name: 'd' });
  await d.drain();
  await d.connect(CLUSTER);
  await sim.until(() => primary([...channels, d]));
  const [a, b, c] = channels;
  sim.partition([a, b], [c]);
  sim.partition([d], [c]);
  await sim.until(() => !c.lease && primary([a, b, d]));
  await c.drain();
  sim.heal();
  await sim.until(() => primary([a, b, c, d]));
  await sim.advance(100);
  expect(statesOn(a)).toEqual([undefined, undefined, 'drained', 'drained']);
});
