// Failover code runs once in a process's life, and most of that one run would go into compiling it. So the cluster
// thread runs it beforehand, on a cluster in memory.

import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { Cast, type Model } from './cast.ts';

/** A process that ends sooner is spared the cost. */
const FIRST_AFTER_MS = 2000;
/** V8 drops the bytecode of a function that has not run for five full collections. An idle thread makes none. */
const AGAIN_AFTER_COLLECTIONS = 4;
const AGAIN_AFTER_MS = 60_000;
/** More gain nothing, and each costs memory. */
const FAILOVERS = 4;
const MEMBERS = 4;

/** The thread is idle if it has worked for less than this share of a look. */
const IDLE_SHARE = 0.25;
const LOOK_MS = 10;
const LOOK_AGAIN_MS = 500;

const finalizers = new FinalizationRegistry<() => void>((onCollected) => onCollected());

/** Rehearses whenever the code may be cold, for as long as the thread lives. It never rejects. */
export async function keepRehearsing(model: Model): Promise<never> {
  await sleep(FIRST_AFTER_MS, undefined, { ref: false });
  for (;;) {
    // One that is cut short, say by a pause of the process, costs only speed.
    await rehearse(model).catch(() => {});
    await Promise.all([collections(AGAIN_AFTER_COLLECTIONS), sleep(AGAIN_AFTER_MS, undefined, { ref: false })]);
  }
}

async function collections(count: number): Promise<void> {
  for (let seen = 0; seen < count; seen++) await new Promise<void>((resolve) => finalizers.register({}, resolve));
}

/** Runs a few joins and failovers, by crash and by leave in turn. Each step waits until the thread is idle. */
export async function rehearse(model: Model): Promise<void> {
  const cast = new Cast(model);
  try {
    for (let size = 1; size < MEMBERS; size++) await untilIdle().then(() => cast.join());
    for (let done = 0; done < FAILOVERS; done++) {
      await untilIdle().then(() => cast.join());
      await untilIdle().then(() => cast.failOver(done % 2 === 0 ? 'crash' : 'leave'));
    }
  } finally {
    cast.close();
  }
}

async function untilIdle(): Promise<void> {
  for (;;) {
    const before = performance.eventLoopUtilization();
    await sleep(LOOK_MS);
    if (performance.eventLoopUtilization(before).utilization < IDLE_SHARE) return;
    await sleep(LOOK_AGAIN_MS);
  }
}
