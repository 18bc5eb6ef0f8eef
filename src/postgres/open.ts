import type { DatabaseAddress } from '../channel/database.ts';
import { systemClock } from '../common/clock.ts';
import { CoterieError } from '../common/errors.ts';
import { sleep } from '../common/wait.ts';
import { DatabaseArbiter } from './arbiter.ts';
import { ClusterTables } from './cluster-tables.ts';
import { loadDriver } from './driver.ts';
import { describe, isDenied, isMissingDatabase, isMissingTable, isRefusal } from './failures.ts';
import { DatabaseStorage } from './storage.ts';

const NEEDED_BY = 'The option database';
/** A call may have to connect first, which a short failure time-out would not allow for. */
const LEAST_PATIENCE_MS = 4000;
const RETRY_MS = 250;

/** What it takes to open a cluster's database. */
export interface DatabaseOpening {
  readonly database: DatabaseAddress;
  readonly cluster: string;
  readonly failureTimeoutMs: number;
  /** For how long a database that is down is tried again. */
  readonly arbiterLeaseMs: number;
  /** Ends those tries. */
  readonly signal?: AbortSignal | undefined;
}

/** Opens the arbiter and the storage of a cluster. Each has its own connections, so no renewal waits behind a write. */
export async function openDatabase({ database, cluster, failureTimeoutMs, arbiterLeaseMs, signal }: DatabaseOpening) {
  const driver = await loadDriver(NEEDED_BY);
  const timeoutMs = Math.max(LEAST_PATIENCE_MS, 2 * failureTimeoutMs);
  const forLease = new ClusterTables(driver, database, cluster);
  const giveUpAt = systemClock.now() + arbiterLeaseMs;
  for (;;) {
    try {
      const arbiter = await DatabaseArbiter.open(forLease, { timeoutMs });
      const forState = new ClusterTables(driver, database, cluster);
      const close = () => {
        forLease.pool.close();
        forState.pool.close();
      };
      return { arbiter, storage: new DatabaseStorage(forState, { timeoutMs }), close };
    } catch (cause) {
      if (isRefusal(cause) || isMissingDatabase(cause) || signal?.aborted || systemClock.now() >= giveUpAt) {
        forLease.pool.close();
        throw unusable(cause);
      }
      await sleep(systemClock, RETRY_MS, signal);
    }
  }
}

/** Where the cluster's oldest members last said that they are. It only reads. */
export async function listedInDatabase(database: DatabaseAddress, cluster: string, timeoutMs: number) {
  const tables = new ClusterTables(await loadDriver(NEEDED_BY), database, cluster);
  const select = `
    SELECT jsonb_array_elements_text(claim->'addresses') AS address
    FROM ${tables.lease} WHERE cluster_name = ${tables.cluster}`;
  try {
    const rows = await tables.pool.transact<{ address: string }>([select], { timeoutMs });
    return rows.map(({ address }) => address);
  } catch (cause) {
    if (isMissingTable(cause)) return [];
    throw unusable(cause);
  } finally {
    tables.pool.close();
  }
}

function unusable(cause: unknown): CoterieError {
  const help = isDenied(cause) ? ". docs/database.md has the SQL for Coterie's tables and rights" : '';
  return new CoterieError('DATABASE', `The database cannot be used: ${describe(cause)}${help}`, { cause });
}
