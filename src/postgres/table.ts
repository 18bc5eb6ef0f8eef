/**
 * The lock's SQL. Nothing in the table is believed just because it is there: it may be edited, or come from a backup.
 *
 * A row's *version* names the transaction that wrote it, those that last changed its table, schema and database,
 * and this run of the server. No edit, restore, rename or failover brings an earlier version back, so a version that
 * is unchanged proves that nobody has renewed meanwhile. Each write of ours stores its own version as the row's
 * *seal*, so a row whose seal matches is one that nobody else has touched.
 */
import { randomUUID } from 'node:crypto';
import { type Connection, NOTICE_CHANNEL } from './connection.ts';
import { isMissingDatabase, isMissingSchema, isMissingTable } from './failures.ts';
import type { Settings } from './options.ts';

export interface Row {
  version: string;
  sealed: boolean;
  holder: string | null;
  token: number;
  leaseMs: number;
}

/** The row as a master last wrote it. */
export interface Claim {
  id: string;
  token: number;
  version: string;
}

const microseconds = (time: string) => `(extract(epoch FROM ${time}) * 1000000)::bigint`;
const PLACE = `(
  SELECT concat_ws('/', c.xmin, n.xmin, d.xmin, ${microseconds('pg_postmaster_start_time()')}, pg_is_in_recovery())
  FROM pg_class c, pg_namespace n, pg_database d
  WHERE c.oid = held.tableoid AND n.oid = c.relnamespace AND d.datname = current_database())`;
const VERSION = `concat(held.xmin, '/', ${PLACE})`;
const NEW_SEAL = `concat(txid_current() % ${2 ** 32}, '/', ${PLACE})`;
/** A token edited to more than this is ignored, so that tokens stay safe integers. */
const TOKEN = `CASE WHEN token <= ${2 ** 52} THEN token ELSE 0 END`;
const CLOCK = microseconds('clock_timestamp()');

export class LockTable {
  readonly #connection: Connection;
  readonly #quote: (text: string) => string;
  readonly #schema: string;
  readonly #table: string;
  readonly #sequence: string;
  readonly #cluster: string;
  readonly #holding: string;
  /** Picks our row, unless it has twins: a table may have lost its primary key. */
  readonly #ours: string;
  /** Lasts for one transaction. Neither making a table nor raising a sequence is atomic without it. */
  readonly #oneAtATime: string;

  constructor(connection: Connection, { schema, table, clusterName, name, leaseMs }: Settings) {
    const { escapeIdentifier, escapeLiteral } = connection.driver;
    this.#connection = connection;
    this.#quote = escapeLiteral;
    this.#schema = escapeIdentifier(schema);
    this.#table = `${this.#schema}.${escapeIdentifier(table)}`;
    this.#sequence = `${this.#schema}.${escapeIdentifier(`${table}_tokens`)}`;
    this.#cluster = escapeLiteral(clusterName);
    this.#holding = `holder = ${escapeLiteral(name)}, lease_ms = ${leaseMs}, seal = ${NEW_SEAL}`;
    this.#ours = `cluster_name = ${this.#cluster}
      AND (SELECT count(*) FROM ${this.#table} WHERE cluster_name = ${this.#cluster}) = 1`;
    this.#oneAtATime = `SELECT pg_advisory_xact_lock(hashtext(${escapeLiteral(this.#table)}))`;
  }

  /** Makes the row if it is absent. A row made here has no seal, because its forerunner may have had a master. */
  async read(timeoutMs: number): Promise<Row | undefined> {
    const select = `
      SELECT ${VERSION} AS version, seal, holder, ${TOKEN} AS token, lease_ms
      FROM ${this.#table} held WHERE cluster_name = ${this.#cluster}`;
    let rows = await this.#connection.transact([select], timeoutMs);
    if (rows.length !== 1) {
      const clear = `DELETE FROM ${this.#table} WHERE cluster_name = ${this.#cluster} AND NOT (${this.#ours})`;
      const insert = `
        INSERT INTO ${this.#table} (cluster_name) SELECT ${this.#cluster}
        WHERE NOT EXISTS (SELECT FROM ${this.#table} WHERE cluster_name = ${this.#cluster}) ON CONFLICT DO NOTHING`;
      rows = await this.#connection.transact([this.#oneAtATime, clear, insert, select], timeoutMs);
    }
    if (!rows[0] || rows.length > 1) return undefined;
    const { version, seal, holder, token, lease_ms } = rows[0];
    return { version, sealed: seal === version, holder, token: Number(token), leaseMs: Number(lease_ms) };
  }

  /** Takes the lock if the row is still at `version`. Each source of the token covers for the loss of the others. */
  async take(version: string, highestToken: number, timeoutMs: number): Promise<Claim | undefined> {
    const id = randomUUID();
    const sequence = this.#quote(this.#sequence);
    const update = `
      UPDATE ${this.#table} held SET ${this.#holding}, claim = '${id}',
        token = setval(${sequence}, greatest(nextval(${sequence}), ${highestToken + 1}, ${CLOCK}))
      WHERE ${this.#ours} AND ${VERSION} = ${this.#quote(version)} RETURNING token, seal`;
    const [row] = await this.#connection.transact([this.#oneAtATime, update], timeoutMs);
    return row && { id, token: Number(row.token), version: row.seal };
  }

  /** Resolves to nothing when the row is gone, or is no longer this claim's. */
  async renew(claim: Claim, timeoutMs: number): Promise<Claim | undefined> {
    const update = `
      UPDATE ${this.#table} held SET ${this.#holding}, token = ${claim.token}
      WHERE ${this.#ours} AND claim = '${claim.id}' RETURNING seal`;
    const [row] = await this.#connection.transact([update], timeoutMs);
    return row && { ...claim, version: row.seal };
  }

  /** Goes by version: a late release that met a restored copy of its claim would free a lock that has moved on. */
  async release(claim: Claim, timeoutMs: number): Promise<void> {
    const update = `
      UPDATE ${this.#table} held SET holder = NULL, claim = NULL, seal = ${NEW_SEAL}
      WHERE ${this.#ours} AND ${VERSION} = ${this.#quote(claim.version)}`;
    await this.#connection.transact([update, `NOTIFY ${NOTICE_CHANNEL}, ${this.#cluster}`], timeoutMs);
  }

  /** Makes whatever `failure` says is missing, or throws it. Only then: even IF NOT EXISTS takes a right to create. */
  async repair(failure: unknown, timeoutMs: number): Promise<void> {
    if (isMissingDatabase(failure)) return this.#connection.createDatabase(timeoutMs);
    if (!isMissingTable(failure)) throw failure;
    const create = [
      `CREATE TABLE IF NOT EXISTS ${this.#table} (
        cluster_name text PRIMARY KEY, holder text, token bigint, lease_ms integer, claim text, seal text)`,
      `CREATE SEQUENCE IF NOT EXISTS ${this.#sequence} MAXVALUE ${Number.MAX_SAFE_INTEGER}`,
    ];
    try {
      await this.#connection.transact([this.#oneAtATime, ...create], timeoutMs);
    } catch (error) {
      if (!isMissingSchema(error)) throw error;
      const createSchema = `CREATE SCHEMA IF NOT EXISTS ${this.#schema}`;
      await this.#connection.transact([this.#oneAtATime, createSchema, ...create], timeoutMs);
    }
  }
}
