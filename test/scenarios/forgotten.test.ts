// Schedules in which a member goes down to a founding with a lower stamp, and meets stale members of the one it forgot.
import { expect, test } from 'vitest';
import { basisOf } from '../../protocols/primary/basis.ts';
import { hasWholeLog } from '../../protocols/primary/rules.ts';
import { LAN } from '../support/cluster.ts';
import { Stage, TIMEOUT_MS } from '../support/stage.ts';
import { atStep, deleteLease, foundAhead, KUBERNETES, record, wire } from './rival-steps.ts';

/** t and g go on without s, and write. */
async function writeWithoutS() {
  const stage = new Stage(KUBERNETES);
  const { sim } = stage;
  const connect = wire(stage, 'tsg');
  const [t, s, g] = await foundAhead(stage, 'tsg');
  connect('tg');
  await stage.untilPrimary(t, g);
  await sim.run(stage.increment(t));
  return { stage, sim, connect, t, s, g };
}

test('a member that has gone down to a lower stamp helps no stale view of the founding that it forgot', async () => {
  const { stage, sim, connect, t, s, g } = await writeWithoutS();
  await deleteLease(stage, 'a');
  const [a] = await stage.cluster('a');

  // g alone could tell s of the view with the write.
  connect('ag');
  await stage.untilPrimary(a, g);
  connect('sg');
  await sim.advance(5 * TIMEOUT_MS);
  connect('tsg');
  await sim.advance(5 * TIMEOUT_MS);
  connect('tsga');
  sim.arbiter.reachedBy = () => true;
  await stage.untilPrimary(t, s, g, a);
  expect(stage.unsafe()).toEqual([]);
});

test('a member that has gone down to a lower stamp helps no stale view of a founding that it left before', async () => {
  const { stage, sim, connect, t, s, g } = await writeWithoutS();

  // g goes up to b's founding, and then down to a's.
  sim.arbiter.reachedBy = (name) => name === 'b';
  const [b] = await stage.cluster('b');
  connect('bg');
  await stage.untilPrimary(b, g);
  await deleteLease(stage, 'a');
  const [a] = await stage.cluster('a');
  connect('ag');
  await stage.untilPrimary(a, g);

  connect('sg');
  await sim.advance(5 * TIMEOUT_MS);
  connect('tsg');
  await sim.advance(5 * TIMEOUT_MS);
  connect('tsgab');
  sim.arbiter.reachedBy = () => true;
  expect(stage.unsafe()).toEqual([]);
  await stage.untilPrimary(t, s, g, a, b);
});

/** All record t's view, and `installers` install it and go on with a write. Then g goes down to a's founding. */
async function forgetInstalledView(stage: Stage, installers: string, ...others: string[]) {
  const connect = wire(stage, 'tsu', 'gjk');
  const members = await foundAhead(stage, 'tsu');
  stage.sim.arbiter.reachedBy = (name) => name === 't';
  for (const name of [...installers.slice(1), ...others.slice(1)].sort()) members.push(stage.start(name));
  await stage.sim.advance(2 * TIMEOUT_MS);
  connect('tsugjk');
  await atStep(stage, { step: 'install', member: 't', size: members.length }, () => connect(installers, ...others));
  await stage.untilPrimary(...members.filter(({ self }) => installers.includes(self.name)));
  await stage.sim.run(stage.increment(members[0]));
  await deleteLease(stage, 'a');
  const [a] = await stage.cluster('a');
  connect('ag', installers.replace('g', ''), ...others);
  await stage.untilPrimary(a, members[3]);
  return { connect, members: [...members, a] };
}

test('a member that has forgotten a founding is no proof that an attempt at it failed', async () => {
  const stage = new Stage(KUBERNETES);
  const { sim } = stage;
  const { connect, members } = await forgetInstalledView(stage, 'tgj', 'su');

  // s and u record a founding with g, which fails.
  sim.arbiter.reachedBy = (name) => name === 's';
  connect('sug', 'tj');
  await sim.until(() => members[1].view.members.length === 3);
  await atStep(stage, { step: 'record', member: 's' }, () => connect('su', 'tj'));
  sim.arbiter.reachedBy = () => false;
  await sim.advance(5 * TIMEOUT_MS);
  connect('sutj');
  await sim.advance(5 * TIMEOUT_MS);
  connect('sutjga');
  sim.arbiter.reachedBy = () => true;
  expect([stage.unsafe(), members.filter(({ state }) => state !== 'connected').length]).toEqual([[], 0]);
  await stage.untilPrimary(...members);
});

