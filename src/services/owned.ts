import type { Lease } from '../channel/lease.ts';
import { CoterieError, hasCode } from '../common/errors.ts';
import { sleep } from '../common/wait.ts';
import type { AnyChannel } from './service.ts';

/** No other call, on any member, returns the same. It serves as the last part of a key. */
export function uniqueId(channel: AnyChannel): string {
  return `${channel.self.id}.${Math.floor(channel.random() * 2 ** 52).toString(36)}`;
}

/** Writes an owned entry that no other member writes, through failovers, until the signal fires. */
export async function putOwned(channel: AnyChannel, key: string, value: unknown, signal: AbortSignal): Promise<number> {
  for (;;) {
    try {
      return await channel.registry.put(key, value, { owned: true, signal, timeoutMs: Infinity });
    } catch (error) {
      if (signal.aborted || !hasCode(error, 'OUTCOME_UNKNOWN')) throw error;
    }
  }
}

/**
 * Deletes an entry that this member owns, and keeps at it through failovers: as long as the entry stays, others wait.
 * It ends with the channel, which takes its entries along. The key must be one that no other member writes.
 */
export async function release(channel: AnyChannel, key: string): Promise<void> {
  for (;;) {
    try {
      return void (await channel.registry.delete(key, { timeoutMs: Infinity }));
    } catch (error) {
      if (channel.state === 'closing' || channel.state === 'closed' || !(error instanceof CoterieError)) return;
      await sleep(channel.clock, channel.failureTimeoutMs / 8);
    }
  }
}

/** Resolves once an owned entry is gone, or the lease is: then there may be nobody to tell for a long time. */
export function releaseOwned(channel: AnyChannel, key: string, lease: Lease): Promise<void> {
  return channel.within({ signal: lease.signal }, 'leaving', release(channel, key)).catch(() => {});
}
