import { within } from '../../common/wait.ts';
import type { AnyChannel } from '../service.ts';

/** How long a hand-over is waited for by default. The channel's `close()` gives services as long to stop. */
export const HAND_OVER_MS = 30_000;

/** What a provider's `close()` waits for: its service to stop, and then its entries to go, if they can go now. */
export async function retire(
  channel: AnyChannel,
  name: string,
  stopped: Promise<void>,
  withdrawn: Promise<void>,
): Promise<void> {
  await within(channel.clock, { timeoutMs: HAND_OVER_MS }, `waiting for ${name} to stop`, stopped);
  // Without a lease the others cannot be told now. They are once there is one.
  const { lease } = channel;
  if (lease && channel.state === 'connected') {
    await within(channel.clock, { signal: lease.signal }, 'withdrawing', withdrawn).catch(() => {});
  }
}