test('a member that has forgotten a founding makes no other forget an attempt at it', async () => {
  const stage = new Stage(KUBERNETES);
  const { sim } = stage;
  const { connect, members } = await forgetInstalledView(stage, 'tgj', 'su', 'k');

  // k joins a and g while they cannot act, and then goes to s and u.
  sim.arbiter.reachedBy = () => false;
  await sim.advance(10 * TIMEOUT_MS);
  for (const sides of [['agk', 'su', 'tj'], ['suk', 'tj'], ['suktj']]) {
    connect(...sides);
    await sim.advance(5 * TIMEOUT_MS);
  }
  connect('sutjgka');
  sim.arbiter.reachedBy = () => true;
  expect([stage.unsafe(), members.filter(({ state }) => state !== 'connected').length]).toEqual([[], 0]);
  await stage.untilPrimary(...members);
});

test('a member that has forgotten a founding does not count toward its heir, whose log would pass for whole', () => {
  const answer = (id, history) => ({
    member: { id },
    report: { attempts: [], discounted: [], label: { founding: '2', epoch: 1 }, ...history },
  });
  // Only g was in view 2, which view 3 built on.
  const answers = [
    answer('v', { attempts: [record(3, 'tgv', 2, [2])] }),
    answer('s', { last: record(1, 'tsg', 2) }),
    answer('g', { last: record(9, 'ag', 1), forsaken: ['2'], label: { founding: '1', epoch: 9 } }),
  ] as never;
  expect(hasWholeLog({ answers, basis: basisOf(answers) } as never)).toBe(false);
});

test("a founding from an older log brings back no member's place in a lock's queue", async () => {
  const stage = new Stage(KUBERNETES);
  const { sim } = stage;
  const connect = wire(stage, 'tsg');
  const [t, s, g] = await foundAhead(stage, 'tsg');
  await stage.contend(t, g);
  connect();
  sim.arbiter.reachedBy = () => false;
  await deleteLease(stage, 'a');
  const [a] = await stage.cluster('a');

  // g gives up its old place in a's founding. The log of t still has it.
  connect('ag');
  await sim.until(() => stage.holder === 'g');
  stage.crash(a, { silent: true });
  await sim.advance(3 * TIMEOUT_MS);
  connect('tsg');
  await sim.advance(3 * TIMEOUT_MS);
  sim.arbiter.reachedBy = () => true;
  await stage.untilPrimary(t, s, g);
  await sim.advance(5 * TIMEOUT_MS);
  expect([stage.unsafe(), stage.holder]).toEqual([[], expect.any(String)]);
});

// The seeds put the ids of the two foundings in either order.
test.each([1, 2])('members do not go back and forth between two foundings with one stamp (seed %i)', async (seed) => {
  const stage = new Stage({ ...LAN, quorum: 3 }, { seed });
  const { sim } = stage;
  const connect = wire(stage, 'abcde');
  const old = [];
  for (const name of 'abcde') {
    old.push(stage.start(name));
    if (name === 'a') sim.skew(old[0], 3_600_000);
    await sim.until(() => old.at(-1).state === 'connected');
  }
  await stage.untilPrimary(...old);
  await sim.advance(TIMEOUT_MS);
  const restart = async (channel) => {
    connect();
    stage.crash(channel, { silent: true });
    const successor = stage.start(channel.self.name);
    await sim.advance(3 * TIMEOUT_MS);
    return successor;
  };

  // b and c each found just above the last token of the clock that was ahead.
  const [, b, c] = old;
  const [between, d, e] = [await restart(old[0]), await restart(old[3]), await restart(old[4])];
  connect('abe');
  await stage.untilPrimary(between, b, e);
  const a = await restart(between);
  connect('acd');
  await stage.untilPrimary(a, c, d);
  expect(c.foundingStamp).toBe(b.foundingStamp);

  // d misses the view with the write. Then c and e meet b, and after it d.
  connect('acde');
  await stage.untilPrimary(a, c, d, e);
  connect('ace');
  await stage.untilPrimary(a, c, e);
  await sim.run(stage.increment(a));
  for (const sides of [[], ['be'], ['bce'], [], ['de'], ['dce']]) {
    connect(...sides);
    await sim.advance(4 * TIMEOUT_MS);
  }
  await sim.run(stage.increment(c));
  connect('abcde');
  expect(stage.unsafe()).toEqual([]);
  await stage.untilPrimary(a, b, c, d, e);
});
