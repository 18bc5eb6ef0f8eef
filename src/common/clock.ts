import { uptime } from 'node:os';
import { performance } from 'node:perf_hooks';
import timers from 'node:timers';
import type { Clock } from '../../protocols/host.ts';

// Taken now, and not from the globals, so that a user's fake timers stop no real channel.
const { setTimeout, clearTimeout, setImmediate } = timers;
/** Milliseconds on this thread, which stand still while the machine is suspended. */
export const threadNow = performance.now.bind(performance);
const { nextTick } = process;
const wallNow = Date.now;

const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** `os.uptime()` ticks in hundredths of a second on Linux, and may tick in whole ones elsewhere. */
const NOISE_MS = process.platform === 'linux' ? 30 : 1100;

/** What another thread needs to tell the same time as this one. */
export interface ClockReading {
  readonly monotonicMs: number;
  readonly suspended: SharedArrayBuffer;
}

/** The milliseconds for which the machine was suspended. Threads share them, or each would measure them differently. */
let suspended = new BigInt64Array(new SharedArrayBuffer(8));
let originMs = 0;
const uptimeLead = () => uptime() * 1000 - threadNow();
let leadAtStart = uptimeLead();
let wallLead = wallNow() - threadNow();

/**
 * `performance.now()` stands still while the machine is suspended, which would stretch a lease. The uptime does
 * not, but is slow to read, so it is asked only when the wall clock has jumped.
 */
function now(): number {
  const monotonic = threadNow();
  const lead = wallNow() - monotonic;
  if (Math.abs(lead - wallLead) > NOISE_MS) {
    wallLead = lead;
    const [known, measured] = [Atomics.load(suspended, 0), Math.round(uptimeLead() - leadAtStart)];
    if (measured > Number(known) + NOISE_MS) Atomics.compareExchange(suspended, 0, known, BigInt(measured));
  }
  return originMs + monotonic + Number(Atomics.load(suspended, 0));
}

/** For `followClock` on a thread that this one has started. */
export function readClock(): ClockReading {
  now();
  return { monotonicMs: originMs + threadNow(), suspended: suspended.buffer };
}

/**
 * Sets a new thread's clock by its parent's. On Node they are the same already. Bun and Deno start each thread's at 0,
 * and there it stays behind by the time that the reading took to arrive, which can only shorten a lease.
 */
export function followClock(parent: ClockReading): void {
  originMs = Math.max(0, parent.monotonicMs - threadNow());
  suspended = new BigInt64Array(parent.suspended);
  leadAtStart = uptimeLead() - Number(Atomics.load(suspended, 0));
}

/** Runs `job` once the event loop has had a turn; or if `prompt`, as soon as the running code has finished. */
export function defer(job: () => void, prompt = false): void {
  if (prompt) nextTick(job);
  else setImmediate(job);
}

export const systemClock: Clock = {
  now,
  wallMs: () => Date.now(),
  after(delayMs, callback) {
    let timer: NodeJS.Timeout;
    const wait = (leftMs: number) => {
      if (leftMs <= LONGEST_TIMER_MS) timer = setTimeout(callback, Math.max(1, Math.ceil(leftMs)));
      else timer = setTimeout(wait, LONGEST_TIMER_MS, leftMs - LONGEST_TIMER_MS);
    };
    wait(delayMs);
    return () => clearTimeout(timer);
  },
};
