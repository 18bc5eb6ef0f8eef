// Long faults of a random run under `quorum: 3` on five hosts, in which new processes make up a founding's number.

import type { Channel } from '../../../src/index.ts';
import { TIMEOUT_MS } from '../deployment.ts';
import type { RandomRun as Run } from '../random-run.ts';
import { atStep, byAge, restart, restartIdle, split, untilActing } from './rival-foundings.ts';

/** These reach each other, and every other host is alone. */
function gather(run: Run, ...members: Channel[]) {
  const alone = run.running.filter((channel) => !members.includes(channel)).map((channel) => [channel]);
  split(run, ...(members.length > 0 ? [members] : []), ...alone);
}

async function gatherUntilActing(run: Run, ...members: Channel[]) {
  gather(run, ...members);
  return untilActing(run, members);
}

/**
 * Two foundings begin just above one token, as clocks are behind it, and members go from one to the other and back.
 * They run no services, since a founding that has handed out tokens ends the other.
 */
export async function twinStamps(run: Run) {
  await wander(run);
  run.sim.heal();
  for (const channel of [...run.slots.values()]) restart(run, channel);
}

async function wander(run: Run) {
  const { sim, workload } = run;
  const restartAlone = async (...members: Channel[]) => {
    gather(run);
    const successors = members.map((channel) => restartIdle(run, channel));
    await sim.advance(3 * TIMEOUT_MS);
    return successors;
  };
  if (!(await gatherUntilActing(run, ...(await restartAlone(...run.running))))) return;
  const [first, b, c, ...rest] = byAge(run);
  const [between, d, e] = await restartAlone(first, ...rest);
  run.goodClocks = false;
  for (const channel of run.running) sim.skew(channel, -1e7);
  if (!(await gatherUntilActing(run, between, b, e))) return;
  const [a] = await restartAlone(between);
  sim.skew(a, -1e7);
  for (const others of [[d], [d, e], [e]]) if (!(await gatherUntilActing(run, a, c, ...others))) return;
  await sim.run(workload.count(a, 'add', TIMEOUT_MS));
  for (const members of [[], [b, e], [b, c, e], [], [d, e], [d, c, e]]) {
    gather(run, ...members);
    await sim.advance(2 * TIMEOUT_MS);
  }
  await sim.run(workload.count(c, 'add', TIMEOUT_MS));
}

/** A member brings its lease from a new founding to the last of the old one, and a process that has just started joins them. */
export async function borrowedLease(run: Run) {
  const { sim } = run;
  const [a, ...leavers] = byAge(run);
  for (const leaver of leavers) run.leave(leaver);
  await sim.until(() => run.running.length === 1);
  split(run, [a], leavers);
  const founders = [];
  for (const leaver of leavers) {
    founders.push(restart(run, leaver));
    if (!run.goodClocks) sim.skew(founders.at(-1), -1e7);
    await sim.advance(TIMEOUT_MS / 2);
  }
  if (!(await untilActing(run, founders))) return;

  // m is removed for a bad link, and so still has its lease.
  const [z, x, w, m] = founders;
  sim.partition([m], [x]);
  run.recorder.send(x, 'direct', 8, m.self);
  const isBallot = () => true;
  if (!(await atStep(run, isBallot, () => split(run, [a], founders)))) return;
  await run.settle(2 * TIMEOUT_MS, () => m.view.members.length === 1);
  split(run, [a, m], [z, x, w]);
  await sim.advance(TIMEOUT_MS / 8);
  split(run, [a, m, restart(run, w)], [z, x]);
  await sim.advance(3 * TIMEOUT_MS);
}
