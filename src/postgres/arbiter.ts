import { callbackify } from 'node:util';
import type { Arbiter, Claim } from '../../protocols/host.ts';
import { CoterieError } from '../common/errors.ts';
import { newId } from '../common/ids.ts';
import { type ClusterTables, checkFormat, FORMAT } from './cluster-tables.ts';
import type { Patience } from './connection.ts';
import { NEW_SEAL, VERSION } from './seal.ts';

/** A row that says that it is free but has no seal may come from a backup. It counts as no row, which is waited out. */
const EMPTY = `(claim->>'founding' IS NULL AND seal IS DISTINCT FROM ${VERSION})`;

const insertRow = ({ lease, cluster, quote }: ClusterTables, rowId: string) =>
  `INSERT INTO ${lease} (cluster_name, format, id) VALUES (${cluster}, ${FORMAT}, ${quote(rowId)}) ON CONFLICT DO NOTHING`;

/** The arbiter of a cluster: a sealed row in PostgreSQL. */
export class DatabaseArbiter implements Arbiter {
  readonly id: string;
  readonly read: Arbiter['read'] = callbackify(() => this.#read());
  readonly swap: Arbiter['swap'] = callbackify((revision: string | undefined, claim: Claim) =>
    this.#swap(revision, claim),
  );
  readonly #tables: ClusterTables;
  readonly #patience: Patience;
  readonly #rowId: string;

  private constructor(tables: ClusterTables, patience: Patience, database: string, rowId: string) {
    this.id = `the row ${rowId} in the database ${database}`;
    this.#tables = tables;
    this.#patience = patience;
    this.#rowId = rowId;
  }

  /** Makes the row if it is absent. A random id in it names the arbiter, since many URLs may lead to one database. */
  static async open(tables: ClusterTables, patience: Patience): Promise<DatabaseArbiter> {
    const { lease, record, part, cluster } = tables;
    const statements = [
      // These change nothing, but show a missing right now and not at the first failover.
      `UPDATE ${lease} SET seal = seal WHERE false`,
      ...[record, part].flatMap((table) => [
        `INSERT INTO ${table} SELECT * FROM ${table} WHERE false`,
        `DELETE FROM ${table} WHERE false`,
      ]),
      insertRow(tables, newId()),
      `SELECT format, id, current_database() AS database FROM ${lease} WHERE cluster_name = ${cluster}`,
    ];
    const [row] = await tables.transact(statements, patience);
    if (!row) throw new Error(`The cluster's row in ${lease} was deleted as it was made`);
    checkFormat(row.format, lease);
    return new DatabaseArbiter(tables, patience, row.database, row.id);
  }

  async #read(): Promise<{ revision: string; claim: Claim } | undefined> {
    const { lease, cluster } = this.#tables;
    const select = `
      SELECT format, claim::text, ${VERSION} AS version
      FROM ${lease} held WHERE cluster_name = ${cluster} AND (format <> ${FORMAT} OR NOT ${EMPTY})`;
    const [row, twin] = await this.#tables.transact([select], this.#patience);
    if (!row) return undefined;
    if (twin) throw new CoterieError('DATABASE', `${lease} has lost its primary key, and has two rows for ${cluster}`);
    checkFormat(row.format, lease);
    return { revision: row.version, claim: JSON.parse(row.claim) };
  }

  async #swap(revision: string | undefined, claim: Claim): Promise<string | undefined> {
    const tables = this.#tables;
    const { lease, cluster, quote } = tables;
    const unchanged = revision === undefined ? EMPTY : `${VERSION} = ${quote(revision)}`;
    const update = `
      UPDATE ${lease} held SET id = ${quote(this.#rowId)}, claim = ${quote(JSON.stringify(claim))}, seal = ${NEW_SEAL}
      WHERE cluster_name = ${cluster} AND format = ${FORMAT} AND ${unchanged} RETURNING seal`;
    const insert = revision === undefined ? [insertRow(tables, this.#rowId)] : [];
    const [row] = await tables.transact([tables.oneAtATime(lease), ...insert, update], this.#patience);
    return row?.seal;
  }
}
