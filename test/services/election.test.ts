import { expect, test } from 'vitest';
import { Counter, LeaderElection } from '../../src/index.ts';
import { CLUSTER, cluster, LAN, primary, simulate } from '../support/cluster.ts';

async function elect(names: string, options = {}) {
  const sim = simulate();
  const channels = await cluster(sim, names, options);
  const elections = channels.map((channel) => new LeaderElection(channel));
  await sim.until(() => elections.every(({ leader }) => leader));
  return { sim, channels, elections };
}

const leaders = (elections) => elections.map(({ isLeader }) => isLeader);

test('the first process on a host leads at once', async () => {
  const sim = simulate();
  const channel = sim.channel();
  const election = new LeaderElection(channel);
  await channel.connect(CLUSTER);
  await sim.until(() => election.isLeader);
  expect(sim.now).toBeLessThan(5);
  expect(election.leader).toBe(channel.self);
});

test.each(['crash', 'close'])('after a %s, the next leads one round trip after it has the view', async (how) => {
  const { sim, channels, elections } = await elect('abc');
  const { token } = elections[0].term;
  Object.assign(sim.network, { delayMs: 1, jitterMs: 0 });
  const at = {};
  channels[1].on('view', () => Object.assign(at, { view: sim.now }));
  elections[1].on('elected', () => Object.assign(at, { elected: sim.now }));
  if (how === 'crash') sim.crash(channels[0]);
  else void channels[0].close();
  await sim.until(() => elections[2].leader?.name === 'b');
  expect(at.elected - at.view).toBeLessThan(2.5);
  expect(elections[1].term.token).toBeGreaterThan(token);
});

test.each(['before', 'connect', 'ready'])('of ten that start at once, only one ever leads (%s)', async (when) => {
  for (let seed = 1; seed <= 6; seed++) {
    const sim = simulate({ seed, jitterMs: seed });
    const options = seed % 2 ? {} : { ...LAN, quorum: 6 };
    const channels = [...'abcdefghij'].map((name) => sim.channel({ name, ...options }));
    const elected = [];
    const open = (channel) => new LeaderElection(channel).on('elected', () => elected.push(channel.self.name));
    const start = async (channel) => {
      if (when === 'before') open(channel);
      await channel.connect(CLUSTER);
      if (when === 'connect') open(channel);
      await channel.ready();
      if (when === 'ready') open(channel);
    };
    await sim.run(Promise.all(channels.map(start)));
    await sim.until(() => primary(channels));
    await sim.advance(500);
    expect(elected).toEqual([channels[0].view.coordinator.name]);
  }
});

test('a leader that is paused past its lease knows on its first read, and unseats nobody', async () => {
  const { sim, channels, elections } = await elect('abc');
  const revoked = [];
  elections[0].on('revoked', ({ code }) => revoked.push(code));
  sim.pause(channels[0], 5000);
  await sim.until(() => elections[1].isLeader);
  expect([elections[0].isLeader, elections[0].leader, elections[0].term]).toEqual([false, undefined, undefined]);
  const { term } = elections[1];
  await sim.until(() => primary(channels) && elections[0].leader);
  await sim.advance(1000);
  expect(elections[1].term).toBe(term);
  expect(revoked).toEqual(['LEASE_LOST']);
});

test.each(['crash', 'close'])('of two on one host, the second leads at once after a %s of the first', async (how) => {
  const { sim, channels, elections } = await elect('ab');
  if (how === 'crash') sim.crash(channels[0]);
  else void channels[0].close();
  await sim.advance(10);
  expect(leaders(elections)).toEqual([false, true]);
});

test("a voter that restarts and changes sides lets nobody lead while the old leader's lease lasts", async () => {
  const { sim, channels, elections } = await elect('abc', { ...LAN, voters: [...'abc'], dataDir: 'data' });
  const [a, b, c] = channels;
  await sim.until(() => elections[0].isLeader && a.status().voters.every(({ voting }) => voting));
  const { lease } = a;
  sim.partition([a], [c]);
  await sim.until(() => a.view.members.length === 2 && c.view.members.length === 1);
  const again = sim.restart(b);
  sim.partition([a], [again]);
  void again.connect(CLUSTER);
  expect(elections[0].isLeader).toBe(true);
  await sim.until(() => elections[2].isLeader);
  expect(sim.now).toBeGreaterThan(sim.trueTime(a, lease.endsAt));
  expect(leaders(elections)).toEqual([false, false, true]);
});

test('a leader that closes its election stays a member, and takes over when it opens another', async () => {
  const { sim, channels, elections } = await elect('ab');
  const { signal } = elections[0].term;
  const closed = elections[0].close();
  expect([elections[0].isLeader, signal.reason.code]).toEqual([false, 'CLOSED']);
  await closed;
  await sim.until(() => elections[1].isLeader);
  const again = new LeaderElection(channels[0]);
  await sim.until(() => again.isLeader);
  expect(leaders(elections)).toEqual([false, false]);
});

test('only the leader can resign, and elections of other names are not touched', async () => {
  const { sim, channels, elections } = await elect('abc');
  const others = channels.map((channel) => new LeaderElection(channel, 'other'));
  await elections[2].resign();
  expect(leaders(elections)).toEqual([true, false, false]);
  await elections[0].resign();
  await sim.advance(5000);
  expect(leaders(elections)).toEqual([false, true, false]);
  expect(leaders(others)).toEqual([true, false, false]);
});

test('scaling from 1 to 5 to 1 with a restart of each always ends with one leader', async () => {
  const sim = simulate();
  const members = [];
  const values = [];
  const settle = async () => {
    await sim.until(() => members.filter(({ election }) => election.isLeader).length === 1);
    values.push(await new Counter(members[0].channel, 'steps').increment());
  };
  const add = async (name) => {
    const channel = sim.channel({ name });
    members.push({ channel, election: new LeaderElection(channel) });
    await channel.connect(CLUSTER);
    await channel.ready();
    await settle();
  };
  const remove = async () => {
    await members.shift().channel.close();
    await settle();
  };
  for (const name of 'abcde') await add(name);
  for (const name of 'abcde') await remove().then(() => add(name));
  while (members.length > 1) await remove();
  expect(values).toEqual(values.map((_, index) => index + 1));
});

test('off loopback with no quorum setting, an election is refused', () => {
  expect(() => new LeaderElection(simulate().channel(LAN))).toThrow(/quorum/);
});

test('a channel that is closed again from a revoked listener shuts down once', async () => {
  const sim = simulate();
  const [a] = await cluster(sim, 'ab');
  const election = new LeaderElection(a);
  await sim.until(() => election.isLeader);
  const closes = [];
  a.on('close', (error) => closes.push(error));
  election.on('revoked', () => a.close());
  await a.close();
  await sim.advance(20_000);
  expect(closes).toEqual([undefined]);
});
