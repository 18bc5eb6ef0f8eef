import { CoterieError, hasCode } from '../common/errors.ts';
import type { WaitOptions } from '../common/wait.ts';
import {
  activateProcessor,
  deactivateProcessor,
  discardFailed,
  type RetrySettings,
  retryFailed,
  setProcessorRetry,
  setProcessorTasks,
} from '../services/processor/control.ts';
import { redriveDeadLetters } from '../services/processor/redrive.ts';
import { type AnyChannel, prefixOf } from '../services/service.ts';
import { describeProcessor, processorsOf } from './inventory.ts';

/** How long a retry waits for its outcome. The default attempts take 3 s. */
const OUTCOME_MS = 5000;

/** What an operator may do to a processor. */
export type ProcessorChange =
  | { action: 'activate' | 'deactivate' }
  | { action: 'tasks'; tasks: number | null }
  | { action: 'settings'; retry: RetrySettings }
  | { action: 'retry' | 'discard' | 'redrive'; id: string | undefined };

/** Without a change, it only asks. */
export interface ProcessorInput {
  name: string;
  change?: ProcessorChange | undefined;
}

/** Makes the change, and describes the processor after it, with the ids that were retried or the letters moved. */
export async function operateProcessor(channel: AnyChannel, { name, change }: ProcessorInput, signal: AbortSignal) {
  // A mistyped name must not leave a setting behind.
  if (!processorsOf(channel).some((processor) => processor.name === name)) {
    throw new CoterieError('NOT_RUNNING', `There is no processor named ${name}`);
  }
  const prefix = prefixOf('processor', name);
  const result = change && (await apply(channel, name, change, { signal }));
  const retriedIds = change?.action === 'retry' ? (result as string[]) : undefined;
  if (retriedIds) {
    const settled = () => {
      const { active, workers, retried } = describeProcessor(channel, name, channel.registry.peekAll(prefix));
      const pending = retried.some(({ id, outcome }) => outcome === 'pending' && retriedIds.includes(id));
      return !pending || !active || workers.length === 0;
    };
    await channel.until(settled, { signal, timeoutMs: OUTCOME_MS }, 'the outcome').catch((error) => {
      if (!hasCode(error, 'TIMEOUT')) throw error;
    });
  }
  const report = describeProcessor(channel, name, await channel.registry.list(prefix, { signal }));
  return { ...report, retriedIds, redriven: change?.action === 'redrive' ? (result as number) : undefined };
}

function apply(channel: AnyChannel, name: string, change: ProcessorChange, wait: WaitOptions): Promise<unknown> {
  const { action } = change;
  switch (action) {
    case 'activate':
      return activateProcessor(channel, name, wait);
    case 'deactivate':
      return deactivateProcessor(channel, name, wait);
    case 'tasks':
      return setProcessorTasks(channel, name, change.tasks, wait);
    case 'settings':
      return setProcessorRetry(channel, name, change.retry, wait);
    case 'retry':
      return retryFailed(channel, name, change.id, wait);
    case 'discard':
      return discardFailed(channel, name, change.id, wait);
    case 'redrive':
      return redriveDeadLetters(channel, name, change.id, wait);
    default:
      throw new CoterieError('INVALID_ARGUMENT', `A processor has no action ${action}`);
  }
}
