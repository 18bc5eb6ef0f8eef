import { uptime } from 'node:os';
import type { Clock } from '../../protocols/host.ts';

const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** `os.uptime()` ticks in hundredths of a second on Linux, and may tick in whole ones elsewhere. */
const NOISE_MS = process.platform === 'linux' ? 30 : 1100;

const uptimeLead = () => uptime() * 1000 - performance.now();
const leadAtStart = uptimeLead();
let suspendedMs = 0;
let wallLead = Date.now() - performance.now();

/**
 * `performance.now()` stands still while the machine is suspended, which would stretch a lease. The uptime does
 * not, but is slow to read, so it is asked only when the wall clock has jumped.
 */
function now(): number {
  const monotonic = performance.now();
  const lead = Date.now() - monotonic;
  if (Math.abs(lead - wallLead) > NOISE_MS) {
    wallLead = lead;
    const measured = uptimeLead() - leadAtStart;
    if (measured > suspendedMs + NOISE_MS) suspendedMs = measured;
  }
  return monotonic + suspendedMs;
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
