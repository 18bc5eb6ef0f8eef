import { CoterieError } from '../errors.ts';
import { sleep } from '../wait.ts';
import type { AnyChannel } from './service.ts';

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
