// What an operator may do to a cron job, and the words for its state. The command and the console share them.
import { CoterieError } from '../common/errors.ts';
import type { CronAnswer, CronChange, CronReport } from '../operator/cron.ts';
import type { Client } from './client.ts';
import type { Actions } from './words.ts';

const WORDS = ['run', 'pause', 'resume', 'abort', 'remove'] as const;
/** All that an operator can do to a job. */
export type CronAction = (typeof WORDS)[number];
/** The same, for `readAction`. */
export const CRON_ACTIONS: Actions<CronAction> = Object.fromEntries(WORDS.map((action) => [action, () => action]));

type Seen = Omit<CronReport, 'history'>;

/** Why the action makes no sense for the job as it is. Undefined if it does. The member checks again as it acts. */
export function whyNotCron(action: CronAction, job: Seen): string | undefined {
  const { name, providers, running, retrying } = job;
  if (action === 'remove') {
    return providers.length > 0 ? `${name} is still provided by ${providers.join(', ')}` : undefined;
  }
  if (action === 'pause' || action === 'resume') return undefined;
  if (providers.length === 0) return `No member provides ${name}`;
  return action === 'abort' && !running && !retrying ? `${name} has no run under way` : undefined;
}

/** Acts on a job. With `wait`, a run is answered once it is over. Only the run of `scheduledAt` is aborted. */
export async function actOnCron(
  client: Pick<Client, 'ask'>,
  job: Seen,
  action: CronAction,
  { wait = false, force = false, scheduledAt = (job.running ?? job.retrying)?.scheduledAt ?? '' } = {},
): Promise<CronAnswer> {
  const why = whyNotCron(action, job);
  if (why) throw new CoterieError('NOT_APPLIED', `${why}, so nothing was done`);
  const change: CronChange =
    action === 'run' ? { action, wait } : action === 'abort' ? { action, scheduledAt, force } : { action };
  return client.ask<CronAnswer>('cron', { name: job.name, change });
}

/** One word for the job's state, the most pressing first. */
export function cronStateOf({ providers, running, retrying, paused, failing }: Seen) {
  if (providers.length === 0) return 'gone';
  if (running) return running.overdue ? 'overdue' : 'running';
  if (retrying) return 'retrying';
  if (paused) return 'paused';
  return failing ? 'failing' : 'idle';
}
