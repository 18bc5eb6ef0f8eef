import { invalid } from '../../../common/options.ts';
import { DatabaseLock } from '../../../postgres/index.ts';
import { DEFAULT_LEASE_MS } from '../../../postgres/options.ts';
import { EXIT } from '../../exit.ts';
import type { RunFlags } from './command.ts';
import type { Wrapper } from './wrapper.ts';

/** As a share of the lease: half the time from a master's last try to the end of its term. */
const NOTICE_SHARE = 1 / 40;

/** Waits for the lock, and runs the program for one term. */
export async function runWithDatabase(wrapper: Wrapper, flags: RunFlags): Promise<void> {
  const url = process.env.COTERIE_DATABASE_URL?.trim() || process.env.DATABASE_URL?.trim();
  if (!url) throw invalid('--database takes its URL from COTERIE_DATABASE_URL or DATABASE_URL, and neither is set');
  const { table, leaseMs = DEFAULT_LEASE_MS, name = process.env.COTERIE_NAME?.trim() || undefined } = flags;
  const lock = new DatabaseLock({ url, table, leaseMs, name, clusterName: wrapper.name });
  try {
    wrapper.say('waiting', 'stands by for the database lock');
    const { token, signal } = await lock.acquire({ signal: wrapper.finished });
    const right = { signal, noticeMs: leaseMs * NOTICE_SHARE, sockets: [], remainingMs: () => lock.remainingMs };
    const outcome = await wrapper.run(right, token);
    wrapper.finish(outcome?.type === 'exited' && !signal.aborted ? outcome.code : EXIT.notPrimary);
  } catch (error) {
    if (!wrapper.finished.aborted) throw error;
  } finally {
    // This hands over at once, so it comes only when the program is gone.
    await lock.close();
  }
}
