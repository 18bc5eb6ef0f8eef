// What the wrapper and its guard say to each other.

/** These ask a program to end, and go to all its processes. */
export const STOP_SIGNALS: readonly NodeJS.Signals[] = ['SIGINT', 'SIGTERM', 'SIGQUIT'];
/** These go to the program alone, as they would end children that do not expect them. */
export const OTHER_SIGNALS: readonly NodeJS.Signals[] = ['SIGHUP', 'SIGUSR1', 'SIGUSR2', 'SIGWINCH'];

export interface Program {
  readonly file: string;
  readonly args: readonly string[];
  readonly env: NodeJS.ProcessEnv;
  /** The time from a request to stop until SIGKILL. */
  readonly graceMs: number;
}

export type Order =
  | { type: 'start'; program: Program; mark: string; noticeMs: number; deadline: number }
  | { type: 'deadline'; deadline: number }
  | { type: 'stop' | 'signal'; signal: NodeJS.Signals };

/** `code` is as a shell would give it. */
export type Outcome =
  /** By itself, or as it was asked to. */
  | { type: 'exited'; code: number }
  | { type: 'unstartable'; code: number; why: string }
  /** It was stopped, or never started, because it could not be vouched for. */
  | { type: 'cut-short'; code: number; why: string };

export type Report = { type: 'ready' } | { type: 'started'; pid: number } | { type: 'ended'; outcome: Outcome };

export const KILLED = 137;
export const EXPIRED = 'the right to run it ran out';

/** All processes of a host share this clock, so a deadline on it is not stretched by a message that comes late. */
export function hostNow(): number {
  return Number(process.hrtime.bigint() / 1000n) / 1000;
}
