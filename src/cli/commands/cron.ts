import type { Command } from 'commander';
import { actOnCron, CRON_ACTIONS, cronStateOf } from '../../client/cron.ts';
import { changing } from '../../client/override.ts';
import { readAction } from '../../client/words.ts';
import type { CronAnswer, CronReport, CronSummary } from '../../operator/cron.ts';
import type { ResultOf } from '../../operator/requests.ts';
import { askCluster, withClient } from '../asking.ts';
import { EXIT } from '../exit.ts';
import { askingCommand, type Flags } from '../flags.ts';
import { andMore, listed, show, table, warn } from '../output.ts';

/** Adds `coterie cron`. */
export function addCron(program: Command): void {
  askingCommand(program, 'cron [name] [action...]', {
    summary: 'Show a cron job and its last runs, or operate it',
    details: `Without a name, it lists them all. Actions: ${Object.keys(CRON_ACTIONS).join(' | ')}`,
    examples: [
      'coterie cron report --cluster orders',
      'coterie cron report run --cluster orders',
      'coterie cron report abort --cluster orders',
    ],
  })
    .option('--no-wait', 'with run: return once it has been asked for')
    .option('--force', 'with abort: do not wait for the run to end, so the next may overlap it')
    .action(async (name: string | undefined, words: string[], flags: Flags & { wait: boolean; force?: boolean }) => {
      if (name === undefined) return show(flags, await askCluster<ResultOf<'crons'>>(flags, 'crons'), describeAll);
      const action = readAction(CRON_ACTIONS, words);
      const answer = await withClient(flags, async (client) => {
        const job = await client.ask<CronAnswer>('cron', { name });
        return action ? actOnCron(changing(client, warn), job, action, { wait: flags.wait, force: flags.force }) : job;
      });
      if (answer.run && answer.run.outcome !== 'succeeded') process.exitCode = EXIT.failed;
      show(flags, answer, (job) => (action === 'remove' ? [`Removed ${job.name}`] : describe(job)));
    });
}

function describeAll({ crons, total }: ResultOf<'crons'>): string[] {
  return total === 0 ? ['No cron jobs'] : cronTable(crons, total);
}

/** One row for each job. */
export function cronTable(crons: readonly CronSummary[], total: number): string[] {
  const lines = table([
    ['CRON', 'PATTERN', 'STATE', 'RUNS ON', 'LAST SUCCESS', 'NEXT RUN'],
    ...crons.map((job) => [
      job.name,
      job.pattern,
      cronStateOf(job),
      job.primaryProvider,
      job.lastSuccessAt,
      job.nextRun,
    ]),
  ]);
  return [...lines, ...andMore(crons, total)];
}

function describe(job: CronReport): string[] {
  const { name, pattern, timezone, paused, primaryProvider, why, providers, running, nextRun, history } = job;
  const since = running && `, in attempt ${running.attempt} on ${running.member} since ${running.startedAt}`;
  const summary = table([
    ['Name', name],
    ['Pattern', pattern && timezone ? `${pattern} (${timezone})` : pattern],
    ['State', `${cronStateOf(job)}${since ?? ''}`],
    ['Runs on', primaryProvider ?? `none: ${why}`],
    ['Providers', listed(providers)],
    ['Next run', paused ? 'none: it is paused' : nextRun],
  ]);
  const runs = history.map(({ scheduledAt, manual, member, attempt, outcome, durationMs, error }) => [
    manual ? `${scheduledAt} (by hand)` : scheduledAt,
    member,
    attempt,
    outcome,
    durationMs,
    error,
  ]);
  const header = ['SCHEDULED', 'MEMBER', 'ATTEMPT', 'OUTCOME', 'MS', 'ERROR'];
  return runs.length > 0 ? [...summary, '', ...table([header, ...runs])] : summary;
}
