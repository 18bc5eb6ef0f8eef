// A guest is a script, such as a migration, that runs with the environment of a member on the same host.
import { CoterieError, hasCode } from '../common/errors.ts';
import type { Channel } from './channel.ts';
import type { Config } from './config.ts';

/** A guest leaves the member what only one process can have. */
export const AS_GUEST = { name: undefined, port: 0, dataDir: undefined, advertise: undefined };

/**
 * With no arbiter, a guest only joins a primary view. A new process counts toward a founding after one failure
 * time-out, and by then a guest has given up: it must not stand in for a missing host.
 */
export async function findHosts(channel: Channel, { quorum }: Config, startedAt: number): Promise<void> {
  if (quorum.kind === 'host' || quorum.kind === 'arbiter' || quorum.kind === 'unset') return;
  const timeoutMs = Math.max(0, startedAt + 0.9 * channel.failureTimeoutMs - channel.clock.now());
  await channel
    .until(() => channel.view.primary, { timeoutMs }, 'joining')
    .catch((error) => {
      if (!hasCode(error, 'TIMEOUT')) throw error;
      const found =
        channel.view.members.length > 1
          ? `those that it found have none: ${channel.status().why}`
          : 'it found no member.';
      const help = "Start the members first. To run before them, a script needs database or quorum: 'kubernetes'";
      throw new CoterieError('NOT_PRIMARY', `A guest joins a primary view, and ${found} ${help}`);
    });
}
