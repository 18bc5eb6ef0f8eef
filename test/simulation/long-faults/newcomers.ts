// Long faults of a random run under `quorum: 2` on three hosts. More than three processes run, but none settles cut off.

import { HOSTS, TIMEOUT_MS } from '../deployment.ts';
import type { RandomRun as Run } from '../random-run.ts';
import { expected } from '../recorder.ts';
import { byAge, restart, split, untilActing } from './rival-foundings.ts';

/** Enough processes for a founding start as the coordinator falls silent. They leave again before the next fault. */
export async function newcomers(run: Run) {
  const { sim } = run;
  const [coordinator] = byAge(run);
  const names = run.spareHosts;
  run.crash(coordinator, true);
  for (const name of names) run.start(name);
  await sim.advance(3 * TIMEOUT_MS);
  const extras = names.map((name) => run.slots.get(name));
  for (const extra of extras) run.leave(extra);
  await sim.until(() => !extras.some((extra) => sim.isRunning(extra)));
  run.startMissing();
}

/** A fourth member joins, and the view splits in half. On the losing side, two processes start, and end before they settle. */
export async function standIns(run: Run) {
  const { sim } = run;
  const [first, second, third] = byAge(run);
  const [spare] = run.spareHosts;
  run.start(spare);
  const fourth = run.slots.get(spare);
  if (await untilActing(run, [first, second, third, fourth])) {
    split(run, [first, second], [third, fourth]);
    await sim.advance(sim.random.between(1, 3) * TIMEOUT_MS);
    const names = HOSTS.slice(-2);
    for (const name of names) run.start(name);
    const young = names.map((name) => run.slots.get(name));
    split(run, [first, second], [third, fourth, ...young]);
    await sim.advance(0.9 * TIMEOUT_MS);
    for (const channel of young) run.crash(channel, false);
    sim.heal();
  }
  run.leave(fourth);
  await sim.until(() => !sim.isRunning(fourth));
}

/** A new host takes the place of one that is cut off, which leaves as the two merge with the rest. The coordinator is lost then. */
export async function toldNewcomer(run: Run) {
  const { sim, probe } = run;
  const { names } = run.deployment;
  const [first, second, leaver] = byAge(run);
  const [spare] = run.spareHosts;
  const soon = (condition) => sim.until(condition, { timeoutMs: 0.4 * TIMEOUT_MS }).catch(expected('TIMEOUT'));
  split(run, [first, second], [leaver]);
  await sim.advance(3 * TIMEOUT_MS);
  names.splice(names.indexOf(leaver.self.name), 1, spare);
  run.start(spare);
  split(run, [first, second], [leaver, run.slots.get(spare)]);
  await soon(() => leaver.view.members.length === 2);

  sim.heal();
  probe.onStep = ({ step, member, size }) => {
    if (step !== 'record' || member !== spare || size !== 4 || !sim.isRunning(first)) return;
    run.losses.lost.add(first.self.name);
    run.crash(first, true);
  };
  await soon(() => !sim.isRunning(first));
  probe.onStep = () => {};
  run.recorder.crashed(leaver);
  probe.leave(leaver.self.name);
  await sim.advance(TIMEOUT_MS / 20);
  run.crash(leaver, false);
}

/** A founding comes and goes beside the last member of the old one. What is left of it then meets a fourth process. */
export async function leftOver(run: Run) {
  const { sim } = run;
  // With wrong clocks, the one in between may pass for the later founding.
  if (!run.goodClocks) return;
  const [last, ...others] = byAge(run);
  const [spare] = run.spareHosts;
  const dismiss = async (...leavers) => {
    for (const leaver of leavers) run.leave(leaver);
    await sim.until(() => !leavers.some((leaver) => sim.isRunning(leaver)));
  };
  await dismiss(...others);
  split(run, [last], others);
  const [stray, cofounder] = others.map((other) => restart(run, other));
  await run.settle(3 * TIMEOUT_MS, () => stray.lease && cofounder.lease);
  await dismiss(cofounder);
  split(run, [last, cofounder], [stray]);
  const partner = restart(run, cofounder);
  await run.settle(3 * TIMEOUT_MS, () => last.lease && partner.lease);
  if (last.lease && partner.lease) {
    run.start(spare);
    const fourth = run.slots.get(spare);
    split(run, [last, partner, fourth], [stray]);
    if (await untilActing(run, [last, partner, fourth])) {
      split(run, [last, partner], [stray, fourth]);
      await sim.advance(4 * TIMEOUT_MS);
    }
    sim.heal();
    await dismiss(fourth);
  }
  sim.heal();
}
