import type { Client, ClientConfig, QueryResult, QueryResultRow } from 'pg';
import type { DatabaseAddress } from '../channel/database.ts';
import { systemClock } from '../common/clock.ts';
import { CoterieError, hasCode } from '../common/errors.ts';
import { within } from '../common/wait.ts';
import type { Driver } from './driver.ts';
import { describe, isLostRace, isMissingDatabase, isRefusal } from './failures.ts';

export const NOTICE_CHANNEL = 'coterie_lock';

/** How long a transaction may take. */
export interface Patience {
  readonly timeoutMs: number;
  /** For a large result: the time starts again while rows keep coming. */
  readonly whileSilent?: boolean;
}

/** One connection, made when it is needed and dropped on any failure. For one caller at a time. */
export class Connection {
  readonly #driver: Driver;
  readonly #address: DatabaseAddress;
  readonly #onNotice: ((payload: string | undefined) => void) | undefined;
  #client: Client | undefined;
  #listening = false;
  #closed = false;

  constructor(driver: Driver, address: DatabaseAddress, onNotice?: (payload: string | undefined) => void) {
    this.#driver = driver;
    this.#address = address;
    this.#onNotice = onNotice;
  }

  /** Whether notices arrive. They do not through a pooler. */
  get listening(): boolean {
    return this.#listening;
  }

  /**
   * Runs statements as one transaction, and returns the rows of the last. They travel in one message, so a client
   * that is paused or cut off never leaves a transaction open. That rules out parameters: values are escaped.
   */
  async transact<Row extends QueryResultRow>(statements: string[], patience: Patience): Promise<Row[]> {
    const text = [
      // Each statement must see what was committed while the one before it waited for a lock.
      'SET TRANSACTION ISOLATION LEVEL READ COMMITTED',
      // A commit that was confirmed must outlive a crash, whatever the server's default.
      'SET LOCAL synchronous_commit = on',
      // The server gives up too, or each attempt would leave a process waiting behind somebody's table lock.
      `SET LOCAL lock_timeout = ${Math.ceil(patience.timeoutMs)}`,
      ...statements,
    ].join(';\n');
    const results = await this.#attempt(patience, async () => {
      const client = this.#client ?? (await this.#listen(await this.#connect(this.#address)));
      return (await client.query(text)) as unknown as QueryResult<Row>[];
    });
    return results.at(-1)?.rows ?? [];
  }

  /** Makes the database of this URL, from the database `postgres` of its server. */
  async createDatabase(url: string, patience: Patience): Promise<void> {
    const { database = '' } = new this.#driver.Client(url);
    try {
      await this.#attempt(patience, async () => {
        const client = await this.#connect({ connectionString: url.replace(/(\/\/[^/?]*)[^?]*/, '$1/postgres') });
        await client.query(`CREATE DATABASE ${this.#driver.escapeIdentifier(database)}`);
      });
    } catch (cause) {
      if (isLostRace(cause)) return;
      if (!isRefusal(cause) && !isMissingDatabase(cause)) throw cause;
      const message = `database "${database}" does not exist, and cannot be made: ${describe(cause)}`;
      throw new CoterieError('DATABASE', message, { cause });
    } finally {
      this.drop();
    }
  }

  /** Hangs up. The next transaction connects again. */
  drop(): void {
    const client = this.#client;
    this.#client = undefined;
    this.#listening = false;
    // Says goodbye, but does not wait for an answer that may never come.
    client?.end().catch(() => {});
    client?.connection.stream.destroy();
  }

  /** Hangs up for good. */
  close(): void {
    this.#closed = true;
    this.drop();
  }

  get #bytesRead(): number {
    const stream = this.#client?.connection.stream;
    return stream && 'bytesRead' in stream ? Number(stream.bytesRead) : 0;
  }

  async #attempt<T>({ timeoutMs, whileSilent }: Patience, start: () => Promise<T>): Promise<T> {
    if (this.#closed) throw new CoterieError('CLOSED', 'The connection to the database is closed');
    const work = start();
    for (;;) {
      const before = this.#bytesRead;
      try {
        return await within(systemClock, { timeoutMs: Math.ceil(timeoutMs) }, 'the database', work);
      } catch (error) {
        if (whileSilent && hasCode(error, 'TIMEOUT') && this.#bytesRead > before) continue;
        this.drop();
        throw error;
      }
    }
  }

  async #connect(address: DatabaseAddress): Promise<Client> {
    const client = new this.#driver.Client({ ...(address as ClientConfig), fallback_application_name: 'coterie' });
    this.#client = client;
    client.on('error', () => this.#client === client && this.drop());
    client.on('notification', ({ payload }) => this.#onNotice?.(payload));
    // The driver never settles `connect()` on a client that was ended meanwhile.
    await new Promise((resolve, reject) => {
      client.once('end', () => reject(new Error('Connection terminated')));
      client.connect().then(resolve, reject);
    });
    return client;
  }

  /** A pooler makes up the process id that it tells a client, and would leave LISTEN on a stranger's session. */
  async #listen(client: Client): Promise<Client> {
    if (!this.#onNotice) return client;
    const { rows } = await client.query('SELECT pg_backend_pid() AS pid');
    if ('processID' in client && client.processID === Number(rows[0].pid)) {
      await client.query(`LISTEN ${NOTICE_CHANNEL}`);
      this.#listening = this.#client === client;
    }
    return client;
  }
}
