// A long fault of a random run, in which a ballot goes on after some of its members have answered a later one.

import { TIMEOUT_MS } from '../deployment.ts';
import type { RandomRun as Run } from '../random-run.ts';
import { atStep, byAge, leaveNow, split } from './rival-foundings.ts';

/** The two oldest of five hosts sleep amid a ballot. One of them reports only after a leaver has told it of the next. */
export async function outrun(run: Run) {
  const { sim, probe } = run;
  const [p, x, ...rest] = byAge(run);
  const [k, l, m] = rest;
  await sim.advance(TIMEOUT_MS / 20);
  split(run, [p, ...rest], [x]);
  probe.reconsider(p.self.name);
  await sim.advance(2 * (sim.network.delayMs + sim.network.jitterMs) + 5);
  split(run, [p], [x, ...rest]);
  sim.partition([x], [k, m]);
  for (const sleeper of [p, x]) sim.pause(sleeper, 2 * TIMEOUT_MS);
  const installs = ({ step, member }) => step === 'install' && member === k.self.name;
  if (!(await atStep(run, installs, () => leaveNow(run, l)))) return;
  await sim.advance(TIMEOUT_MS / 4);
  run.crash(l, true);
  await sim.until(() => !sim.isPaused(x));
  await sim.advance(5);
  split(run, [p, x], rest);
  await sim.advance(4 * TIMEOUT_MS);
}
