// The tables of a channel's `database`. Each lease and record has a `format`, and a later one is refused.
//
//   coterie_lease   A random `id`, by which members know that they share this arbiter; the `claim`; and its `seal`
//                   (see seal.ts). A claim is { founding, stamp, waitMs, addresses }, with no `founding` if it is
//                   given up or blank.
//   coterie_record  The `head` of the record `seq`, which is a `RecordHead`, and the number of its `parts`.
//   coterie_part    Registry entries, as in a journal's `chunk`. A part counts once a record has its `seq` and `id`.
//                   A snapshot deletes all before it.
import type { QueryResultRow } from 'pg';
import { type DatabaseAddress, parseDatabaseUrl } from '../channel/database.ts';
import { CoterieError } from '../common/errors.ts';
import type { Patience } from './connection.ts';
import type { Driver } from './driver.ts';
import { isMissingTable } from './failures.ts';
import { Pool } from './pool.ts';
import { createMissing } from './schema.ts';

export const FORMAT = 1;

/** Throws for a row that a later release wrote. */
export function checkFormat(format: unknown, table: string): void {
  if (Number(format) === FORMAT) return;
  const message = `${table} has the format ${format}, and this release reads ${FORMAT}. Upgrade Coterie`;
  throw new CoterieError('DATABASE', message);
}

/** One cluster's way to the three tables, on connections of its own. Its fields are quoted for SQL. */
export class ClusterTables {
  readonly quote: (text: string) => string;
  readonly cluster: string;
  readonly lease: string;
  readonly record: string;
  readonly part: string;
  readonly pool: Pool;
  readonly #schema: string;

  constructor(driver: Driver, address: DatabaseAddress, cluster: string) {
    // The schema is always named: two users' search paths could lead to two tables, and so to two leaders.
    const schema = parseDatabaseUrl(address.connectionString ?? '')?.searchParams.get('schema') || 'public';
    this.#schema = driver.escapeIdentifier(schema);
    this.quote = driver.escapeLiteral;
    this.cluster = this.quote(cluster);
    this.lease = `${this.#schema}.coterie_lease`;
    this.record = `${this.#schema}.coterie_record`;
    this.part = `${this.#schema}.coterie_part`;
    this.pool = new Pool(driver, address);
  }

  /** A statement that has this cluster's writers of one table take turns, for the rest of their transaction. */
  oneAtATime(table: string): string {
    return `SELECT pg_advisory_xact_lock(hashtext(${this.quote(table)}), hashtext(${this.cluster}))`;
  }

  /** Runs a transaction, and makes the tables if they are missing. */
  async transact<Row extends QueryResultRow>(statements: string[], patience: Patience): Promise<Row[]> {
    try {
      return await this.pool.transact(statements, patience);
    } catch (error) {
      if (!isMissingTable(error)) throw error;
      await this.#create(patience);
      return this.pool.transact(statements, patience);
    }
  }

  #create(patience: Patience): Promise<void> {
    return createMissing((statements) => this.pool.transact(statements, patience), {
      schema: this.#schema,
      oneAtATime: `SELECT pg_advisory_xact_lock(hashtext(${this.quote(this.lease)}))`,
      create: [
        `CREATE TABLE IF NOT EXISTS ${this.lease} (
          cluster_name text PRIMARY KEY, format integer NOT NULL, id text NOT NULL, claim jsonb, seal text)`,
        `CREATE TABLE IF NOT EXISTS ${this.record} (
          cluster_name text, seq bigint, format integer NOT NULL, id text NOT NULL, head jsonb NOT NULL,
          parts integer NOT NULL, PRIMARY KEY (cluster_name, seq))`,
        `CREATE TABLE IF NOT EXISTS ${this.part} (
          cluster_name text, seq bigint, id text, number integer, bytes bytea NOT NULL,
          PRIMARY KEY (cluster_name, seq, id, number))`,
      ],
    });
  }
}
