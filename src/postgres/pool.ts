import type { QueryResultRow } from 'pg';
import type { DatabaseAddress } from '../channel/database.ts';
import { CoterieError } from '../common/errors.ts';
import { Connection, type Patience } from './connection.ts';
import type { Driver } from './driver.ts';

/** A lease is tried again eight times in a failure time-out, and a call that hangs is given that long. */
const MOST_CALLS = 8;
/** Most members need no connection most of the time, and one that has long been idle may be dead. */
const IDLE_MS = 10_000;

/** Gives each transaction a connection at once, so that none waits behind one that is large or hangs. It keeps one. */
export class Pool {
  readonly #connect: () => Connection;
  readonly #busy = new Set<Connection>();
  readonly #timer = setTimeout(() => this.#idle?.drop(), IDLE_MS).unref();
  #idle: Connection | undefined;
  #closed = false;

  constructor(driver: Driver, address: DatabaseAddress) {
    this.#connect = () => new Connection(driver, address);
  }

  /** As `Connection.transact`, for any number of callers. */
  async transact<Row extends QueryResultRow>(statements: string[], patience: Patience): Promise<Row[]> {
    if (this.#closed) throw new CoterieError('CLOSED', 'The connection to the database is closed');
    if (this.#busy.size >= MOST_CALLS) throw new CoterieError('TIMEOUT', 'The database has not answered earlier calls');
    const connection = this.#idle ?? this.#connect();
    this.#idle = undefined;
    this.#busy.add(connection);
    try {
      const rows = await connection.transact<Row>(statements, patience);
      this.#keep(connection);
      return rows;
    } finally {
      this.#busy.delete(connection);
    }
  }

  /** Hangs up, which fails the calls that are under way. */
  close(): void {
    this.#closed = true;
    clearTimeout(this.#timer);
    for (const connection of [...this.#busy, this.#idle]) connection?.close();
  }

  #keep(connection: Connection): void {
    this.#idle?.close();
    this.#idle = connection;
    if (!this.#closed) this.#timer.refresh();
  }
}
