import type { Clock } from './host.ts';

/** The wall clock in microseconds keeps tokens rising when all state is lost. An absurd clock would use them up. */
export function wallToken(clock: Clock): number {
  const microseconds = Math.floor(clock.wallMs() * 1000);
  return microseconds > 2 ** 52 ? 0 : microseconds;
}
