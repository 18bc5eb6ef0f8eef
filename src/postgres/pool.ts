import type { QueryResultRow } from 'pg';
import type { DatabaseAddress } from '../channel/database.ts';
import { systemClock } from '../common/clock.ts';
import { CoterieError } from '../common/errors.ts';
import { sleep } from '../common/wait.ts';
import { Connection, type Patience } from './connection.ts';
import type { Driver } from './driver.ts';

/** A call that has taken this share of its time is passed by on a new connection. So there are eight at most. */
const OVERTAKE_SHARE = 1 / 8;
/** Most members need no connection most of the time, and one that has long been idle may be dead. */
const IDLE_MS = 10_000;

/**
 * One connection for any number of callers, and more while calls hang, as on a link that has gone silent. It opens
 * them sparingly: a database that is merely slow would be made slower by each.
 */
export class Pool {
  readonly #connect: () => Connection;
  readonly #busy = new Set<Connection>();
  readonly #timer = setTimeout(() => this.#idle?.drop(), IDLE_MS).unref();
  #idle: Connection | undefined;
  #overtakeAt = -Infinity;
  /** Wakes the callers that wait for a connection. */
  #freed = new AbortController();
  #closed = false;

  constructor(driver: Driver, address: DatabaseAddress) {
    this.#connect = () => new Connection(driver, address);
  }

  /** As `Connection.transact`. The wait for a connection may take as long again. */
  async transact<Row extends QueryResultRow>(statements: string[], patience: Patience): Promise<Row[]> {
    const connection = await this.#take(patience.timeoutMs);
    try {
      const rows = await connection.transact<Row>(statements, patience);
      this.#idle?.close();
      this.#idle = connection;
      if (!this.#closed) this.#timer.refresh();
      return rows;
    } finally {
      this.#busy.delete(connection);
      this.#freed.abort();
      this.#freed = new AbortController();
    }
  }

  /** Hangs up, which fails the calls that are under way. */
  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    for (const connection of [...this.#busy, this.#idle]) connection?.close();
  }

  async #take(timeoutMs: number): Promise<Connection> {
    const giveUpAt = systemClock.now() + timeoutMs;
    for (let now = systemClock.now(); now < giveUpAt; now = systemClock.now()) {
      if (this.#closed) throw new CoterieError('CLOSED', 'The connection to the database is closed');
      if (this.#idle || this.#busy.size === 0 || now >= this.#overtakeAt) {
        const connection = this.#idle ?? this.#connect();
        this.#idle = undefined;
        this.#busy.add(connection);
        this.#overtakeAt = now + timeoutMs * OVERTAKE_SHARE;
        return connection;
      }
      await sleep(systemClock, this.#overtakeAt - now, this.#freed.signal);
    }
    throw new CoterieError('TIMEOUT', `The database has not answered in ${timeoutMs} ms`);
  }
}
