// Faults of many steps, each built around a way in which a guarantee could break. Single faults almost never line up so.
import { longLease, rivals, turncoat } from '../faults.ts';
import type { RandomRun as Run } from '../random-run.ts';
import { falseWitness, forgetter, lastOfAnother, lateInstaller, lateWitness, staleProposer } from './carried-over.ts';
import { lateHeir } from './late-heir.ts';
import { leftOver, newcomers, standIns, toldNewcomer } from './newcomers.ts';
import { outrun } from './outrun.ts';
import { namesakes, revival } from './rival-foundings.ts';
import { borrowedLease, twinStamps } from './successors.ts';
import { inheritedLease, missedRaise } from './time-outs.ts';

type Fault = (run: Run) => Promise<void>;

function withArbiter(run: Run): Fault | undefined {
  const { random } = run.sim;
  if (run.deployment.setting !== 'kubernetes' || !run.settled() || !random.chance(0.4)) return undefined;
  const ofFive = [namesakes, lateWitness, staleProposer, forgetter, lastOfAnother, lateInstaller, falseWitness];
  return random.pick([rivals, longLease, ...(run.running.length === 5 ? ofFive : [rivals])]);
}

function withCount(run: Run): Fault | undefined {
  const { random } = run.sim;
  const { names, setting } = run.deployment;
  const odd = names.length % 2 === 1 && run.running.length === names.length;
  if (setting !== 'count' || !odd || !run.settled() || !random.chance(0.25)) return undefined;
  const ofThree = [missedRaise, inheritedLease, newcomers, standIns, toldNewcomer, leftOver];
  return random.pick([revival, ...(names.length === 5 ? [twinStamps, borrowedLease] : ofThree)]);
}

function withSeeds(run: Run): Fault | undefined {
  const { names, setting } = run.deployment;
  const whole = names.length > 2 && run.running.length === names.length;
  return setting === 'seeds' && whole && run.settled() && run.sim.random.chance(0.1) ? lateHeir : undefined;
}

function withAnySetting(run: Run): Fault | undefined {
  const { random } = run.sim;
  if (run.deployment.names.length <= 2 || !run.settled() || !random.chance(run.bystander ? 0.6 : 0.2)) return undefined;
  return run.running.length === 5 && random.chance(0.5) ? outrun : turncoat;
}

/** Resolves to whether it dealt any. */
export async function dealLongFaults(run: Run): Promise<boolean> {
  let dealt = false;
  for (const choose of [withArbiter, withCount, withSeeds, withAnySetting]) {
    const fault = choose(run);
    if (!fault) continue;
    await fault(run);
    dealt = true;
  }
  return dealt;
}
