// Any member may ask for dead letters to be sent round again, and one that has the store does it.

import type { Entry } from '../../channel/registry.ts';
import { CoterieError, type ErrorCode } from '../../common/errors.ts';
import { Scope } from '../../common/scope.ts';
import { countdown, type WaitOptions } from '../../common/wait.ts';
import { release, uniqueId } from '../owned.ts';
import { explain } from '../remote-error.ts';
import { type AnyChannel, prefixOf } from '../service.ts';
import type { TaskContext } from './attempt.ts';
import { fetchState, KIND } from './control.ts';
import { answerKey, type RedriveRequest } from './state.ts';
import { checkName, storeWait } from './store-rules.ts';

type Answer = { readonly moved: number } | { readonly code: ErrorCode; readonly error: string };

/** Moves the dead letters, or those with `id`, to the back of the queue. Resolves to how many it moved. */
export async function redriveDeadLetters(channel: AnyChannel, name: string, id?: string, options: WaitOptions = {}) {
  if (id !== undefined) checkName('id', id);
  const left = countdown(channel.clock, storeWait(options));
  const { registry } = channel;
  const { participants } = await fetchState(channel, name, left());
  if (!participants.some(({ value }) => value.hasStore)) {
    throw new CoterieError('NOT_RUNNING', `No member has the store of ${name}, so no dead letter can be moved`);
  }
  const key = `${prefixOf(KIND, name)}redrives/${uniqueId(channel)}`;
  let answer: Answer | undefined;
  const answered = () => {
    answer = registry.peek<Answer>(answerKey(key))?.value;
    return answer !== undefined;
  };
  try {
    await registry.put(key, { id } satisfies RedriveRequest, { ...left(), owned: true });
    await channel.until(answered, left(), `the store of ${name} (some dead letters may have been moved)`);
  } finally {
    void release(channel, key).then(() => release(channel, answerKey(key)));
  }
  const result = answer as Answer;
  if ('error' in result) throw new CoterieError(result.code, result.error);
  if (id === undefined || result.moved > 0) return result.moved;
  throw new CoterieError('INVALID_ARGUMENT', `${name} has no dead letter with the id ${JSON.stringify(id)}`);
}

/** Does what one request asks, and writes the answer. */
export async function serveRedrive<T>(
  { channel, name, store }: Omit<TaskContext<T>, 'handler'>,
  request: Entry<RedriveRequest>,
  signal: AbortSignal,
): Promise<void> {
  // The work ends when its request does, so that a broker that returns hours later brings no surprise.
  const wanted = new Scope(signal);
  const unwatch = channel.registry.watch(
    request.key,
    ({ key, entry }) => key === request.key && !entry && wanted.end(),
  );
  let answer: Answer;
  try {
    if (!store.redrive) throw new CoterieError('STORE', `The store of ${name} cannot send dead letters round again`);
    answer = { moved: await store.redrive({ id: request.value.id, signal: wanted.signal, timeoutMs: Infinity }) };
  } catch (error) {
    answer = { code: error instanceof CoterieError ? error.code : 'STORE', error: explain(error) };
  } finally {
    unwatch();
    wanted.end();
  }
  const put = [{ key: answerKey(request.key), value: answer, owned: true }];
  await channel.registry.transact({ if: [request], put }, { signal, timeoutMs: Infinity });
}
