// The runbook "The database is restored" of docs/recovery.md, with the command and a real PostgreSQL.
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ownCluster, startNode, temporaryFolder } from '../support/processes.ts';
import { PostgresServer, sql } from './support/postgres.ts';

const COMMAND = join(import.meta.dirname, '../../dist/src/cli/main.js');
const SCRIPT = join(import.meta.dirname, '../state/script.js');
const TABLES = ['coterie_lease', 'coterie_record', 'coterie_part'];

let server: PostgresServer;
beforeAll(async () => {
  server = await PostgresServer.create();
});
afterAll(() => server?.close());

test('a backup from before the database went back in time brings the newest state back', async () => {
  const url = server.url(await server.createDatabase());
  const env = { ...ownCluster(), COTERIE_DATABASE_URL: url, COTERIE_ARBITER_LEASE_MS: '4000' };
  const run = async (...args: string[]) => {
    const { lines, errors, exited } = startNode(args, env);
    return `${await exited} ${[...lines, ...errors].join('\n')}`;
  };
  const coterie = (...args: string[]) => run(COMMAND, ...args, '--timeout-ms', '1000');
  const file = join(temporaryFolder(), 'backup');

  expect(await run(SCRIPT, 'increment')).toMatch(/^0 1$/m);
  await sql(url, TABLES.map((table) => `CREATE TABLE old_${table} AS SELECT * FROM ${table}`).join(';'));
  expect(await run(SCRIPT, 'increment')).toMatch(/^0 2$/m);
  expect(await coterie('backup', file)).toMatch(/^0 Wrote/);

  const refill = TABLES.map((table) => `INSERT INTO ${table} SELECT * FROM old_${table}`);
  await sql(url, [`TRUNCATE ${TABLES}`, ...refill].join(';'));
  expect(await coterie('restore', file)).toMatch(/^1 .*has state already/ms);
  expect(await coterie('state', 'clear', '--yes')).toMatch(/^0 Cleared the state in the database/);
  expect(await coterie('restore', file)).toMatch(/^0 Restored/);
  expect(await run(SCRIPT, 'increment')).toMatch(/^0 3$/m);
});
