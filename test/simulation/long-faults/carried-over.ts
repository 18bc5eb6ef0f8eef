// Long faults of a random run with an arbiter, in which a lease of one founding outlives its meaning.

import type { Channel } from '../../../src/index.ts';
import { TIMEOUT_MS } from '../deployment.ts';
import type { RandomRun as Run } from '../random-run.ts';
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

/** The lease of the running founding lapses and is deleted. Only these hosts reach the arbiter from then on. */
async function deleteLease(run: Run, heirs: Channel[]) {
  reserveArbiter(run, heirs);
  await run.sim.advance(TIMEOUT_MS + 1.1 * run.deployment.arbiterLeaseMs);
  run.log('the lease is deleted');
  run.sim.deleteLeases();
}

/** The three oldest of five hosts are left in a primary view. The rest displace it, with a lower stamp if clocks are bad. */
async function undercut(run: Run) {
  const [z, w, v, ...rest] = byAge(run);
  for (const leaver of rest) run.leave(leaver);
  await run.sim.until(() => run.running.length === 3);
  split(run, [z, w, v], rest);
  await deleteLease(run, rest);
  const founders = rest.map((channel) => restart(run, channel));
  if (!run.goodClocks) for (const founder of founders) run.sim.skew(founder, -1e7);
  return (await untilActing(run, founders)) ? [...inViewOf(run, founders[0]), z, w, v] : undefined;
}

/** A member sleeps through half of a merge with another founding, and wakes to see its mate exit. */
export async function lateWitness(run: Run) {
  const { sim } = run;
  const opening = sim.random.pick([displace, undercut]);
  const members = await opening(run);
  if (!members) return;
  const [m, x, z, w, v] = members;
  await raiseViewId(run, z, m.view.id + 1);
  sim.heal();
  const isMerge = ({ step, size }) => step === 'attempt' && size === members.length;
  if (!(await atStep(run, isMerge, () => split(run, [m], [x, z, w, v])))) return;
  // A member that reached the arbiter would find the merged founding displaced, and end its fork.
  if (opening === undercut) reserveArbiter(run, []);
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
  sim.heal();
  await sim.advance(2 * TIMEOUT_MS);
}

/** A joiner on a borrowed host records a view. It installs that only after a leaver has told it of the next. */
export async function lateInstaller(run: Run) {
  const { sim } = run;
  const [p, ...rest] = byAge(run);
  for (const channel of rest) run.leave(channel);
  await sim.until(() => run.running.length === 1);
  const members = [p];
  for (const { self } of rest) {
    run.start(self.name, { failureTimeoutMs: (members.length === 1 ? 5 : 1) * TIMEOUT_MS });
    members.push(run.slots.get(self.name));
    if (!(await untilActing(run, members))) return;
  }
  const [, c, l, y, w] = members;
  run.start('f', { failureTimeoutMs: 7 * TIMEOUT_MS });
  const m = run.slots.get('f');
  const installs =
    ({ self }) =>
    ({ step, member, size }) =>
      step === 'install' && member === self.name && size === 6;
  if ((await atStep(run, installs(p), () => split(run, members, [m]))) && (await atStep(run, installs(c), () => {}))) {
    split(run, [p], [c, l, y, w], [m]);
    sim.pause(p, 11 * TIMEOUT_MS);
    await run.settle(6 * TIMEOUT_MS, () => c.view.members.length === 4);
    await sim.advance(TIMEOUT_MS / 10);
    // The joiner makes no view of its own while it hears of a better one.
    split(run, [p], [c, l], [y, w, m]);
    sim.block([m], [y, w]);
    await sim.advance(4.4 * TIMEOUT_MS);
    split(run, [p], [c], [l, m], [y, w]);
    const invites = ({ step, member, size }) => step === 'report' && member === l.self.name && size === 2;
    if (await atStep(run, invites, () => leaveNow(run, l))) {
      await sim.advance(sim.network.delayMs + sim.network.jitterMs + 5);
      split(run, [c], [l], [p, m, y, w]);
      await sim.advance(TIMEOUT_MS / 4);
      run.crash(l, true);
      await sim.advance(5 * TIMEOUT_MS);
    }
  }
  run.crash(m, false);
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
  if (sim.random.chance(0.5)) {
    // On its way down, it first goes up to a third founding.
    reserveArbiter(run, rest);
    const b = restart(run, rest[1]);
    if (!(await untilActing(run, [b]))) return;
    split(run, [b, g], [t], [s], rest.slice(0, 1));
    if (!(await untilActing(run, [b, g]))) return;
  }
  await deleteLease(run, rest.slice(0, 1));
  const a = restart(run, rest[0]);
  if (!run.goodClocks) sim.skew(a, -1e7);
  if (!(await untilActing(run, [a]))) return;
  split(run, [a, g], [t], [s], rest.slice(1));
  if (!(await untilActing(run, [a, g]))) return;
  split(run, [a], [t], [s, g], rest.slice(1));
  await sim.advance(4 * TIMEOUT_MS);
  split(run, [a], [t, s, g], rest.slice(1));
  await sim.advance(2 * TIMEOUT_MS);
}

/** Two members record a view and miss its install. One that installed it forgets it, and meets them in a founding that fails. */
export async function falseWitness(run: Run) {
  const { sim } = run;
  const [t, s, u, ...rest] = byAge(run);
  for (const leaver of rest) run.leave(leaver);
  await sim.until(() => run.running.length === 3);
  reserveArbiter(run, [t]);
  split(run, [t, s, u], rest);
  const [g, j] = rest.map((channel) => restart(run, channel));
  await sim.advance(2 * TIMEOUT_MS);
  sim.heal();
  const installs = ({ step, size }) => step === 'install' && size === 5;
  if (!(await atStep(run, installs, () => split(run, [t, g, j], [s, u])))) return;
  if (!(await untilActing(run, [t, g, j]))) return;
  run.detach(run.workload.count(t, 'add', TIMEOUT_MS));
  await sim.advance(TIMEOUT_MS / 2);
  split(run, [t], [g], [j], [s, u]);
  await deleteLease(run, []);
  const a = restart(run, j);
  if (!run.goodClocks) sim.skew(a, -1e7);
  reserveArbiter(run, [a]);
  if (!(await untilActing(run, [a]))) return;
  split(run, [t], [a, g], [s, u]);
  if (!(await untilActing(run, [a, g]))) return;
  split(run, [t], [a], [s, u, g]);
  reserveArbiter(run, []);
  await sim.advance(5 * TIMEOUT_MS + 1.5 * run.deployment.arbiterLeaseMs);
  reserveArbiter(run, [s]);
  const records = ({ step, member }) => step === 'record' && member === s.self.name;
  for (let left = 8; left > 0; left--) if (await atStep(run, records, () => split(run, [t], [a], [g], [s, u]))) break;
  reserveArbiter(run, []);
  await sim.advance(4 * TIMEOUT_MS);
  split(run, [a], [g], [t, s, u]);
  await sim.advance(4 * TIMEOUT_MS);
}

/** A farewell says that a member is the last of a founding with a higher stamp than its own. It leaves too. */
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
  await sim.advance(sim.network.delayMs + sim.network.jitterMs);
  leaveNow(run, m);
  await sim.advance(TIMEOUT_MS / 4);
  for (const leaver of [x, m]) run.crash(leaver, false);
  await sim.advance(TIMEOUT_MS);
}
