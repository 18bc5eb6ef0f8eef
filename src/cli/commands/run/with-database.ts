import { DatabaseLock } from '../../../postgres/lock.ts';
import { DEFAULT_LEASE_MS, LONGEST_LEASE_MS } from '../../../postgres/options.ts';
import { lockUrl } from '../../database-locks.ts';
import { EXIT } from '../../exit.ts';
import type { RunFlags } from './command.ts';
import type { Wrapper } from './wrapper.ts';

/** As shares of `--lease-ms`: the time from SIGTERM to SIGKILL when the database is lost. */
const [LEAST_NOTICE, MOST_NOTICE] = [1 / 40, 1 / 2];

/** Waits for the lock, and runs the program for one term. */
export async function runWithDatabase(wrapper: Wrapper, flags: RunFlags & { graceMs: number }): Promise<void> {
  const { table, leaseMs = DEFAULT_LEASE_MS, name = process.env.COTERIE_NAME?.trim() || undefined } = flags;
  const noticeMs = Math.ceil(Math.max(leaseMs * LEAST_NOTICE, Math.min(flags.graceMs, leaseMs * MOST_NOTICE)));
  // The notice is added to the lease, so that the program still rides out an outage of `--lease-ms`.
  const lockMs = Math.min(leaseMs + noticeMs, LONGEST_LEASE_MS);
  const lock = new DatabaseLock({ url: lockUrl(), table, leaseMs: lockMs, name, clusterName: wrapper.name });
  lock.stopsEarlyMs = noticeMs;
  try {
    wrapper.say('waiting', 'stands by for the database lock');
    const { token, signal } = await lock.acquire({ signal: wrapper.finished });
    const right = { signal, noticeMs, sockets: [], remainingMs: () => lock.remainingMs };
    const outcome = await wrapper.run(right, token);
    wrapper.finish(outcome?.type === 'exited' && !signal.aborted ? outcome.code : EXIT.notPrimary);
  } catch (error) {
    if (!wrapper.finished.aborted) throw error;
  } finally {
    // This hands over at once, so it comes only when the program is gone.
    await lock.close();
  }
}
