// Long faults of a random run under `quorum: 2` on three hosts. More than three processes run, but none settles cut off.

import { HOSTS, TIMEOUT_MS } from '../deployment.ts';
import type { RandomRun as Run } from '../random-run.ts';
import { byAge, split, untilActing } from './rival-foundings.ts';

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
