import { callbackify } from 'node:util';
import type { RecordHead, Storage } from '../../protocols/host.ts';
import { CoterieError } from '../common/errors.ts';
import { newId } from '../common/ids.ts';
import { type ClusterTables, checkFormat, FORMAT } from './cluster-tables.ts';
import type { Patience } from './connection.ts';

/** More than this is sent in several transactions, so that none holds a pooler's connection or this thread for long. */
const MESSAGE_BYTES = 2 ** 20;

/**
 * The log of a cluster in PostgreSQL. A record's parts are written first, under an id of their own. They count once
 * a row with that id is in the table of records, so a large record is atomic though no transaction is ever left open.
 */
export class DatabaseStorage implements Storage {
  readonly head: Storage['head'] = callbackify(() => this.#head());
  readonly load: Storage['load'] = callbackify(() => this.#load());
  readonly append: Storage['append'] = callbackify(
    (last: RecordHead | undefined, head: RecordHead, parts: Iterable<Uint8Array>) => this.#append(last, head, parts),
  );
  readonly #tables: ClusterTables;
  readonly #patience: Patience;
  readonly #ours: string;
  /** Deletes what the last append that failed may have left, so that retries do not fill the disk. */
  #cleanUp: string | undefined;

  constructor(tables: ClusterTables, patience: Patience) {
    this.#tables = tables;
    this.#patience = patience;
    this.#ours = `cluster_name = ${tables.cluster}`;
  }

  async #head(): Promise<RecordHead | undefined> {
    const { record } = this.#tables;
    const select = `SELECT format, head::text FROM ${record} WHERE ${this.#ours} ORDER BY seq DESC LIMIT 1`;
    const [row] = await this.#tables.transact([select], this.#patience);
    if (row) checkFormat(row.format, record);
    return row && JSON.parse(row.head);
  }

  async #append(last: RecordHead | undefined, head: RecordHead, parts: Iterable<Uint8Array>): Promise<boolean> {
    const { record, part, cluster, quote } = this.#tables;
    const id = quote(newId());
    const here = `${this.#ours} AND seq = ${head.seq}`;
    const counts = `EXISTS (SELECT FROM ${record} WHERE ${here} AND id = ${id})`;
    const discard = `DELETE FROM ${part} WHERE ${here} AND id = ${id} AND NOT ${counts}`;
    const follows = `
      (SELECT concat(seq, ' ', head->>'founding') FROM ${record} WHERE ${this.#ours} ORDER BY seq DESC LIMIT 1)
      IS NOT DISTINCT FROM ${last ? quote(`${last.seq} ${last.founding}`) : 'NULL'}`;
    if (this.#cleanUp) await this.#write([this.#cleanUp]);
    this.#cleanUp = discard;

    const { inserts, count } = await this.#sendAhead(`${cluster}, ${head.seq}, ${id}`, parts);
    const superseded = head.snapshot ? [record, part] : [];
    const [outcome] = await this.#write([
      ...inserts,
      // The parts are counted, as a failover may have lost those that were sent ahead.
      `INSERT INTO ${record} (cluster_name, seq, format, id, head, parts)
        SELECT ${cluster}, ${head.seq}, ${FORMAT}, ${id}, ${quote(JSON.stringify(head))}, ${count}
        WHERE ${follows} AND (SELECT count(*) FROM ${part} WHERE ${here} AND id = ${id}) = ${count}`,
      discard,
      `DELETE FROM ${part} WHERE ${here} AND id <> ${id} AND ${counts}`,
      ...superseded.map((table) => `DELETE FROM ${table} WHERE ${this.#ours} AND seq < ${head.seq} AND ${counts}`),
      `SELECT 1 WHERE ${counts}`,
    ]);
    this.#cleanUp = undefined;
    return outcome !== undefined;
  }

  /** Writes all but the last few parts. Returns the statements for those, and the number of all. */
  async #sendAhead(key: string, parts: Iterable<Uint8Array>): Promise<{ inserts: string[]; count: number }> {
    const inserts: string[] = [];
    let [count, bytes] = [0, 0];
    for (const part of parts) {
      if (bytes >= MESSAGE_BYTES) {
        await this.#write(inserts.splice(0));
        bytes = 0;
      }
      const text = Buffer.from(part.buffer, part.byteOffset, part.length).toString('base64');
      inserts.push(`
        INSERT INTO ${this.#tables.part} (cluster_name, seq, id, number, bytes)
        VALUES (${key}, ${count++}, decode('${text}', 'base64'))`);
      bytes += part.length;
    }
    return { inserts, count };
  }

  #write(statements: string[]) {
    return this.#tables.transact([this.#tables.oneAtATime(this.#tables.record), ...statements], this.#patience);
  }

  /** One statement reads it all, so that a snapshot that is written meanwhile takes nothing away. */
  async #load(): Promise<Uint8Array[]> {
    const { record, part } = this.#tables;
    const select = `
      SELECT format, head::text, parts, number, encode(bytes, 'base64') AS bytes
      FROM ${record} LEFT JOIN ${part} USING (cluster_name, seq, id) WHERE ${this.#ours} ORDER BY seq, number`;
    const rows = await this.#tables.transact([select], { ...this.#patience, whileSilent: true });
    const parts: Uint8Array[] = [];
    let lastSeq: number | undefined;
    for (let at = 0, row = rows[0]; row; row = rows[at]) {
      checkFormat(row.format, record);
      const { seq, snapshot }: RecordHead = JSON.parse(row.head);
      if (snapshot) parts.length = 0;
      else if (lastSeq !== seq - 1) throw damaged(record, `the record ${seq - 1}`);
      for (let number = 0; number < row.parts; number++) {
        const found = rows[at + number];
        if (found?.head !== row.head || found?.number !== number) throw damaged(part, `a part of the record ${seq}`);
        parts.push(Buffer.from(found.bytes, 'base64'));
      }
      lastSeq = seq;
      at += Math.max(1, row.parts);
    }
    return parts;
  }
}

function damaged(table: string, what: string): CoterieError {
  return new CoterieError('DATABASE', `${table} lacks ${what}. Restore Coterie's tables from one backup`);
}
