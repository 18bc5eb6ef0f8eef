// What an operator may do to a processor and is told of it, for the command and the console alike.
import { usageError } from '../common/errors.ts';
import type { ProcessorReport } from '../operator/inventory.ts';
import type { ProcessorChange } from '../operator/processors.ts';
import type { ResultOf } from '../operator/requests.ts';
import { readSetting } from '../services/processor/settings.ts';

/** A member's answer to the request `processor`. */
export type ProcessorAnswer = ResultOf<'processor'>;

/** Each action's usage, and what makes its change from the text that the operator typed. Bad text throws. */
export const PROCESSOR_ACTIONS = {
  activate: () => ({ action: 'activate' }),
  deactivate: () => ({ action: 'deactivate' }),
  'tasks N': (text) => ({ action: 'tasks', tasks: readNumber('tasks', text) }),
  'attempts N': (text) => ({ action: 'settings', retry: { maxAttempts: readNumber('maxAttempts', text) } }),
  'retry-delay-ms N': (text) => ({ action: 'settings', retry: { retryDelayMs: readNumber('retryDelayMs', text) } }),
  'timeout-ms N': (text) => ({ action: 'settings', retry: { timeoutMs: readNumber('timeoutMs', text) } }),
  'retry [ID]': (id?: string) => ({ action: 'retry', id }),
  'discard [ID]': (id?: string) => ({ action: 'discard', id }),
  'redrive [ID]': (id?: string) => ({ action: 'redrive', id }),
} satisfies Record<string, (text: string) => ProcessorChange>;

/** Null for "default", which restores what the code says. */
function readNumber(setting: Parameters<typeof readSetting>[0], text: string): number | null {
  const word = text.trim().toLowerCase();
  if (word === 'default') return null;
  if (word !== 'unlimited' && !/^[+-]?\d+$/.test(word))
    throw usageError(`${setting} takes a whole number, not "${text}"`);
  return readSetting(setting, word === 'unlimited' ? Infinity : Number(word), 'INVALID_ARGUMENT') as number;
}

/** The gravest thing that is true of a processor. Only `active` means that all is well. */
export function conditionOf({ active, failed, workers, faults, stores, hanging, retrying }: ProcessorReport) {
  const trouble = stores.find(({ connection }) => connection !== 'connected')?.connection;
  if (failed.length > 0) return 'failed';
  if (!active) return 'deactivated';
  if (faults.length > 0) return 'store fails';
  if (trouble) return `store ${trouble as Exclude<typeof trouble, 'connected'>}` as const;
  if (workers.length === 0) return 'no workers';
  if (hanging.length > 0) return 'hanging';
  return retrying.length > 0 ? 'retrying' : 'active';
}

/** What became of each message that was given fresh attempts, in a sentence. */
export function describeRetried({ active, retried }: ProcessorReport): string[] {
  const words = {
    pending: active ? 'is being tried again' : 'is tried again once the processor is active',
    succeeded: 'succeeded',
    failed: 'failed again',
    'dead-letter': 'failed again, and is now a dead letter',
  };
  return retried.map(({ id, outcome }) => `${id} ${words[outcome]}`);
}

/** Whether a message that this request retried is known to have failed again. */
export function failedAgain({ retriedIds = [], retried }: ProcessorAnswer): boolean {
  return retried.some(({ id, outcome }) => retriedIds.includes(id) && ['failed', 'dead-letter'].includes(outcome));
}
