import type { Command } from 'commander';
import type { ProcessorReport } from '../../operator/inventory.ts';
import type { ProcessorChange } from '../../operator/processors.ts';
import type { ResultOf } from '../../operator/requests.ts';
import { type Actions, readAction } from '../actions.ts';
import { askCluster } from '../asking.ts';
import { askingCommand, type Flags, wholeNumber } from '../flags.ts';
import { listed, show, table } from '../output.ts';

const says = (text: string, word: string) => text.trim().toLowerCase() === word;
const setting = (text: string, what: string, least: number) =>
  says(text, 'default') ? null : wholeNumber(text, what, least);

const ACTIONS: Actions<ProcessorChange> = {
  activate: () => ({ action: 'activate' }),
  deactivate: () => ({ action: 'deactivate' }),
  'tasks N': (text) => ({ action: 'tasks', tasks: setting(text, 'tasks', 1) }),
  'attempts N': (text) => ({
    action: 'settings',
    retry: { maxAttempts: says(text, 'unlimited') ? Infinity : setting(text, 'attempts', 1) },
  }),
  'retry-delay-ms N': (text) => ({ action: 'settings', retry: { retryDelayMs: setting(text, 'retry-delay-ms', 0) } }),
  'retry [ID]': (id) => ({ action: 'retry', id }),
  'discard [ID]': (id) => ({ action: 'discard', id }),
};

export function addProcessor(program: Command): void {
  askingCommand(program, 'processor [name] [action...]', {
    summary: 'Show where the tasks of a message processor run, or control it',
    details: `Without a name, it lists them all. Actions: ${Object.keys(ACTIONS).join(' | ')}. For N, "default" restores what the code says.`,
    examples: ['coterie processor forwarder --cluster orders', 'coterie processor forwarder tasks 4 --cluster orders'],
  }).action(async (name: string | undefined, words: string[], flags: Flags) => {
    if (name === undefined) {
      const all = await askCluster<ResultOf<'processors'>>(flags, 'processors');
      return show(flags, all, ({ processors }) => (processors[0] ? processorTable(processors) : ['No processors']));
    }
    const input = { name: name.trim(), change: readAction(ACTIONS, words) };
    show(flags, await askCluster<ProcessorReport>(flags, 'processor', input), describe);
  });
}

export function processorTable(processors: readonly ProcessorReport[]): string[] {
  return table([
    ['PROCESSOR', 'STATE', 'TASKS', 'WORKERS'],
    ...processors.map((one) => [one.name, stateOf(one), one.tasks, workersOf(one)]),
  ]);
}

function describe(processor: ProcessorReport): string[] {
  const { name, tasks, role, maxAttempts, retryDelayMs, deadLetter, failed, retrying, faults } = processor;
  return table([
    ['Name', name],
    ['State', stateOf(processor)],
    ['Tasks', role === undefined ? tasks : `${tasks}, on the role ${role}`],
    ['Workers', workersOf(processor)],
    ['Attempts', `${maxAttempts}, ${retryDelayMs} ms apart${deadLetter ? ', then a dead letter' : ''}`],
    ...[...failed, ...retrying].map(({ state, id, attempts, member, error }) => [
      'Message',
      `${id} is ${state} after attempt ${attempts}, on ${member}: ${error}`,
    ]),
    ...faults.map(({ member, error }) => ['Store', `fails on ${member}: ${error}`]),
  ]);
}

const stateOf = ({ active, failed }: ProcessorReport) =>
  failed.length > 0 ? 'failed' : active ? 'active' : 'deactivated';
const workersOf = ({ workers }: ProcessorReport) => listed(workers.map(({ name, tasks }) => `${name} (${tasks})`));
