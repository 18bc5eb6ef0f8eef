import { afterAll, beforeAll, expect, test } from 'vitest';
import { ENDLESS_MS, ended } from './support/locks.ts';
import { PostgresServer, sql } from './support/postgres.ts';
import { relayedDatabase } from './support/relayed.ts';

let server: PostgresServer;
beforeAll(async () => {
  server = await PostgresServer.create();
});
afterAll(() => server?.close());

// `backup` holds the row as a master had released it, which is the most tempting thing for a standby to find.
const ACCIDENTS = {
  'the row is deleted': 'DELETE FROM coterie_lock',
  'the table is truncated': 'TRUNCATE coterie_lock',
  'the table is dropped': 'DROP TABLE coterie_lock',
  'the schema is dropped': 'DROP SCHEMA public CASCADE',
  'the holder is cleared': 'UPDATE coterie_lock SET holder = NULL, claim = NULL',
  'the lease and token are lowered': 'UPDATE coterie_lock SET lease_ms = 1, token = 1',
  'the token is made huge': 'UPDATE coterie_lock SET token = 9223372036854775807',
  'the sequence is reset': 'ALTER SEQUENCE coterie_lock_tokens RESTART; TRUNCATE coterie_lock',
  'a backup is restored': 'TRUNCATE coterie_lock; INSERT INTO coterie_lock SELECT * FROM backup',
  'a backup is restored beside the row': `ALTER TABLE coterie_lock DROP CONSTRAINT coterie_lock_pkey;
    INSERT INTO coterie_lock SELECT * FROM backup`,
  'a copy takes the place of the table': 'DROP TABLE coterie_lock; ALTER TABLE backup RENAME TO coterie_lock',
};

test.each(Object.entries(ACCIDENTS))('%s while the master is cut off', async (_, accident) => {
  const { group, url, relay, relayedUrl } = await relayedDatabase(server);
  await group.prime();
  await sql(url, 'CREATE TABLE backup AS SELECT * FROM coterie_lock');
  const term = await group.acquire(group.open({ url: relayedUrl }));
  relay.cut();
  await sql(url, accident);
  const { token } = await group.acquire(group.open());
  expect(term.signal.aborted).toBe(true);
  expect(Number.isSafeInteger(token)).toBe(true);
});

test.each(['DELETE FROM coterie_lock', 'DROP TABLE coterie_lock'])('a master that finds %s stops', async (accident) => {
  const { group, url } = await relayedDatabase(server);
  await group.prime();
  const term = await group.acquire(group.open({ leaseMs: 20_000 }));
  await sql(url, accident);
  await ended(term);
  expect(term.signal.reason.message).toMatch(/removed|does not exist/);
});

test('a released table that was moved aside comes back', async () => {
  const { group, url, relay, relayedUrl } = await relayedDatabase(server);
  await group.prime();
  await sql(url, 'ALTER TABLE coterie_lock RENAME TO aside');
  const term = await group.acquire(group.open({ url: relayedUrl }));
  relay.cut();
  await sql(url, 'DROP TABLE coterie_lock; ALTER TABLE aside RENAME TO coterie_lock');
  await group.acquire(group.open());
  expect(term.signal.aborted).toBe(true);
});

test("the server's files are restored to when the lock was free", async () => {
  const { group, relay, relayedUrl } = await relayedDatabase(server);
  await group.prime();
  const restore = await server.backUp();
  const leaseMs = 3000;
  const term = await group.acquire(group.open({ url: relayedUrl, leaseMs }));
  relay.cut();
  await server.stop({ crash: true });
  await restore();
  await server.start();
  await group.acquire(group.open({ leaseMs }));
  expect(term.signal.aborted).toBe(true);
});

test('the database is dropped while no instance runs', async () => {
  const { group, database } = await relayedDatabase(server);
  await group.prime();
  const before = group.lastToken;
  await sql(server.url(), `DROP DATABASE ${database} WITH (FORCE)`);
  expect((await group.acquire(group.open({ createDatabase: true }))).token).toBeGreaterThan(before);
});

test('with synchronous_commit off, a backend crashes just after the lock was taken', async () => {
  const { group, url, database, relay, relayedUrl } = await relayedDatabase(server);
  await sql(url, `ALTER DATABASE ${database} SET synchronous_commit = off`);
  await sql(url, `ALTER SYSTEM SET wal_writer_delay = '10s'`);
  await sql(url, 'SELECT pg_reload_conf()');
  await group.prime();
  await sql(url, 'CHECKPOINT');
  await group.acquire(group.open({ url: relayedUrl, leaseMs: ENDLESS_MS, name: 'master' }));
  relay.cut();
  const [{ pid }] = await sql(url, `SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'`);
  process.kill(pid, 'SIGKILL');
  await expect.poll(() => sql(url, `SELECT FROM pg_stat_activity WHERE pid = ${pid}`)).toEqual([]);
  await expect(group.open().acquire({ timeoutMs: 0 })).rejects.toThrow('master holds it');
});

test("tokens that are ahead of the server's clock go on rising when the table is lost", async () => {
  const { group, url } = await relayedDatabase(server);
  await group.prime();
  await sql(url, `UPDATE coterie_lock SET token = ${2 ** 52}`);
  await group.prime();
  await sql(url, 'DROP TABLE coterie_lock');
  expect((await group.acquire(group.open())).token).toBeGreaterThan(2 ** 52);
});

test("a standby with a short lease waits out the master's longer one", async () => {
  const { group, relay, relayedUrl } = await relayedDatabase(server);
  await group.prime();
  const term = await group.acquire(group.open({ url: relayedUrl, leaseMs: 1500 }));
  relay.cut();
  await group.acquire(group.open());
  expect(term.signal.aborted).toBe(true);
});
