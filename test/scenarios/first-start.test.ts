// Schedules with `voters`, in which members hold attempts that they never saw installed.
import { expect, test } from 'vitest';
import { expected } from '../simulation/recorder.ts';
import { CLUSTER } from '../support/cluster.ts';
import { Stage, TIMEOUT_MS, withVoters } from '../support/stage.ts';
import { atStep, wire } from './rival-steps.ts';

/** Starts a member, and calls `strike` as a installs a view of this size, which the member has only recorded. */
async function recordOnly(stage: Stage, name: string, size: number, strike: () => void) {
  const member = stage.start(name);
  await atStep(stage, { step: 'install', member: 'a', size }, strike);
  return member;
}

/** Stops a member for good, and starts another with an empty folder. */
function wipe(stage: Stage, member) {
  stage.crash(member);
  const successor = stage.sim.restart(member, { wipe: true });
  stage.recorder.follow(successor);
  successor.connect(CLUSTER).catch(expected('CLOSED'));
  return successor;
}

test('one wiped voter founds nothing with a voter that has only recorded, and a member with no disk', async () => {
  const stage = new Stage(withVoters('abc'));
  const connect = wire(stage, 'abcx');
  const [a, b, x] = await stage.cluster('abx');
  await stage.increment(a);
  const c = await recordOnly(stage, 'c', 4, () => connect('ab', 'cx'));
  await stage.untilPrimary(a, b);
  await stage.increment(a);
  connect('a', 'bcx');
  const empty = wipe(stage, b);
  await stage.sim.advance(5 * TIMEOUT_MS);
  connect('abcx');
  await stage.untilPrimary(a, empty, c, x);
  expect([await stage.read(a), stage.unsafe()]).toEqual([2, []]);
});

test('nor beside the voters that have been added since', async () => {
  const stage = new Stage((name) => ({ ...withVoters('abc')(name), dataDir: name === 'x' ? undefined : 'data' }));
  const connect = wire(stage, 'abcdex');
  const [a, b, d, e, x] = await stage.cluster('abdex');
  await stage.contend(a, x);
  await recordOnly(stage, 'c', 6, () => connect('abde', 'cx'));
  await stage.untilPrimary(a, b, d, e);
  for (const name of 'de') await stage.sim.run(a.admin.addVoter(name));
  connect('ade', 'bcx');
  wipe(stage, b);
  await stage.sim.advance(5 * TIMEOUT_MS);
  expect([stage.unsafe(), stage.holder]).toEqual([[], 'a']);
});

/** A first start fails when only x has its attempt, whose stamp is an hour ahead. Whichever view takes x in founds anew. */
async function strandAttempt() {
  const stage = new Stage((name) => ({
    ...withVoters('abc')(name),
    dataDir: 'xy'.includes(name) ? undefined : 'data',
  }));
  const connect = wire(stage, 'yxab');
  const first = [stage.start('y')];
  stage.sim.skew(first[0], 3_600_000);
  await stage.sim.advance(TIMEOUT_MS / 4);
  const x = stage.start('x');
  await stage.sim.advance(TIMEOUT_MS / 4);
  connect('yxabc');
  first.push(...[...'abc'].map((name) => stage.start(name)));
  await atStep(stage, { step: 'attempt', size: 5 }, () => connect('yx'));
  await stage.sim.advance(10);
  for (const member of first) stage.crash(member, { silent: true });
  connect('yabc');
  await stage.sim.advance(2 * TIMEOUT_MS);
  return { stage, connect, x };
}

test('an heir that founds takes the longest log, not the one that knows of most commits', async () => {
  const { stage, connect, x } = await strandAttempt();
  const { sim, tap } = stage;
  const [y, a, b, c] = await stage.cluster('yabc');
  await sim.advance(100);
  // Only c hears that y's last batch is committed.
  tap.before('a', 'batch', () => connect('abc', 'yc', 'a>y', 'b>y'));
  await stage.increment(y);
  await sim.advance(10);
  stage.crash(y, { silent: true });

  // The next view's first batch has a write. It reaches only b, which never hears of its commit.
  await atStep(stage, { step: 'report', member: 'a' }, () => {});
  const written = stage.increment(a);
  await atStep(stage, { step: 'install', member: 'a' }, () => connect('ab', 'cx'));
  tap.before('b', 'batch', () => connect('b>a', 'cx'));
  expect(await written).toBe(2);
  stage.crash(a, { silent: true });
  await sim.advance(4 * TIMEOUT_MS);
  connect('bcx');
  await stage.untilPrimary(b, c, x);
  expect([await stage.read(b), stage.unsafe()]).toEqual([2, []]);
});

test('an heir that founds takes the log of a voter that has recorded two views of another founding', async () => {
  const { stage, connect } = await strandAttempt();
  const [a, b, c] = await stage.cluster('abc');
  await stage.increment(a);
  connect('ab');
  await stage.untilPrimary(a, b);
  await stage.increment(a);
  connect('abx');
  await atStep(stage, { step: 'install', size: 3 }, () => stage.crash(b));
  const again = await recordOnly(stage, 'b', 3, () => connect('ax', 'bc'));
  await stage.untilPrimary(again, c);
  expect([await stage.read(c), stage.unsafe()]).toEqual([2, []]);
});

