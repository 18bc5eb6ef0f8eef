import { CoterieError } from '../common/errors.ts';
import { Scope } from '../common/scope.ts';
import { checkWait, onGiveUp, type WaitOptions } from '../common/wait.ts';
import type { AnyChannel } from './service.ts';

/** Gives the steps of `work` one time limit between them. Outside a primary view, a time-out says why. */
export async function patiently<R>(
  channel: AnyChannel,
  limit: WaitOptions,
  what: string,
  work: (wait: WaitOptions & { signal: AbortSignal }) => Promise<R>,
  closing?: AbortSignal,
): Promise<R> {
  checkWait(limit, what);
  const patience = new Scope(closing);
  const disarm = onGiveUp(channel.clock, limit, what, (error) => {
    const why = error.code === 'TIMEOUT' && channel.status().why;
    patience.end(why ? new CoterieError('TIMEOUT', `${error.message}. ${why}`) : error);
  });
  try {
    return await work({ signal: patience.signal, timeoutMs: Infinity });
  } catch (error) {
    throw patience.signal.aborted ? patience.signal.reason : error;
  } finally {
    disarm();
    patience.end();
  }
}
