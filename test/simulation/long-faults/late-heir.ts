// A long fault of a random run under `quorum: 'seeds'`. The seeds omit a running process, which ends before it settles.

import { TIMEOUT_MS } from '../deployment.ts';
import type { RandomRun as Run } from '../random-run.ts';
import { atStep, byAge, restart, split, untilActing } from './rival-foundings.ts';

/** The last member lets a process in and leaves. That one sleeps before it installs the view, while another founds. */
export async function lateHeir(run: Run) {
  const { sim, dns, probe } = run;
  const [last, ...others] = byAge(run);
  for (const other of others) run.leave(other);
  await sim.until(() => run.running.length === 1);
  if (await untilActing(run, [last])) {
    split(run, [last, others[0]], [others[1]]);
    const founder = restart(run, others[1]);
    await sim.advance(0.8 * TIMEOUT_MS);
    const heir = restart(run, others[0]);
    const endsAt = sim.now + 0.95 * TIMEOUT_MS;
    const installs = ({ step, member, size }) => step === 'install' && member === last.self.name && size === 2;
    const struck = await atStep(run, installs, () => sim.pause(heir, TIMEOUT_MS / 2));
    if (struck && endsAt - sim.now > TIMEOUT_MS / 2) {
      run.recorder.crashed(last);
      probe.leave(last.self.name);
      await sim.advance(TIMEOUT_MS / 20);
      run.crash(last, false);
      dns.mend();
      dns.distort = () => [founder.self.name];
      await sim.advance(endsAt - sim.now);
      run.crash(heir, false);
      dns.mend();
    }
  }
  sim.heal();
  run.startMissing();
}
