import { CoterieError } from '../common/errors.ts';
import type { AnyChannel } from '../services/service.ts';

/** A primary view gives its lease a moment after it is installed, and that moment is no news to an operator. */
export async function awaitLease(channel: AnyChannel, signal: AbortSignal): Promise<void> {
  const settled = () => channel.lease !== undefined || !(channel.view.primary || isCatchingUp(channel));
  const limit = { signal, timeoutMs: Math.min(1000, channel.failureTimeoutMs / 4) };
  await channel.until(settled, limit, 'a lease').catch(() => {});
}

/** An application's operation would wait for a primary view. An operator wants to be told. */
export async function requirePrimary(channel: AnyChannel, signal: AbortSignal): Promise<void> {
  await awaitLease(channel, signal);
  const { primary, self, why, help } = channel.status();
  if (!primary) throw new CoterieError('NOT_PRIMARY', `The view of ${self.name} is not primary. ${why} ${help}`);
}

const isCatchingUp = (channel: AnyChannel) => channel.status().reason === 'catching-up';
