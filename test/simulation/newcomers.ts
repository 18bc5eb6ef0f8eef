// A long fault of a random run under `quorum: 2` on three hosts. More than three processes run, but none is cut off.

import { TIMEOUT_MS } from './deployment.ts';
import type { RandomRun as Run } from './random-run.ts';
import { byAge } from './rival-foundings.ts';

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
