import { CoterieError } from '../common/errors.ts';
import { CronControl } from '../services/cron/control.ts';
import { cronNames } from '../services/cron/removal.ts';
import { readTimetable } from '../services/cron/schedule.ts';
import { type CronStatus, peekCron } from '../services/cron/status.ts';
import { type AnyChannel, prefixOf } from '../services/service.ts';
import { describeSingleton, MAX_LISTED, mapPaced, placementOf } from './inventory.ts';

/** What an operator can do to a cron job. */
export type CronChange =
  /** With `wait`, the answer comes once the run is over. */
  | { action: 'run'; wait: boolean }
  /** Of the run that the operator has seen, so that a later one is not hit by mistake. */
  | { action: 'abort'; scheduledAt: string; force: boolean }
  | { action: 'pause' | 'resume' | 'remove' };

/** The input of the request `cron`. */
export interface CronInput {
  name: string;
  change?: CronChange | undefined;
}

/** As it is in JSON, with ISO 8601 text for each date. */
type Plain<T> = T extends Date ? string : T extends object ? { -readonly [K in keyof T]: Plain<T[K]> } : T;
const plain = <T>(value: T): Plain<T> => JSON.parse(JSON.stringify(value));

/** One job as plain JSON, from the member's own copy. It needs no primary view. */
export function describeCron(channel: AnyChannel, name: string) {
  const placed = describeSingleton(channel, 'cron', name, placementOf(channel, 'cron', name));
  const { primaryProvider, primaryProviderId, why, providers } = placed;
  const status = peekCron(channel, name);
  return {
    name,
    primaryProvider,
    primaryProviderId,
    why,
    providers,
    /** Whether the last attempt failed, and was not just ended by an operator or a hand-over. */
    failing: isFailing(status),
    ...plain({ ...status, nextRun: providers.length > 0 ? nextRunOf(channel, status) : undefined }),
  };
}

/** What the request `cron` tells of a job. */
export type CronReport = ReturnType<typeof describeCron>;

/** A job without its history. */
export type CronSummary = Omit<CronReport, 'history'>;

/** The first of all jobs; and `troubled`, each of all that may have a finding. It lets the event loop turn. */
export async function collectCrons(channel: AnyChannel) {
  const names = cronNames(channel);
  const crons: CronSummary[] = [];
  const troubled: CronSummary[] = [];
  await mapPaced(channel, names, (name) => {
    const listed = crons.length < MAX_LISTED;
    const amiss = mayBeAmiss(channel, name);
    if (!listed && !amiss) return;
    const { history, ...job } = describeCron(channel, name);
    if (listed) crons.push(job);
    if (amiss) troubled.push(job);
  });
  return { crons, total: names.length, troubled };
}

/** Much cheaper than to describe the job, which works out its next tick. */
function mayBeAmiss(channel: AnyChannel, name: string): boolean {
  const status = peekCron(channel, name);
  const gone = placementOf(channel, 'cron', name).providers.length === 0;
  return gone || status.paused || status.running?.overdue === true || isFailing(status);
}

function isFailing({ history }: CronStatus): boolean {
  const last = history.at(-1);
  return last !== undefined && !['succeeded', 'aborted', 'interrupted'].includes(last.outcome);
}

/** Makes the change, if there is one. `run` is the record of a run that was waited for. */
export async function operateCron(channel: AnyChannel, { name: given, change }: CronInput, signal: AbortSignal) {
  const control = new CronControl(channel, given);
  const { name } = control;
  await control.status({ signal });
  // A mistyped name must not leave a pause behind.
  if (cronNames(channel, prefixOf('cron', name)).length === 0) {
    throw new CoterieError('NOT_RUNNING', `There is no cron job named ${name}`);
  }
  const run = change && (await apply(control, change, signal));
  return { ...describeCron(channel, name), run: run ? plain(run) : undefined };
}

/** The answer to the request `cron`. */
export type CronAnswer = Awaited<ReturnType<typeof operateCron>>;

async function apply(control: CronControl, change: CronChange, signal: AbortSignal) {
  switch (change.action) {
    case 'run':
      return change.wait ? control.runNow({ signal }) : void (await control.requestRun({ signal }));
    case 'abort':
      if (await control.abort({ scheduledAt: new Date(change.scheduledAt), force: change.force, signal })) return;
      throw new CoterieError('NOT_APPLIED', `The run of ${change.scheduledAt} is over, so nothing was aborted`);
    case 'pause':
    case 'resume':
    case 'remove':
      return void (await control[change.action]({ signal }));
    default:
      throw new CoterieError('INVALID_ARGUMENT', `A cron job has no action ${(change as CronChange).action}`);
  }
}

function nextRunOf({ clock }: AnyChannel, { pattern, timezone, paused }: CronStatus): Date | undefined {
  const tick = paused || !pattern ? Infinity : readTimetable(pattern).in(timezone)(clock.wallMs());
  return tick === Infinity ? undefined : new Date(tick);
}
