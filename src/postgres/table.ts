// The lock's SQL. seal.ts says why its row can be trusted.
import { randomUUID } from 'node:crypto';
import type { QueryResultRow } from 'pg';
import { CoterieError } from '../common/errors.ts';
import { type Connection, NOTICE_CHANNEL } from './connection.ts';
import type { Driver } from './driver.ts';
import { describe, isMissingDatabase, isMissingTable } from './failures.ts';
import type { Settings } from './options.ts';
import { createMissing } from './schema.ts';
import { microseconds, NEW_SEAL, VERSION } from './seal.ts';

export interface Row {
  clusterName: string;
  version: string;
  sealed: boolean;
  holder: string | null;
  token: number;
  leaseMs: number;
  /** Whether the holder renewed within its lease, by the server's clock, if it noted the time. Nothing is taken on this. */
  renewedLately: boolean | undefined;
}

/** The row as a master last wrote it. */
export interface Claim {
  id: string;
  token: number;
  version: string;
}

/** A token edited to more than this is ignored, so that tokens stay safe integers. */
const TOKEN = `CASE WHEN token <= ${2 ** 52} THEN token ELSE 0 END`;
const CLOCK = microseconds('clock_timestamp()');
const COLUMNS = `cluster_name, ${VERSION} AS version, seal, holder, ${TOKEN} AS token, lease_ms, claim, ${CLOCK} AS now`;

/** The column `claim` holds the term's id, and the time of its last write. */
const claimColumn = (id: string) => `claim = concat('${id} ', ${CLOCK})`;

function rowOf({ cluster_name, version, seal, holder, token, lease_ms, claim, now }: QueryResultRow): Row {
  const leaseMs = Number(lease_ms);
  const renewedAt = claim?.split(' ')[1];
  const renewedLately = renewedAt && Math.abs(Number(now) - Number(renewedAt)) < leaseMs * 1000;
  return {
    clusterName: cluster_name,
    version,
    sealed: seal === version,
    holder,
    token: Number(token),
    leaseMs,
    renewedLately,
  };
}

export class LockTable {
  readonly #connection: Connection;
  readonly #settings: Settings;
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

  constructor({ escapeIdentifier, escapeLiteral }: Driver, connection: Connection, settings: Settings) {
    const { schema, table, clusterName, name, leaseMs } = settings;
    this.#connection = connection;
    this.#settings = settings;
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
    const select = `SELECT ${COLUMNS} FROM ${this.#table} held WHERE cluster_name = ${this.#cluster}`;
    let rows = await this.#connection.transact([select], { timeoutMs });
    if (rows.length !== 1) {
      const clear = `DELETE FROM ${this.#table} WHERE cluster_name = ${this.#cluster} AND NOT (${this.#ours})`;
      const insert = `
        INSERT INTO ${this.#table} (cluster_name) SELECT ${this.#cluster}
        WHERE NOT EXISTS (SELECT FROM ${this.#table} WHERE cluster_name = ${this.#cluster}) ON CONFLICT DO NOTHING`;
      rows = await this.#connection.transact([this.#oneAtATime, clear, insert, select], { timeoutMs });
    }
    return rows[0] && rows.length === 1 ? rowOf(rows[0]) : undefined;
  }

  /** The rows of all cluster names. */
  async list(timeoutMs: number): Promise<Row[]> {
    const select = `SELECT ${COLUMNS} FROM ${this.#table} held ORDER BY cluster_name`;
    return (await this.#connection.transact([select], { timeoutMs })).map(rowOf);
  }

  /** Takes the lock if the row is still at `version`. Each source of the token covers for the loss of the others. */
  async take(version: string, highestToken: number, timeoutMs: number): Promise<Claim | undefined> {
    const id = randomUUID();
    const sequence = this.#quote(this.#sequence);
    const update = `
      UPDATE ${this.#table} held SET ${this.#holding}, ${claimColumn(id)},
        token = setval(${sequence}, greatest(nextval(${sequence}), ${highestToken + 1}, ${CLOCK}))
      WHERE ${this.#ours} AND ${VERSION} = ${this.#quote(version)} RETURNING token, seal`;
    const [row] = await this.#connection.transact([this.#oneAtATime, update], { timeoutMs });
    return row && { id, token: Number(row.token), version: row.seal };
  }

  /** Resolves to nothing when the row is gone, or is no longer this claim's. */
  async renew(claim: Claim, timeoutMs: number): Promise<Claim | undefined> {
    const update = `
      UPDATE ${this.#table} held SET ${this.#holding}, ${claimColumn(claim.id)}, token = ${claim.token}
      WHERE ${this.#ours} AND split_part(claim, ' ', 1) = '${claim.id}' RETURNING seal`;
    const [row] = await this.#connection.transact([update], { timeoutMs });
    return row && { ...claim, version: row.seal };
  }

  /** Goes by version: a late release that met a restored copy of its claim would free a lock that has moved on. */
  async release(claim: Claim, timeoutMs: number): Promise<void> {
    const update = `
      UPDATE ${this.#table} held SET holder = NULL, claim = NULL, seal = ${NEW_SEAL}
      WHERE ${this.#ours} AND ${VERSION} = ${this.#quote(claim.version)}`;
    await this.#connection.transact([update, `NOTIFY ${NOTICE_CHANNEL}, ${this.#cluster}`], { timeoutMs });
  }

  /** Makes whatever `failure` says is missing, or throws it. */
  async repair(failure: unknown, timeoutMs: number): Promise<void> {
    if (isMissingDatabase(failure)) {
      if (this.#settings.createDatabase) return this.#connection.createDatabase(this.#settings.url, { timeoutMs });
      const message = `${describe(failure)}. Check its name, and then make it, or set the option createDatabase`;
      throw new CoterieError('DATABASE', message, { cause: failure });
    }
    if (!isMissingTable(failure)) throw failure;
    await createMissing((statements) => this.#connection.transact(statements, { timeoutMs }), {
      schema: this.#schema,
      oneAtATime: this.#oneAtATime,
      create: [
        `CREATE TABLE IF NOT EXISTS ${this.#table} (
          cluster_name text PRIMARY KEY, holder text, token bigint, lease_ms integer, claim text, seal text)`,
        `CREATE SEQUENCE IF NOT EXISTS ${this.#sequence} MAXVALUE ${Number.MAX_SAFE_INTEGER}`,
      ],
    });
  }
}
