// What is amiss with each kind of service, from its report alone.
import { some } from '../../../protocols/primary/rules.ts';
import type { CronSummary } from '../cron.ts';
import type { ProcessorReport, SingletonReport } from '../inventory.ts';
import type { ShardsReport } from '../shards.ts';
import { about, command, type Finding } from './finding.ts';

const NOUNS = { singleton: 'singleton', election: 'election', cron: 'cron job' };
const MEND_START = 'Mend what the error names. It is started again by itself.';
const UNDRAIN = 'Start another provider, or run `coterie drain MEMBER --undo` for one.';

/** Of a singleton, an election, or the placement of a cron job. One that is changing hands is no news. */
export function singletonFindings(singleton: SingletonReport): Finding[] {
  const { kind, name, state, why, providers, failures, primaryProvider } = singleton;
  const { problem, warning } = about(singleton);
  const title = `The ${NOUNS[kind]} ${name}`;
  const nowhere = `${title} runs nowhere: ${why}`;
  const change = (...words: string[]) =>
    command('singleton', name, ...words, ...(kind === 'singleton' ? [] : ['--kind', kind]));
  switch (state) {
    case 'failing':
      return [problem('failing', nowhere, MEND_START)];
    case 'below-quorum':
      return [problem('below-quorum', nowhere, `Start more providers, or run ${change('quorum', 'N')}.`)];
    case 'drained':
      return [problem('runs-nowhere', nowhere, UNDRAIN)];
    case 'unplaced':
      return providers.length > 0
        ? [problem('runs-nowhere', nowhere, `Start a provider that it takes, or run ${change('position', '0')}.`)]
        : [warning('runs-nowhere', nowhere, `Start a provider. If it is no longer used, run ${change('default')}.`)];
    case 'running': {
      if (!failures[0]) return [];
      const members = some(failures.map(({ member }) => member));
      const message = `${title} runs on ${primaryProvider}, but start() threw on ${members}: ${failures[0].error}`;
      return [warning('failing', message, 'Mend what the error names, so that it can fail over.')];
    }
    default:
      return [];
  }
}

/** Of a cron job's runs. */
export function cronFindings(job: CronSummary): Finding[] {
  const { name, providers, paused, running, retrying, failing, lastFailure } = job;
  const { problem, warning } = about({ kind: 'cron', name });
  const title = `The cron job ${name}`;
  const act = (action: string) => command('cron', name, action);
  if (providers.length === 0) {
    const help = `Start a provider. If it is no longer used, run ${act('remove')}.`;
    return [warning('runs-nowhere', `${title} runs nowhere: no member provides it`, help)];
  }
  const findings: Finding[] = [];
  if (running?.overdue) {
    const message = `${title} has run on ${running.member} since ${running.startedAt}, and its next tick is due`;
    const help = `If it hangs, run ${act('abort')}. If it ignores that, restart its member, or add --force.`;
    findings.push(problem('overdue', message, help));
  }
  if (failing && lastFailure) {
    const { scheduledAt, member, outcome, error = outcome } = lastFailure;
    const what = outcome === 'missed' ? 'was missed' : `failed on ${member}`;
    // An operator who has paused the job knows, and a retry may yet succeed.
    const level = paused || retrying || running?.scheduledAt === scheduledAt ? warning : problem;
    const help = `Mend what the error names. ${act('run')} runs it now, and a success clears this.`;
    findings.push(level('failing', `${title} ${what} in its run of ${scheduledAt}: ${error}`, help));
  }
  if (paused) findings.push(warning('suspended', `${title} is paused`, `To go on, run ${act('resume')}.`));
  return findings;
}

/** Of a set of shards. Shards that are changing hands are no news. */
export function shardsFindings({ name, count, state, why, providers }: ShardsReport): Finding[] {
  const { problem, warning } = about({ kind: 'shards', name });
  const message = `The shards ${name} do not all run: ${why}`;
  const odd = providers.filter((provider) => provider.count !== count).map(({ member }) => member);
  const findings: Finding[] = [];
  if (state === 'failing') findings.push(problem('failing', message, MEND_START));
  if (state === 'drained') findings.push(problem('runs-nowhere', message, UNDRAIN));
  if (odd.length > 0) {
    const message = `The shards ${name} number ${count}. With another count, and so with no shard: ${some(odd)}`;
    findings.push(warning('shard-count', message, 'Give every provider the same count.'));
  }
  return findings;
}

/** Of a message processor, its store and its handlers. */
export function processorFindings(processor: ProcessorReport): Finding[] {
  const { name, active, participants, workers, failed, retrying, hanging, faults, stores, deadLetters } = processor;
  const { problem, warning } = about({ kind: 'processor', name });
  const title = `The processor ${name}`;
  const act = (...words: string[]) => command('processor', name, ...words);
  const others = ({ length }: readonly unknown[]) => (length > 1 ? ` (and ${length - 1} more)` : '');
  const findings: Finding[] = [];

  if (failed[0]) {
    const { id, member, error } = failed[0];
    const message = `${title} has stopped, as the message ${id}${others(failed)} failed on ${member}: ${error}`;
    findings.push(problem('failing', message, `Mend the cause and run ${act('retry')}, or run ${act('discard')}.`));
  } else if (retrying[0]) {
    const { id, member, error } = retrying[0];
    const message = `${title} is retrying the message ${id}${others(retrying)}, which failed on ${member}: ${error}`;
    findings.push(warning('failing', message, 'If it lasts, mend what the error names.'));
  }

  const broken = [...stores.filter(({ connection }) => connection !== 'connected'), ...faults];
  if (broken[0]) {
    const members = some([...new Set(broken.map(({ member }) => member))]);
    const message = `${title} cannot use its store on ${members}: ${broken[0].error ?? 'it is not connected'}`;
    findings.push(problem('store', message, 'Check the broker, and the way to it. Work goes on once it is back.'));
  } else if (active && workers.length === 0) {
    // With no member that has it, only its settings are left, and it may be out of use.
    const level = participants > 0 ? problem : warning;
    const help = 'Start or undrain a member that has its handler, and its role if it has one.';
    findings.push(level('runs-nowhere', `${title} runs nowhere: no member works for it`, help));
  }

  if (hanging[0]) {
    const { id, member, runningMs } = hanging[0];
    const message = `${title} has spent over ${runningMs / 1000} s on the message ${id}${others(hanging)}, on ${member}`;
    findings.push(problem('hanging', message, `To end such attempts, run ${act('timeout-ms', 'N')}.`));
  }
  if (!active && !failed[0]) {
    findings.push(warning('suspended', `${title} is deactivated`, `To go on, run ${act('activate')}.`));
  }
  if (deadLetters) {
    const message = `${title} has ${deadLetters} dead ${deadLetters === 1 ? 'letter' : 'letters'}`;
    findings.push(warning('dead-letters', message, `To send them round again, run ${act('redrive')}.`));
  }
  return findings;
}
