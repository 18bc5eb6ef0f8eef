import { systemClock } from '../common/clock.ts';
import { CoterieError } from '../common/errors.ts';
import { sleep } from '../common/wait.ts';
import { Connection } from './connection.ts';
import { loadDriver } from './driver.ts';
import { describe, isMissingTable } from './failures.ts';
import { beatMs } from './lease.ts';
import { readOptions } from './options.ts';
import { LockTable, type Row } from './table.ts';

/** One lock of a table, as an operator sees it. */
export interface LockReport {
  readonly clusterName: string;
  /** `silent`: the row names a holder that does not renew it, and no standby has taken over. */
  readonly state: 'held' | 'free' | 'silent';
  readonly holder: string | null;
  readonly token: number;
  readonly leaseMs: number;
}

/** Every lock in a table. It only reads. */
export async function inspectLocks(url: string, table: string | undefined, timeoutMs: number): Promise<LockReport[]> {
  const settings = readOptions({ url, table });
  const driver = await loadDriver('A database lock');
  const connection = new Connection(driver, { connectionString: settings.url });
  const locks = new LockTable(driver, connection, settings);
  try {
    const rows = await locks.list(timeoutMs);
    // A holder that notes no time in its row shows that it lives only by changing it.
    const untimed = rows.filter((row) => row.holder !== null && row.renewedLately === undefined);
    const watchMs = Math.max(0, ...untimed.map(({ leaseMs }) => 4 * beatMs(leaseMs)));
    if (watchMs > 0) await sleep(systemClock, Math.min(watchMs, timeoutMs));
    const versions = new Set((watchMs > 0 ? await locks.list(timeoutMs) : rows).map(({ version }) => version));
    const lives = (row: Row) => row.renewedLately ?? !versions.has(row.version);
    return rows.map((row) => {
      const { clusterName, holder, token, leaseMs } = row;
      return { clusterName, state: holder === null ? 'free' : lives(row) ? 'held' : 'silent', holder, token, leaseMs };
    });
  } catch (cause) {
    if (isMissingTable(cause)) return [];
    throw new CoterieError('DATABASE', `The database cannot be used: ${describe(cause)}`, { cause });
  } finally {
    connection.close();
  }
}
