// Schedules that gave release 0.1.0 two leaders, or lost a write that it had acknowledged.
import { expect, test } from 'vitest';
import { sleep } from '../../src/common/wait.ts';
import { Lock } from '../../src/index.ts';
import { Stage, TIMEOUT_MS } from '../support/stage.ts';
import { dnsDropsRunningMember, restartBehindCachedDns } from './lasting-schedules.ts';

/**
 * a, with writes that cannot commit, loses b and d, and proposes [a,c]. c reports, and is gone before the attempt
 * arrives, which only a records. b and d discount c, and go on under a ballot that knows nothing of a's.
 */
async function deadAttempt(end: 'leaves' | 'exits', cut: (stage: Stage, members) => unknown) {
  const stage = new Stage(undefined, { delayMs: 1 });
  const { sim, probe } = stage;
  const [a, b, c, d] = await stage.cluster('abcd');
  await stage.contend(a, b, d);
  probe.steps.length = 0;
  let reported = false;
  probe.onStep = ({ step, member, size }) => {
    reported ||= step === 'report' && member === 'c' && size === 2;
  };
  const cutting = cut(stage, [a, b, c, d]);
  const stuck = [stage.increment(a), stage.increment(a)];
  await cutting;
  await sim.until(() => reported);
  sim.block([a], [c]);
  if (end === 'leaves') stage.leaveNow(c);
  else stage.crash(c);

  await stage.untilPrimary(b, d);
  const counts = [await stage.increment(b), await stage.increment(d), await stage.increment(b)];
  const ballotOf = (member, step) => probe.steps.find((one) => one.member === member && one.step === step).ballot;
  const ballots = { dead: ballotOf('a', 'record'), live: ballotOf('b', 'install') };
  sim.heal();
  await stage.untilPrimary(a, b, d);
  counts.push(...(await Promise.all(stuck)));
  await sim.advance(TIMEOUT_MS);

  expect(counts).toEqual([1, 2, 3, 4, 5]);
  expect([stage.broken(), stage.recorder.copiesAgree()]).toEqual([[], true]);
  return ballots;
}

test('two ballots share an id, as a leaver promised one of them', async () => {
  const { dead, live } = await deadAttempt('leaves', ({ sim }, [a, b, , d]) => {
    sim.partition([a], [b, d]);
    for (const member of [b, d]) sim.pause(member, 1.1 * TIMEOUT_MS);
  });
  expect(dead).toBe(live);
});

test('the same, when the member that promised is killed and the others witness its exit', async () => {
  const { dead, live } = await deadAttempt('exits', ({ sim, tap }, [a, b, , d]) => {
    // a gives the two up at once, so that they still have their leases when c exits.
    sim.partition([a], [b, d]);
    for (const { self } of [b, d]) tap.inject('a', self, { type: 'pong', view: a.view.id, shun: true });
  });
  expect(dead).toBeGreaterThanOrEqual(live);
});

test('a dead attempt has a higher id than the live view', async () => {
  const { dead, live } = await deadAttempt('leaves', async ({ sim }, [a, b, , d]) => {
    for (const member of [b, d]) {
      sim.partition([a], [member]);
      sim.pause(member, 1.5 * TIMEOUT_MS);
      await sim.advance(TIMEOUT_MS / 4);
    }
  });
  expect(dead).toBeGreaterThan(live);
});

test.each([1000, 1130, 1260])(
  'a pod that cached DNS lists alone restarts after %i ms, and founds nothing',
  async (ms) => {
    const stage = await restartBehindCachedDns(ms);
    expect([stage.next, stage.unsafe()]).toEqual([2, []]);
  },
);

test('DNS drops a member that runs behind a split: the other does not lead', async () => {
  const stage = await dnsDropsRunningMember();
  expect([stage.holder, stage.b.status().reason, stage.unsafe()]).toEqual(['a', 'minority', []]);
});

test('work that outlasts close() has the margin before another member starts', async () => {
  const stage = new Stage();
  const { sim } = stage;
  const [a, b] = await stage.cluster('ab');
  const leaseEnded = new Promise((resolve) => a.lease.signal.addEventListener('abort', () => resolve(sim.now)));
  new Lock(a, 'report').run(() => sleep(a.clock, 40_000)).catch(() => {});
  await sim.advance(100);
  const nextBegan = new Lock(b, 'report').run(() => sim.now);
  a.close();
  expect((await sim.run(nextBegan)) - (await leaseEnded)).toBeGreaterThanOrEqual(TIMEOUT_MS / 5);
});
