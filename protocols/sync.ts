import type { Context } from './context.ts';

/** It is counted off in checks, so that a pause of the whole process does not use it up. */
export const HUNG_DISK_MS = 15_000;
const CHECK_MS = 1000;

export type WhenSynced = (step: () => void) => void;

/** Waits for the journal. A voter whose disk hangs still answers heartbeats and holds up every commit, so it is told. */
export function syncWaiter(context: Context, onHung: () => void): WhenSynced {
  const { journal } = context.host;
  if (!journal) return (step) => step();
  let [waiting, checks] = [0, 0];
  const check = context.timer(() => (++checks < HUNG_DISK_MS / CHECK_MS ? check.set(CHECK_MS) : onHung()));
  return (step) => {
    if (waiting++ === 0) check.set(CHECK_MS);
    journal.whenSynced(() => {
      checks = 0;
      if (--waiting === 0) check.cancel();
      context.turn(step);
    });
  };
}
