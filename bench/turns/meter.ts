import { openSync, readSync } from 'node:fs';
import { PerformanceObserver } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';

/** The longest of each, in milliseconds. */
export interface Turns {
  /** Between two 1 ms timers. */
  gap: number;
  /** One garbage collection. */
  collection: number;
  /** What code ran for in one gap: without collections, and no more than the time for which the thread had a core. */
  work: number;
  /** How long the whole step took. */
  took: number;
}

const SHORT_MS = 5;
const schedstat = openSync('/proc/thread-self/schedstat', 'r');
const buffer = Buffer.alloc(64);
const threadCpuMs = () =>
  Number.parseInt(buffer.toString('latin1', 0, readSync(schedstat, buffer, 0, 64, 0)), 10) / 1e6;

/** Starts to watch the event loop. The function that it returns ends that. */
export function watchTurns(): () => Promise<Turns> {
  const collections: { startTime: number; duration: number }[] = [];
  const gaps: { from: number; to: number; cpuMs: number }[] = [];
  const observer = new PerformanceObserver((list) => collections.push(...list.getEntries()));
  observer.observe({ entryTypes: ['gc'] });
  const startedAt = performance.now();
  let [from, cpuBefore] = [startedAt, threadCpuMs()];
  const timer = setInterval(() => {
    const [to, cpu] = [performance.now(), threadCpuMs()];
    if (to - from > SHORT_MS) gaps.push({ from, to, cpuMs: cpu - cpuBefore });
    [from, cpuBefore] = [to, cpu];
  }, 1);

  const workIn = ({ from, to, cpuMs }: (typeof gaps)[number]) => {
    const within = collections.filter(({ startTime }) => startTime >= from && startTime < to);
    return Math.min(
      cpuMs,
      within.reduce((left, { duration }) => left - duration, to - from),
    );
  };
  const longest = (times: number[]) => Math.round(Math.max(0, ...times));
  return async () => {
    const took = Math.round(performance.now() - startedAt);
    // The last gap has yet to end, and its collections to be reported.
    for (let left = 3; left > 0; left--) await sleep(1);
    clearInterval(timer);
    observer.disconnect();
    const gap = longest(gaps.map(({ from, to }) => to - from));
    return {
      gap,
      collection: longest(collections.map(({ duration }) => duration)),
      work: longest(gaps.map(workIn)),
      took,
    };
  };
}
