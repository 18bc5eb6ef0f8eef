// Copies of the registry that are old, wrong or slow.
import { expect, test } from 'vitest';
import { filesOf } from '../../src/disk/service-files.ts';
import { LAN, together } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';
import { Stage, TIMEOUT_MS, upTo, viewsOf, withVoters } from '../support/stage.ts';
import { voterFromOldCopy } from './lasting-schedules.ts';

/** In virtual milliseconds. */
async function timeOf(stage: Stage, work: () => Promise<unknown>) {
  const from = stage.sim.now;
  await work();
  return stage.sim.now - from;
}

test.each([1, 8])(
  'a voter whose log differs from the others, who wrote %i times, stops and keeps its disk',
  async (writes) => {
    const stage = new Stage(withVoters('abc'));
    const { sim } = stage;
    const [a, b, c] = await stage.cluster('abc');
    await sim.advance(100);
    const copies = [b, c].map((voter) => filesOf(voter, 'data').backUp());
    for (const _ of upTo(5)) await a.registry.add('only at a', 1);
    await a.close();
    for (const voter of [b, c]) stage.crash(voter);
    for (const putBack of copies) putBack();
    const others = await stage.cluster('bc');
    for (const _ of upTo(writes)) await others[0].registry.add('elsewhere', 1);

    const back = sim.restart(a);
    await expect(back.connect('test')).rejects.toEqual(coded('DIVERGED', 'is left as it is'));
    await stage.untilPrimary(...others);
    expect(await others[0].registry.get('only at a')).toBeUndefined();

    const alone = sim.restart(back);
    sim.partition([alone], others);
    await alone.connect('test');
    await alone.admin.forcePrimary();
    expect(await alone.registry.list('')).toMatchObject([{ key: 'only at a', value: 5 }]);
  },
);

test('a voter from an old copy of its folder does not count until it has caught up, and then does', async () => {
  const stage = await voterFromOldCopy();
  const { a, b, c } = stage;
  expect([together([b, c]), c.status().reason]).toEqual([true, 'minority']);

  stage.sim.heal();
  await stage.untilPrimary(a, b, c);
  stage.crash(a, { silent: true });
  await stage.untilPrimary(b, c);
  expect([await stage.read(b), stage.unsafe()]).toEqual([2, []]);
});

test("with voters, one follower's slow disk holds up no commit, and changes no view", async () => {
  const stage = new Stage(withVoters('abc'));
  const [a, , c] = await stage.cluster('abc');
  const views = viewsOf(a);
  filesOf(c, 'data').slowMs = 6000;
  for (const _ of upTo(40)) {
    expect(await timeOf(stage, () => stage.increment(a))).toBeLessThan(20);
    await stage.sim.advance(400);
  }
  expect([await stage.read(a), views]).toEqual([40, []]);
});

test('in memory, a member that is 100 ms away is left out of commits, and is needed again once it is near', async () => {
  const stage = new Stage({ ...LAN, quorum: 2 });
  const { sim } = stage;
  const [a, b, c] = await stage.cluster('abc');
  const increment = () => timeOf(stage, () => stage.increment(a));
  const { lease } = c;
  sim.link(c, { delayMs: 50 });
  expect(await increment()).toBeGreaterThan(100);
  for (const _ of upTo(8)) await increment();
  expect(await increment()).toBeLessThan(2);

  sim.link(c);
  for (const _ of upTo(50)) {
    await increment();
    await sim.advance(TIMEOUT_MS / 4);
  }
  sim.pause(c, 100);
  expect(await increment()).toBeGreaterThanOrEqual(100);
  expect([together([a, b, c]), lease.valid, stage.unsafe()]).toEqual([true, true, []]);
});

test('a voter restarts after two attempts, of which the second knew of fewer commits', async () => {
  const stage = new Stage(withVoters('abc'));
  const { sim, tap, probe } = stage;
  const [a, b, c] = await stage.cluster('abc');
  await sim.advance(100);
  // Only a knows that the write is committed when its next ballot begins, and it dies before that view's first batch.
  let lost = false;
  tap.onFrame = ({ from, frame }) => !(lost && from === 'a' && frame.type === 'segment' && frame.lane === 'group');
  tap.before('a', 'stored', () => (lost = true));
  await stage.increment(a);
  tap.onMessage = ({ at, from, message }) => {
    if (at === 'a' && from === 'c' && message.type === 'recorded') stage.crash(a);
  };
  probe.reconsider('a');
  await sim.until(() => !sim.isRunning(a));
  await stage.untilPrimary(b, c);

  for (const voter of [b, c]) stage.crash(voter);
  const [, again] = await stage.cluster('bc');
  expect([await stage.read(again), stage.unsafe()]).toEqual([1, []]);
});