test.each(['ade', 'bcade'])('a failed first start does not bring back its list of voters to %s', async (names) => {
  const { stage, connect, x } = await strandAttempt();
  connect('abcde');
  const members = await stage.cluster('abcde');
  const [a] = members;
  for (const name of 'de') await stage.sim.run(a.admin.addVoter(name));
  for (const name of 'bc') await stage.sim.run(a.admin.removeVoter(name));
  await stage.increment(a);
  for (const member of members) stage.crash(member);
  connect('abcdex');
  await stage.untilPrimary(x, ...[...names].map((name) => stage.start(name)));
  const voters = x.status().voters.map(({ name }) => name);
  expect([voters, await stage.read(x), stage.unsafe()]).toEqual([[...'ade'], 1, []]);
});

/** The coordinator is cut off, and adds batches that nobody else has. */
async function growTail(stage: Stage, connect, coordinator, batches: number) {
  connect();
  for (let index = 0; index < batches; index++) {
    coordinator.registry.put('tail', index).catch(expected('CLOSED', 'TIMEOUT', 'OUTCOME_UNKNOWN'));
    await stage.sim.advance(10);
  }
}

/** a and b start again. x founds with them, and is cut off when they have only recorded that view. */
async function foundUnheard(stage: Stage, connect, x, ...old) {
  for (const member of old) stage.crash(member, { silent: true });
  await stage.sim.advance(3 * TIMEOUT_MS);
  const voters = [stage.start('a'), stage.start('b')];
  // x may need a view to copy the log first.
  while (!x.view.primary) {
    connect('xab');
    await atStep(stage, { step: 'install', member: 'x', size: 3 }, () => connect());
    await stage.sim.advance(10);
  }
  await stage.sim.advance(3 * TIMEOUT_MS);
  return voters;
}

/** Starts y beside the member, whose view of two then leads a merge with x. */
async function addFollower(stage: Stage, connect, member) {
  connect(`${member.self.name}y`);
  const y = stage.start('y');
  await stage.sim.until(() => y.state === 'connected');
  return y;
}

test("a voter that took an earlier founding's log as a proposer does not look like an old copy", async () => {
  const { stage, connect, x } = await strandAttempt();
  const [c, ...others] = await stage.cluster('cab');
  await stage.increment(c);
  await growTail(stage, connect, c, 1);
  const [a, b] = await foundUnheard(stage, connect, x, c, ...others);

  // b takes the longer log of c, and ends before it records its own attempt.
  connect('bc');
  const lost = stage.start('c');
  await atStep(stage, { step: 'attempt', member: 'b', size: 2 }, () => stage.crash(b));
  stage.crash(lost);
  connect('xab');
  await stage.untilPrimary(x, a, stage.start('b'));
  expect([await stage.read(a), stage.unsafe()]).toEqual([1, []]);
});

test('a founding that goes on from a longer log than it began with still removes all owned entries', async () => {
  const { stage, connect, x } = await strandAttempt();
  const [c, ...others] = await stage.cluster('cab');
  await stage.sim.run(c.registry.put('mine', 1, { owned: true }));
  await growTail(stage, connect, c, 1);
  const [, b] = await foundUnheard(stage, connect, x, ...others);
  const y = await addFollower(stage, connect, c);
  connect('cyx');
  await stage.sim.advance(2 * TIMEOUT_MS);
  connect('cyxb');
  await stage.untilPrimary(c, y, x, b);
  expect([c.registry.peek('mine'), stage.unsafe()]).toEqual([undefined, []]);
});

test('one that goes on from a shorter log does so only once', async () => {
  const { stage, connect, x } = await strandAttempt();
  const { sim, probe } = stage;
  const [a, absent, c] = await stage.cluster('abc');
  connect('ac');
  await stage.untilPrimary(a, c);
  await stage.increment(a);
  await growTail(stage, connect, a, 3);
  const [, b] = await foundUnheard(stage, connect, x, a, absent);
  const y = await addFollower(stage, connect, c);

  // b takes the log of c in two foundings that fail. The second has that of x as its parent, which then goes on.
  for (const side of ['cy', 'cyx']) {
    connect(side);
    await sim.advance(2 * TIMEOUT_MS);
    connect(`${side}b`);
    await atStep(stage, { step: 'record', member: 'b', size: side.length + 1 }, () => connect(side));
    await sim.advance(5 * TIMEOUT_MS);
  }
  connect('cyxb');
  await stage.untilPrimary(c, y, x, b);

  // With the view's first batch and the two places in the lock's queue, the log is as long again as when x founded.
  await stage.contend(c, b);
  probe.reconsider('c');
  await sim.advance(TIMEOUT_MS);
  expect([stage.unsafe(), stage.holder]).toEqual([[], 'c']);
});
