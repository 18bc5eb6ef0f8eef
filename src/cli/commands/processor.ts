import type { Command } from 'commander';
import {
  conditionOf,
  describeRetried,
  failedAgain,
  PROCESSOR_ACTIONS,
  type ProcessorAnswer,
} from '../../client/processor.ts';
import { readAction } from '../../client/words.ts';
import type { ProcessorReport } from '../../operator/inventory.ts';
import type { ProcessorChange } from '../../operator/processors.ts';
import type { ResultOf } from '../../operator/requests.ts';
import { askCluster } from '../asking.ts';
import { EXIT } from '../exit.ts';
import { askingCommand, type Flags } from '../flags.ts';
import { listed, show, table } from '../output.ts';

/** Adds `coterie processor`. */
export function addProcessor(program: Command): void {
  askingCommand(program, 'processor [name] [action...]', {
    summary: 'Show where the tasks of a message processor run, or control it',
    details: `Without a name, it lists them all. Actions: ${Object.keys(PROCESSOR_ACTIONS).join(' | ')}. For N, "default" restores what the code says.`,
    examples: ['coterie processor forwarder --cluster orders', 'coterie processor forwarder tasks 4 --cluster orders'],
  }).action(async (name: string | undefined, words: string[], flags: Flags) => {
    if (name === undefined) {
      const all = await askCluster<ResultOf<'processors'>>(flags, 'processors');
      return show(flags, all, ({ processors }) => (processors[0] ? processorTable(processors) : ['No processors']));
    }
    const input = { name: name.trim(), change: readAction<ProcessorChange>(PROCESSOR_ACTIONS, words) };
    const answer = await askCluster<ProcessorAnswer>(flags, 'processor', input);
    show(flags, answer, describe);
    if (failedAgain(answer)) process.exitCode = EXIT.failed;
  });
}

/** One row for each processor. */
export function processorTable(processors: readonly ProcessorReport[]): string[] {
  return table([
    ['PROCESSOR', 'STATE', 'TASKS', 'WORKERS', 'WAITING'],
    ...processors.map((one) => [one.name, conditionOf(one), one.tasks, workersOf(one), one.depth]),
  ]);
}

function describe(processor: ProcessorAnswer): string[] {
  const { name, tasks, role, maxAttempts, retryDelayMs, timeoutMs, deadLetter } = processor;
  const { failed, retrying, hanging, faults, stores, depth, deadLetters, redriven } = processor;
  const row = (label: string, count: number | undefined) => (count === undefined ? [] : [[label, count]]);
  return table([
    ['Name', name],
    ['State', conditionOf(processor)],
    ['Tasks', role === undefined ? tasks : `${tasks}, on the role ${role}`],
    ['Workers', workersOf(processor)],
    ['Attempts', `${maxAttempts}, ${retryDelayMs} ms apart${deadLetter ? ', then a dead letter' : ''}`],
    ['Time limit', timeoutMs === 'unlimited' ? 'none' : `${timeoutMs} ms`],
    ...row('Waiting', depth),
    ...row('Dead letters', deadLetters),
    ...row('Sent round again', redriven),
    ...stores.map(({ member, connection, error }) => [
      'Store',
      `${connection} on ${member}${error ? `: ${error}` : ''}`,
    ]),
    ...faults.map(({ member, error }) => ['Store', `fails on ${member}: ${error}`]),
    ...hanging.map(({ id, member, attempt, runningMs }) => [
      'Hanging',
      `attempt ${attempt} at ${id} has run on ${member} for over ${runningMs / 1000} s`,
    ]),
    ...[...failed, ...retrying].map(({ state, id, attempts, member, error }) => [
      'Message',
      `${id} is ${state} after attempt ${attempts}, on ${member}: ${error}`,
    ]),
    ...describeRetried(processor).map((sentence) => ['Retry', sentence]),
  ]);
}

const workersOf = ({ workers }: ProcessorReport) => listed(workers.map(({ name, tasks }) => `${name} (${tasks})`));
