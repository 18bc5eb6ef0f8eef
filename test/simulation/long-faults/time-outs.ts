// Long faults of a random run under `quorum: 2` on three hosts. Time-outs differ, but no process starts with a shorter
// one than the coordinator's.

import type { Channel } from '../../../src/index.ts';
import { TIMEOUT_MS } from '../deployment.ts';
import type { RandomRun as Run } from '../random-run.ts';
import { byAge, restart, split, untilActing } from './rival-foundings.ts';

const LONG_MS = 4 * TIMEOUT_MS;

function restartLong(run: Run, channel: Channel) {
  const { name } = channel.self;
  run.crash(channel, true);
  run.start(name, { failureTimeoutMs: LONG_MS });
  return run.slots.get(name);
}

/** Other faults start processes with the usual time-out, which is safe only once all have stopped. */
function stopAll(run: Run) {
  for (const channel of run.running) run.crash(channel, true);
  run.sim.heal();
  run.startMissing();
}

/** One member misses a raise of the time-out, and then proposes a founding with a process that has just started. */
export async function missedRaise(run: Run) {
  const [stale, ...rest] = byAge(run);
  split(run, [stale], rest);
  const raised = rest.map((channel) => restartLong(run, channel));
  await run.sim.advance(LONG_MS);
  if (await untilActing(run, raised)) {
    await run.sim.advance(TIMEOUT_MS);
    const [leader, other] = raised[0].view.coordinator.id === raised[0].self.id ? raised : raised.toReversed();
    split(run, [leader], [stale, restartLong(run, other)]);
    await run.sim.advance(2 * LONG_MS);
  }
  stopAll(run);
}

/** A coordinator with a long time-out leaves. The next is cut off with its lease, and the other hosts start anew. */
export async function inheritedLease(run: Run) {
  const [heir, other, last] = byAge(run);
  const long = restartLong(run, last);
  const all = [heir, other, long];
  let acting = await untilActing(run, all);
  // Each rejoins as the youngest.
  for (const senior of [heir, other]) {
    const rest = all.filter((member) => member !== senior);
    split(run, [senior], rest);
    acting &&= await untilActing(run, rest);
    run.sim.heal();
    acting &&= await untilActing(run, all);
  }
  if (acting) {
    await run.sim.advance(TIMEOUT_MS);
    run.leave(long);
    if ((await untilActing(run, [heir, other])) && (await run.settle(TIMEOUT_MS))) {
      split(run, [heir], [other, long]);
      for (const channel of [other, long]) restart(run, channel);
      await run.sim.advance(2 * LONG_MS);
    }
  }
  stopAll(run);
}
