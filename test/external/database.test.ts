// The option `database`, against a real PostgreSQL and PgBouncer.
import { readFileSync } from 'node:fs';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { Channel, Counter, ReplicatedMap } from '../../src/index.ts';
import { openDatabase } from '../../src/postgres/open.ts';
import { arbiterSuite, claimOf, headOf, promised, storageSuite } from '../support/arbiter-suite.ts';
import { temporaryFolder } from '../support/processes.ts';
import { freePort } from './support/daemon.ts';
import { PostgresServer, sql, startPooler } from './support/postgres.ts';
import { startRelay } from './support/relay.ts';

const SILENT = { debug() {}, info() {}, warn() {}, error() {} };
const read = (path: string) => readFileSync(new URL(path, import.meta.url), 'utf8');

let server: PostgresServer;
let pooler: Awaited<ReturnType<typeof startPooler>>;
beforeAll(async () => {
  server = await PostgresServer.create();
  pooler = await startPooler(server);
});
afterAll(async () => {
  await pooler?.close();
  await server?.close();
});

const newUrl = async () => server.url(await server.createDatabase());

async function open(connectionString: string, cluster = 'shop') {
  const opened = await openDatabase({
    database: { connectionString },
    cluster,
    failureTimeoutMs: 8000,
    arbiterLeaseMs: 0,
  });
  onTestFinished(opened.close);
  return {
    ...opened,
    ...promised(opened.arbiter, 'read', 'swap'),
    ...promised(opened.storage, 'head', 'append', 'load'),
  };
}

function member(database, options = {}) {
  vi.stubEnv('COTERIE_HOME', temporaryFolder());
  const channel = new Channel({ database, multicast: false, arbiterLeaseMs: 500, logger: SILENT, ...options });
  onTestFinished(() => channel.close());
  return channel;
}

/** One run of a script that gives out an invoice number. */
async function nextInvoice(database) {
  await using channel = member(database);
  await channel.connect('shop');
  return await new Counter(channel, 'invoice').increment({ timeoutMs: 60_000 });
}

describe.each(['directly', 'through a pooler, with the worst defaults'])('%s', (route) => {
  async function place() {
    const name = await server.createDatabase();
    if (route === 'directly') return (cluster) => open(server.url(name), cluster);
    const defaults = ['default_transaction_isolation = serializable', 'synchronous_commit = off', "search_path = ''"];
    await sql(server.url(), defaults.map((setting) => `ALTER DATABASE ${name} SET ${setting}`).join(';'));
    return (cluster) => open(server.url(name, pooler.port), cluster);
  }
  arbiterSuite(place);
  storageSuite(place);
});

test('state outlives all members, whether they have a URL, a pooler or a pool', async () => {
  const database = await server.createDatabase();
  const { password } = new URL(server.url());
  const pool = new pg.Pool({ host: '127.0.0.1', port: server.port, user: 'admin', password, database });
  expect(await nextInvoice(server.url(database))).toBe(1);
  expect(await nextInvoice(server.url(database, pooler.port))).toBe(2);
  expect(await nextInvoice(pool)).toBe(3);
});

test("the arbiter's lease is renewed while the application blocks", async () => {
  const pool = new pg.Pool({ connectionString: await newUrl() });
  const channel = member(pool, { arbiterLeaseMs: 2000 });
  await channel.connect('shop');
  await channel.ready();
  const { lease } = channel;
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5000);
  expect(lease.valid).toBe(true);
});

test('a pool with a function for its password runs without the thread', async () => {
  const { password, pathname } = new URL(await newUrl());
  const options = { host: '127.0.0.1', port: server.port, user: 'admin', database: pathname.slice(1) };
  expect(await nextInvoice(new pg.Pool({ ...options, password: () => password }))).toBe(1);
});

