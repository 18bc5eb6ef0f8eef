// Long faults of a random run, in which members carry what they know of one founding into another.

import type { Channel } from '../../../src/index.ts';
import { TIMEOUT_MS } from '../deployment.ts';
import type { BallotStep } from '../probe.ts';
import type { RandomRun as Run } from '../random-run.ts';
import { expected } from '../recorder.ts';

/** Replaces all cuts. They are between hosts, so they outlast a restart. */
export function split(run: Run, ...sides: Channel[][]) {
  run.log(`split ${sides.map((side) => side.map(({ self }) => self.name).join('')).join(' | ')}`);
  run.sim.heal();
  run.sim.partition(...sides);
}

/** Strikes in the middle of the first step that matches, and resolves to whether one came. */
export async function atStep(run: Run, matches: (step: BallotStep) => boolean, strike: () => void) {
  let struck = false;
  run.probe.onStep = (step) => {
    if (struck || !matches(step)) return;
    struck = true;
    strike();
  };
  await run.sim.until(() => struck, { timeoutMs: 3 * TIMEOUT_MS }).catch(expected('TIMEOUT'));
  run.probe.onStep = () => {};
  return struck;
}

export function restart(run: Run, channel: Channel) {
  if (run.sim.isRunning(channel)) run.crash(channel, true);
  run.start(channel.self.name);
  return run.slots.get(channel.self.name);
}

/** The new process runs no services. */
export function restartIdle(run: Run, channel: Channel) {
  const { bystander } = run;
  run.bystander = channel.self.name;
  const successor = restart(run, channel);
  run.bystander = bystander;
  return successor;
}

/** Its farewell goes out at this very instant, and its host stays away. */
export function leaveNow(run: Run, channel: Channel) {
  run.log(`${channel.self.name} says its farewell`);
  run.losses.lost.add(channel.self.name);
  run.recorder.crashed(channel);
  run.probe.leave(channel.self.name);
}

export const byAge = (run: Run) => inViewOf(run, run.running[0]);

/** Until the faults stop, only these hosts reach the arbiter. */
export function reserveArbiter({ sim, repairs }: Run, members: Channel[]) {
  sim.arbiter.reachedBy = (name) => members.some(({ self }) => self.name === name);
  repairs.push(() => Object.assign(sim.arbiter, { reachedBy: () => true }));
}

/** Resolves to whether these came to act in a view of their own. */
export function untilActing(run: Run, members: Channel[]) {
  const acting = () => members.every(({ lease, view }) => lease && view.members.length === members.length);
  return run.settle(5 * TIMEOUT_MS + 1.5 * run.deployment.arbiterLeaseMs, acting);
}

/** The two oldest of five hosts are left in a primary view, and the rest displace their founding. */
export async function displace(run: Run) {
  const [a, b, ...others] = byAge(run);
  split(run, [a, b, ...others.slice(0, 2)], others.slice(2));
  await run.sim.advance(2 * TIMEOUT_MS);
  split(run, [a, b], others);
  reserveArbiter(run, others);
  await run.sim.advance(2 * TIMEOUT_MS);
  return (await untilActing(run, others)) ? [a, b, ...inViewOf(run, others[0])] : undefined;
}

export const inViewOf = ({ slots }: Run, { view }: Channel) => view.members.map(({ name }) => slots.get(name));

/** Of five hosts, two foundings have views with one id. A member of the later one leaves in a merge of three sides. */
export async function namesakes(run: Run) {
  const { sim, probe } = run;
  const members = await displace(run);
  if (!members) return;
  const [a, b, z, w, x] = members;
  const old = [a, b];
  for (let left = 10; left > 0 && a.view.id !== z.view.id; left--) {
    probe.reconsider((a.view.id < z.view.id ? a : z).self.name);
    await sim.advance(TIMEOUT_MS / 10);
  }
  split(run, old, [z, w], [x]);
  await sim.advance(2 * TIMEOUT_MS);

  // The coordinator is held up while both other sides ask to join, so they come into one ballot.
  const release = probe.hold(w.self.name);
  probe.reconsider(z.self.name);
  split(run, old, [x]);
  await sim.advance(TIMEOUT_MS / 4);
  release();
  const isMerge = ({ step, size }) => step === 'attempt' && size === run.running.length;
  if (!(await atStep(run, isMerge, () => sim.block([z], [b])))) return;
  await sim.advance(2 * (sim.network.delayMs + sim.network.jitterMs) + 5);
  split(run, [...old, x], [z, w]);
  leaveNow(run, x);
  await sim.advance(TIMEOUT_MS / 4);
  run.crash(x, false);
  reserveArbiter(run, members);
  await sim.advance(3 * TIMEOUT_MS);
}

