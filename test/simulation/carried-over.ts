// Long faults of a random run with an arbiter, in which a lease of one founding outlives its meaning.

import type { Channel } from '../../src/index.ts';
import { TIMEOUT_MS } from './deployment.ts';
import type { RandomRun as Run } from './random-run.ts';
import {
  atStep,
  byAge,
  displace,
  inViewOf,
  leaveNow,
  reserveArbiter,
  restart,
  split,
  untilActing,
} from './rival-foundings.ts';

/** Of two primary views, the higher id leads a merge. */
async function raiseViewId({ sim, probe }: Run, coordinator: Channel, id: number) {
  for (let left = 20; left > 0 && coordinator.view.id < id; left--) {
    probe.reconsider(coordinator.self.name);
    await sim.advance(TIMEOUT_MS / 10);
  }
}

/** A member of a displaced founding sleeps through half of a merge, and wakes to see its mate exit. */
export async function lateWitness(run: Run) {
  const { sim } = run;
  const members = await displace(run);
  if (!members) return;
  const [m, x, z, w, v] = members;
  await raiseViewId(run, z, m.view.id + 1);
  sim.heal();
  const isMerge = ({ step, size }) => step === 'attempt' && size === members.length;
  if (!(await atStep(run, isMerge, () => split(run, [m], [x, z, w, v])))) return;
  await sim.advance(TIMEOUT_MS / 3);
  split(run, [m], [z], [w, v, x]);
  sim.pause(m, 3 * TIMEOUT_MS);
  sim.pause(z, 3.1 * TIMEOUT_MS);
  await sim.advance(2.9 * TIMEOUT_MS);
  split(run, [m, x], [z], [w, v]);
  run.crash(x, false);
  await sim.advance(0.2 * TIMEOUT_MS);
  split(run, [m, z], [w, v]);
  await sim.advance(5 * TIMEOUT_MS);
}

/** A proposer sleeps after its own report. Its guest records a merge of a newer founding, with two borrowed hosts. */
export async function staleProposer(run: Run) {
  const { sim, probe } = run;
  const [p, q, ...rest] = byAge(run);
  const start = (name: string, timeouts = 1) => {
    run.start(name, { failureTimeoutMs: timeouts * TIMEOUT_MS });
    return run.slots.get(name);
  };
  for (const leaver of rest) run.leave(leaver);
  await sim.until(() => run.running.length === 2);
  await raiseViewId(run, p, p.view.id + 10);
  const g = start('h', 5);
  const isInvitation = ({ step, size }) => step === 'prepare' && size === 3;
  const borrowed = [g];
  if (await atStep(run, isInvitation, () => split(run, [p, q], [g]))) {
    run.crash(q, false);
    const reports = ({ step, member }) => step === 'report' && member === p.self.name;
    await atStep(run, reports, () => sim.pause(p, 20 * TIMEOUT_MS));
    const [z, h, i] = rest.map(({ self }, index) => start(self.name, index === 0 ? 3 : 1));
    const joiners = [start('f'), start('g')];
    borrowed.push(...joiners);
    // The guest makes no view of its own while it hears of a better one.
    split(run, [p], [z, h, i, g], joiners);
    sim.block([g], [z, h, i]);
    reserveArbiter(run, [z, h, i]);
    if ((await untilActing(run, [z, h, i])) && z.view.coordinator.id === z.self.id) {
      const release = probe.hold(h.self.name);
      probe.reconsider(z.self.name);
      split(run, [p], [z, h, i, g, ...joiners]);
      sim.partition([g], joiners);
      await sim.advance(2 * TIMEOUT_MS);
      release();
      const isMerge = ({ step, size }) => step === 'install' && size === 6;
      await atStep(run, isMerge, () => split(run, [p], [z, ...joiners], [h, i, g]));
      sim.block([g], [h, i]);
      await sim.until(() => !sim.isPaused(p));
      split(run, [p, g], [z, ...joiners], [h, i]);
      await sim.advance(TIMEOUT_MS);
      run.crash(p, false);
      split(run, [z, ...joiners], [h, i, g]);
      await sim.advance(12 * TIMEOUT_MS);
    }
  }
  for (const channel of borrowed) run.crash(channel, false);
}

/** The lease is deleted. A member goes over to a founding with a lower stamp, and then meets a stale one of its own. */
export async function forgetter(run: Run) {
  const { sim } = run;
  const [t, s, g, ...rest] = byAge(run);
  for (const leaver of rest) run.leave(leaver);
  await sim.until(() => run.running.length === 3);
  split(run, [t, g], [s], rest);
  reserveArbiter(run, [t, g]);
  if (!(await untilActing(run, [t, g]))) return;
  run.detach(run.workload.count(t, 'add', TIMEOUT_MS));
  await sim.advance(TIMEOUT_MS / 2);
  reserveArbiter(run, rest);
  await sim.advance(TIMEOUT_MS + 1.1 * run.deployment.arbiterLeaseMs);
  run.log('the lease is deleted');
  sim.deleteLeases();
  const a = restart(run, rest[0]);
  if (!run.goodClocks) sim.skew(a, -1e7);
  if (!(await untilActing(run, [a]))) return;
  split(run, [a, g], [t], [s]);
  if (!(await untilActing(run, [a, g]))) return;
  split(run, [a], [t], [s, g]);
  await sim.advance(4 * TIMEOUT_MS);
  split(run, [a], [t, s, g]);
  await sim.advance(2 * TIMEOUT_MS);
}

/** A member learns from a farewell that it is the last of a founding with a higher stamp than its own, and leaves. */
export async function lastOfAnother(run: Run) {
  const { sim } = run;
  const [first, ...rest] = byAge(run);
  for (const channel of run.running) run.crash(channel, false);
  run.start(first.self.name, { failureTimeoutMs: 3 * TIMEOUT_MS });
  const x = run.slots.get(first.self.name);
  if (!run.goodClocks) sim.skew(x, 1e7);
  if (!(await untilActing(run, [x]))) return;
  reserveArbiter(run, rest);
  await sim.advance(3 * TIMEOUT_MS + 1.1 * run.deployment.arbiterLeaseMs);
  run.log('the lease is deleted');
  sim.deleteLeases();
  split(run, [x], rest);
  const founders = rest.slice(1).map((channel) => restart(run, channel));
  if (!(await untilActing(run, founders))) return;
  const [z, w, m] = inViewOf(run, founders[0]);
  const y = restart(run, rest[0]);
  split(run, [z, w], [x, m], [y]);
  const isMerge = ({ step, member, size }) => step === 'install' && member === x.self.name && size === 2;
  if (!(await atStep(run, isMerge, () => sim.partition([x], [m])))) return;
  await sim.advance(1.5 * TIMEOUT_MS);
  reserveArbiter(run, [m, y]);
  split(run, [z, w], [x, m], [y]);
  leaveNow(run, x);
  const proposes = ({ step, member }) => step === 'prepare' && member === m.self.name;
  await atStep(run, proposes, () => leaveNow(run, m));
  await sim.advance(TIMEOUT_MS / 4);
  for (const leaver of [x, m]) run.crash(leaver, false);
  await sim.advance(TIMEOUT_MS);
}
