import type { Client, QueryResult, QueryResultRow } from 'pg';
import { systemClock } from '../common/clock.ts';
import { CoterieError } from '../common/errors.ts';
import { loadOptional } from '../common/optional.ts';
import { invalid } from '../common/options.ts';
import { within } from '../common/wait.ts';
import { describe, isLostRace, isMissingDatabase, isRefusal } from './failures.ts';

export const NOTICE_CHANNEL = 'coterie_lock';

/** One connection, made when it is needed and dropped on any failure. For one caller at a time. */
export class Connection {
  readonly driver = loadOptional<typeof import('pg')>('pg', 'DatabaseLock');
  readonly #url: string;
  readonly #database: string;
  readonly #onNotice: (payload: string | undefined) => void;
  #client: Client | undefined;
  #listening = false;
  #closed = false;

  constructor(url: string, onNotice: (payload: string | undefined) => void) {
    this.#url = url;
    this.#onNotice = onNotice;
    try {
      this.#database = new this.driver.Client(url).database ?? '';
    } catch (error) {
      throw invalid(`DatabaseLock: url cannot be used: ${describe(error)}`);
    }
  }

  /** Whether notices arrive. They do not through a pooler. */
  get listening(): boolean {
    return this.#listening;
  }

  /**
   * Runs statements as one transaction, and returns the rows of the last. They travel in one message, so a client
   * that is paused or cut off never leaves a transaction open. That rules out parameters: values are escaped.
   */
  async transact<Row extends QueryResultRow>(statements: string[], timeoutMs: number): Promise<Row[]> {
    // The server gives up too, or each attempt would leave a process waiting behind somebody's table lock.
    const text = [`SET LOCAL lock_timeout = ${Math.ceil(timeoutMs)}`, ...statements].join(';\n');
    const results = await this.#attempt(timeoutMs, async () => {
      const client = this.#client ?? (await this.#listen(await this.#connect(this.#url)));
      return (await client.query(text)) as unknown as QueryResult<Row>[];
    });
    return results.at(-1)?.rows ?? [];
  }

  async createDatabase(timeoutMs: number): Promise<void> {
    const maintenanceUrl = this.#url.replace(/(\/\/[^/?]*)[^?]*/, '$1/postgres');
    try {
      await this.#attempt(timeoutMs, async () => {
        const client = await this.#connect(maintenanceUrl);
        await client.query(`CREATE DATABASE ${this.driver.escapeIdentifier(this.#database)}`);
      });
    } catch (cause) {
      if (isLostRace(cause)) return;
      if (!isRefusal(cause) && !isMissingDatabase(cause)) throw cause;
      const message = `database "${this.#database}" does not exist, and cannot be made: ${describe(cause)}`;
      throw new CoterieError('DATABASE', message, { cause });
    } finally {
      this.drop();
    }
  }

  drop(): void {
    const client = this.#client;
    this.#client = undefined;
    this.#listening = false;
    // Says goodbye, but does not wait for an answer that may never come.
    client?.end().catch(() => {});
    client?.connection.stream.destroy();
  }

  close(): void {
    this.#closed = true;
    this.drop();
  }

  async #attempt<T>(timeoutMs: number, work: () => Promise<T>): Promise<T> {
    if (this.#closed) throw new CoterieError('CLOSED', 'The lock is closed');
    try {
      return await within(systemClock, { timeoutMs: Math.ceil(timeoutMs) }, 'the database', work());
    } catch (error) {
      this.drop();
      throw error;
    }
  }

  async #connect(connectionString: string): Promise<Client> {
    const client = new this.driver.Client({ connectionString, fallback_application_name: 'coterie' });
    this.#client = client;
    client.on('error', () => this.#client === client && this.drop());
    client.on('notification', ({ payload }) => this.#onNotice(payload));
    // The driver never settles `connect()` on a client that was ended meanwhile.
    await new Promise((resolve, reject) => {
      client.once('end', () => reject(new Error('Connection terminated')));
      client.connect().then(resolve, reject);
    });
    return client;
  }

  /** A pooler makes up the process id that it tells a client, and would leave LISTEN on a stranger's session. */
  async #listen(client: Client): Promise<Client> {
    const { rows } = await client.query('SELECT pg_backend_pid() AS pid');
    if ('processID' in client && client.processID === Number(rows[0].pid)) {
      await client.query(`LISTEN ${NOTICE_CHANNEL}`);
      this.#listening = this.#client === client;
    }
    return client;
  }
}
