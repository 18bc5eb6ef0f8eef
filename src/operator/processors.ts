import { CoterieError } from '../common/errors.ts';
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
import { type AnyChannel, prefixOf } from '../services/service.ts';
import { describeProcessor, processorsOf } from './inventory.ts';

export type ProcessorChange =
  | { action: 'activate' | 'deactivate' }
  | { action: 'tasks'; tasks: number | null }
  | { action: 'settings'; retry: RetrySettings }
  | { action: 'retry' | 'discard'; id: string | undefined };

export interface ProcessorInput {
  name: string;
  change?: ProcessorChange | undefined;
}

export async function operateProcessor(channel: AnyChannel, { name, change }: ProcessorInput, signal: AbortSignal) {
  // A mistyped name must not leave a setting behind.
  if (!processorsOf(channel).some((processor) => processor.name === name)) {
    throw new CoterieError('NOT_RUNNING', `There is no processor named ${name}`);
  }
  if (change) await apply(channel, name, change, { signal });
  return describeProcessor(channel, name, await channel.registry.list(prefixOf('processor', name), { signal }));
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
    default:
      throw new CoterieError('INVALID_ARGUMENT', `A processor has no action ${action}`);
  }
}
