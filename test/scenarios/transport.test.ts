// What goes wrong in transport and discovery. The cases that need a kernel are in sockets.test.ts and test/hosts.
import { expect, test } from 'vitest';
import { CLUSTER, cluster, LAN, namesIn, primary, recordingLogger, simulate, together } from '../support/cluster.ts';
import { inboxOf, SEEDS, Stage, TIMEOUT_MS, upTo, viewsOf } from '../support/stage.ts';

test('multicast stops after minutes: the cluster goes on over unicast, warns once, and returns when it does', async () => {
  const sim = simulate();
  const logger = recordingLogger();
  const [a, b, c] = await cluster(sim, 'abc', (name) => ({
    ...LAN,
    quorum: 2,
    logger: name === 'a' ? logger : undefined,
  }));
  const [views, inbox] = [viewsOf(b), inboxOf(c)];
  let sent = 0;
  const chat = async (count: number) => {
    for (const _ of upTo(count)) {
      await a.send(`word ${sent++}`);
      await sim.advance(100);
    }
  };
  await sim.advance(120_000);

  sim.network.multicast = false;
  await chat(50);
  const { retransmissions } = a.status().counters;
  await chat(20);
  expect(a.status().counters.retransmissions).toBe(retransmissions);

  sim.network.multicast = true;
  await chat(20);
  const ways = new Set();
  sim.intercept(
    ({ bytes, multicast }) => void (bytes.includes('word') && ways.add(multicast ? 'multicast' : 'unicast')),
  );
  await chat(5);

  expect([...ways]).toEqual(['multicast']);
  expect(inbox).toEqual(upTo(sent).map((index) => `word ${index}`));
  expect(views).toEqual([]);
  expect(logger.lines.filter(({ level }) => level === 'warn')).toMatchObject([
    { message: expect.stringMatching(/^Multicast/) },
  ]);
});

test('two clusters and two secrets share a group: no shared view or message, and one warning a minute', async () => {
  const sim = simulate();
  const logger = recordingLogger();
  const [a, b] = await cluster(sim, 'ab', (name) => ({ ...LAN, logger: name === 'a' ? logger : undefined }));
  const otherCluster = sim.channel({ ...LAN, name: 'x' });
  const otherSecret = sim.channel({ ...LAN, name: 'y', secret: 'quite another secret' });
  await Promise.all([otherCluster.connect('other'), otherSecret.connect(CLUSTER)]);
  const all = [a, b, otherCluster, otherSecret];
  const inboxes = all.map(inboxOf);
  for (const channel of all) await channel.send(channel.self.name);
  await sim.advance(50_000);

  expect(all.map(namesIn)).toEqual(['ab', 'ab', 'x', 'y']);
  expect(inboxes.map((inbox) => inbox.sort().join(''))).toEqual(['ab', 'ab', 'x', 'y']);
  expect(a.status().counters.dropped.secret).toBeGreaterThan(10);
  expect(a.status().counters.dropped.cluster).toBeGreaterThan(10);
  expect(logger.lines.filter(({ message }) => /secret/.test(message))).toHaveLength(1);
});

test('a 1 MB message and a burst of 1,000 arrive intact over a small link that loses packets', async () => {
  const sim = simulate();
  const [a, b, c] = await cluster(sim, 'abc', LAN);
  let largest = 0;
  sim.intercept(({ bytes }) => {
    largest = Math.max(largest, bytes.length);
  });
  Object.assign(sim.network, { loss: 0.05, jitterMs: 1, duplication: 0.02 });
  const inboxes = [a, b, c].map(inboxOf);
  const large = Buffer.alloc(2 ** 20, 'no two segments alike, as the length of this is prime..');
  await Promise.all([b.send(large), ...upTo(1000).map((index) => b.send(index))]);
  await sim.until(() => inboxes.every((inbox) => inbox.length === 1001));

  for (const [first, ...rest] of inboxes) {
    expect(large.equals(first)).toBe(true);
    expect(rest).toEqual(upTo(1000));
  }
  expect(largest).toBeLessThanOrEqual(1500 - 48);
});

test.each([
  ['one host', {}],
  ['seeds', SEEDS],
  ['a quorum of 6', { ...LAN, quorum: 6 }],
])('ten members start at the same instant with %s: one view, and only the leader ever leads', async (_, options) => {
  for (const seed of [1, 2, 3]) {
    const stage = new Stage(options, { seed, jitterMs: 2 });
    const channels = [...'abcdefghij'].map((name) => stage.start(name));
    const histories = channels.map(viewsOf);
    await stage.untilPrimary(...channels);

    const leaders = histories.flat().flatMap((view) => (view.primary ? [view.coordinator.name] : []));
    expect([...new Set(leaders)]).toEqual([channels[0].view.coordinator.name]);
    expect(stage.broken()).toEqual([]);
  }
});

test('a member is cut off for twenty failure time-outs: one view after healing, with no restart', async () => {
  for (const multicast of [true, false]) {
    const stage = new Stage({ ...SEEDS, multicast });
    const [a, b, c] = await stage.cluster('abc');
    stage.split([a], [b, c]);
    await stage.sim.advance(20 * TIMEOUT_MS);
    expect([together([a]), a.lease, primary([b, c])]).toEqual([true, undefined, true]);

    stage.sim.heal();
    await stage.sim.until(() => primary([a, b, c]), { timeoutMs: 2 * TIMEOUT_MS });
    expect(namesIn(a)).toBe('bca');
    expect(stage.broken()).toEqual([]);
  }
});