/** Under `quorum: n`, new processes begin a founding beside the last member of the old one, which then goes on again. */
export function revival(run: Run) {
  return run.running.length === 3 ? tellOfAttempt(run) : changeFoundings(run);
}

/** The new founding is never installed. Its proposer leaves as it rejoins the old one. */
async function tellOfAttempt(run: Run) {
  const { sim } = run;
  const [a, x, third] = byAge(run);
  run.leave(third);
  await sim.until(() => !sim.isRunning(third));
  split(run, [a], [x, third]);
  const y = restart(run, third);
  // By the time that it meets x, it has settled.
  sim.partition([x], [y]);
  await sim.advance(1.5 * TIMEOUT_MS);
  split(run, [a], [x, y]);
  const isFounding = ({ step, size, member }) => step === 'attempt' && size === 2 && member === x.self.name;
  await atStep(run, isFounding, () => sim.block([y], [x]));
  const b = restart(run, y);
  split(run, [a, b], [x]);
  await run.settle(3 * TIMEOUT_MS, () => a.lease && b.lease);
  sim.heal();
  const rejoins = ({ step, member, proposer }) => step === 'report' && member === x.self.name && proposer !== member;
  if (!(await atStep(run, rejoins, () => leaveNow(run, x)))) return;
  await sim.advance(TIMEOUT_MS / 4);
  run.crash(x, false);
}

/** A member that has heard of no commit in the new founding joins the old one, and then meets a stale member of its own. */
async function changeFoundings(run: Run) {
  const { sim } = run;
  const [a, ...rest] = byAge(run);
  for (const leaver of rest) run.leave(leaver);
  await sim.until(() => run.running.length === 1);
  if (!run.goodClocks) sim.skew(a, -1e7);
  split(run, [a], rest);
  // With no services, it has no operation in doubt, so its write goes into a view's first batch.
  const t = restartIdle(run, rest[0]);
  await strayFrom(run, a, t, rest);
  if (sim.isRunning(t)) restart(run, t);
}

/** `a` is the last of the old founding, and `t` begins the new one. The hosts of `rest` but for t's are empty. */
async function strayFrom(run: Run, a: Channel, t: Channel, rest: Channel[]) {
  const { sim, workload } = run;
  await sim.advance(TIMEOUT_MS / 4);
  const s = restart(run, rest[1]);
  await sim.advance(TIMEOUT_MS / 4);
  const g = restart(run, rest[2]);
  const isFirstView = ({ step, member }) => step === 'install' && member === s.self.name && t.view.primary;
  if (!(await atStep(run, isFirstView, () => split(run, [a], [s], [t, g, rest[3]])))) return;
  await run.settle(2 * TIMEOUT_MS, () => t.view.members.length === 2);
  if (t.state !== 'connected') return;
  run.detach(workload.count(t, 'add', 3 * TIMEOUT_MS));
  const u = restart(run, rest[3]);
  const isNextView = ({ step, member }) => step === 'install' && member === g.self.name && t.view.primary;
  if (!(await atStep(run, isNextView, () => {}))) return;
  await sim.advance(sim.random.between(0, sim.network.delayMs));
  sim.block([t], [g]);
  await sim.advance(TIMEOUT_MS / 10);

  const elders = [a, restart(run, t), restart(run, u)];
  split(run, elders, [s], [g]);
  await run.settle(3 * TIMEOUT_MS, () => elders.every(({ lease }) => lease));
  await sim.advance(TIMEOUT_MS);
  split(run, [...elders, g], [s]);
  const joins = ({ step, member, size }) => step === 'install' && member === g.self.name && size === 4;
  if (!(await atStep(run, joins, () => split(run, elders, [s, g])))) return;
  for (const lost of elders) run.crash(lost, true);
  sim.heal();
  restart(run, a);
  await sim.advance(3 * TIMEOUT_MS);
  if (s.lease) run.detach(workload.count(s, 'get', TIMEOUT_MS));
}