test('writes are batched, and the log is compacted', async () => {
  const url = await newUrl();
  const channel = member(url, { arbiterLeaseMs: 2000 });
  await channel.connect('shop');
  await channel.ready();
  const [counter, map] = [new Counter(channel, 'invoice'), new ReplicatedMap(channel, 'files')];
  await Promise.all(Array.from({ length: 500 }, () => counter.increment()));
  expect(Number((await sql(url, 'SELECT max(seq) FROM coterie_record'))[0].max)).toBeLessThan(100);
  for (let round = 0; round < 30; round++) await map.set('one', Buffer.alloc(200_000, round));
  expect(Number((await sql(url, 'SELECT sum(length(bytes)) FROM coterie_part'))[0].sum)).toBeLessThan(2_000_000);
  await channel.close();
  expect(await nextInvoice(url)).toBe(501);
});

test('the lease is renewed while a write of the state is stuck', async () => {
  const url = await newUrl();
  const opened = await open(url);
  const admin = new pg.Client(url);
  await admin.connect();
  await admin.query('BEGIN; LOCK TABLE coterie_part');
  const appended = opened.append(undefined, headOf(1), Array(8).fill(Buffer.alloc(2 ** 19)));
  await expect.poll(() => sql(url, 'SELECT pid FROM pg_locks WHERE NOT granted')).toHaveLength(1);
  expect(await opened.swap(undefined, claimOf('f'))).toBeDefined();
  await admin.end();
  expect(await appended).toBe(true);
});

test('a call does not wait for an earlier one on a link that has gone silent', async () => {
  const relay = await startRelay(server.port);
  onTestFinished(relay.close);
  const opened = await open(server.url(await server.createDatabase(), relay.port));
  relay.cut();
  const first = opened.read().catch(() => 'the first');
  relay.heal();
  expect(await Promise.race([first, opened.read().then(() => 'the second')])).toBe('the second');
});

test('calls to a slow database do not each open a connection', async () => {
  const url = await newUrl();
  const opened = await open(url);
  const admin = new pg.Client(url);
  await admin.connect();
  await admin.query('BEGIN; LOCK TABLE coterie_lease');
  const reads = Promise.all(Array.from({ length: 6 }, () => opened.read()));
  const waiting = () => sql(url, 'SELECT FROM pg_locks WHERE NOT granted');
  await expect.poll(waiting).not.toEqual([]);
  expect((await waiting()).length).toBeLessThan(6);
  await admin.end();
  await reads;
});

test('what a failed write sent ahead is not loaded, and not left', async () => {
  const url = await newUrl();
  const opened = await open(url);
  function* failing() {
    yield* Array(3).fill(Buffer.alloc(2 ** 20));
    throw new Error('cut short');
  }
  for (let tries = 0; tries < 3; tries++)
    await expect(opened.append(undefined, headOf(1), failing())).rejects.toThrow();
  expect([await opened.load(), await sql(url, 'SELECT FROM coterie_part')]).toEqual([[], [{}, {}]]);
  await (await open(url)).append(undefined, headOf(1), []);
  expect(await sql(url, 'SELECT FROM coterie_part')).toEqual([]);
});

test.each([
  ['DELETE FROM coterie_part WHERE seq = 2 AND number = 1', 'lacks a part of the record 2'],
  ['DELETE FROM coterie_record WHERE seq = 1', 'lacks the record 1'],
  ['DELETE FROM coterie_record WHERE seq = 2', 'lacks the record 2'],
  ['UPDATE coterie_record SET format = 2', 'has the format 2'],
])('after %s, the state is refused', async (damage, words) => {
  const url = await newUrl();
  const opened = await open(url);
  for (const seq of [1, 2, 3]) {
    await opened.append(seq > 1 ? headOf(seq - 1) : undefined, headOf(seq), [Buffer.from('a'), Buffer.from('b')]);
  }
  await sql(url, damage);
  await expect(opened.load()).rejects.toThrow(words);
});

test.each([
  'DELETE FROM coterie_lease',
  'DROP SCHEMA public CASCADE',
  `UPDATE coterie_lease SET claim = claim - 'founding'`,
  'TRUNCATE coterie_lease; INSERT INTO coterie_lease SELECT * FROM backup',
])('after %s, the lease does not look free', async (accident) => {
  const url = await newUrl();
  const opened = await open(url);
  const free = await opened.swap(undefined, claimOf(undefined));
  await sql(url, 'CREATE TABLE backup AS SELECT * FROM coterie_lease');
  const held = await opened.swap(free, claimOf('f'));
  await sql(url, accident);
  expect(await opened.read()).toBeUndefined();
  for (const stale of [free, held]) expect(await opened.swap(stale, claimOf('late'))).toBeUndefined();
  expect(await opened.swap(undefined, claimOf('f'))).toBeDefined();
});

test('a leader rides out a restart of the database, and the loss of its tables', async () => {
  const url = await newUrl();
  await nextInvoice(url);
  const channel = member(url, { arbiterLeaseMs: 30_000, failureTimeoutMs: 10_000 });
  await channel.connect('shop');
  await channel.ready();
  const { lease } = channel;
  const counter = new Counter(channel, 'invoice');
  await server.stop({ crash: true });
  const during = counter.increment();
  await server.start();
  expect(await during).toBe(2);
  await sql(url, 'DROP TABLE coterie_lease, coterie_record, coterie_part');
  expect(await counter.increment()).toBe(3);
  await expect.poll(() => sql(url, 'SELECT FROM coterie_lease')).toHaveLength(1);
  expect(channel.lease).toBe(lease);
  await channel.close();
  expect(await nextInvoice(url)).toBe(4);
});

test("a user with few rights is told what is missing, and needs only the manual's SQL", async () => {
  const url = await newUrl();
  await sql(url, `CREATE USER shop PASSWORD 'shop'; REVOKE CREATE ON SCHEMA public FROM public`);
  const asShop = url.replace(/admin:[\w-]+/, 'shop:shop');
  await expect(nextInvoice(asShop)).rejects.toThrow(/permission denied for schema public.*database\.md/);
  await sql(url, /```sql\n([^`]*)/.exec(read('../../docs/database.md'))[1]);
  expect(await nextInvoice(asShop)).toBe(1);
  await sql(url, 'REVOKE DELETE ON coterie_part FROM shop');
  await expect(nextInvoice(asShop)).rejects.toThrow('permission denied for table coterie_part');
  await sql(url, 'CREATE SCHEMA own AUTHORIZATION shop');
  expect(await nextInvoice(`${asShop}?schema=own`)).toBe(1);
});

test('connect() names a wrong password or database, and waits for a server that is down only so long', async () => {
  const wrong = await nextInvoice(server.url().replace('open-sesame', 'not-the-word')).catch((error) => error);
  expect(wrong).toMatchObject({ code: 'DATABASE', message: expect.not.stringContaining('not-the-word') });
  await expect(nextInvoice(server.url('shpo'))).rejects.toThrow('"shpo" does not exist');
  const down = server.url('shop', await freePort());
  await expect(nextInvoice(down)).rejects.toThrow('ECONNREFUSED');
  const patient = member(down, { arbiterLeaseMs: 3_600_000 });
  await expect(patient.connect('shop', { timeoutMs: 100 })).rejects.toMatchObject({ code: 'TIMEOUT' });
});

test('two databases are two arbiters', async () => {
  expect((await open(await newUrl())).arbiter.id).not.toBe((await open(await newUrl())).arbiter.id);
});

test('tables of format 1 open, and those of a later format are refused', async () => {
  const url = await newUrl();
  await sql(url, read('fixtures/database-format-1.sql'));
  await using channel = member(url);
  await channel.connect('shop');
  expect(await new ReplicatedMap(channel, 'prices').get('tea')).toEqual({ cents: 250 });
  await channel.close();
  expect(await nextInvoice(url)).toBe(4);
  await sql(url, 'UPDATE coterie_lease SET format = 2');
  await expect(nextInvoice(url)).rejects.toThrow('has the format 2, and this release reads 1');
});
