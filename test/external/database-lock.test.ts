import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../src/common/clock.ts';
import { NEW_SEAL } from '../../src/postgres/seal.ts';
import { freePort } from './support/daemon.ts';
import { ENDLESS_MS, ended, instances, SHORT_MS } from './support/locks.ts';
import { PostgresServer, sql, startPooler } from './support/postgres.ts';
import { relayedDatabase } from './support/relayed.ts';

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

function spawnMaster(url: string, clockErrorMs: number, TZ: string) {
  const script = new URL('fixtures/master.js', import.meta.url).pathname;
  const child = spawn(process.execPath, [script, url, `${SHORT_MS}`, `${clockErrorMs}`], { env: { TZ } });
  onTestFinished(() => void child.kill('SIGKILL'));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return { child, read: async () => JSON.parse((await lines.next()).value) };
}

describe.each(['directly', 'through a transaction pooler'])('%s', (route) => {
  const port = () => (route === 'directly' ? server.port : pooler.port);

  test('a standby waits while the master lives, and takes over on close() without waiting out the lease', async () => {
    const { group, url } = await relayedDatabase(server, port());
    await group.prime();
    const [master, standby] = [group.open({ leaseMs: ENDLESS_MS, name: 'one' }), group.open({ leaseMs: ENDLESS_MS })];
    const term = await group.acquire(master);
    const takeover = group.acquire(standby);
    await expect(standby.acquire({ timeoutMs: 200 })).rejects.toMatchObject({ code: 'TIMEOUT' });
    expect(await master.acquire()).toBe(term);
    expect(await sql(url, 'SELECT holder, token FROM coterie_lock')).toEqual([
      { holder: 'one', token: `${term.token}` },
    ]);

    await master.close();
    expect(term.signal.reason.code).toBe('CLOSED');
    expect([master.isLeader, master.term, master.remainingMs]).toEqual([false, undefined, 0]);
    expect(await takeover).toBe(standby.term);
  });

  test('eight that start at once make the database, schema and table, and take turns', async () => {
    const group = instances(server.url(`absent_${port()}`, port()));
    const locks = Array.from({ length: 8 }, () => group.open({ table: 'locks.shop', createDatabase: true }));
    const tokens = await Promise.all(
      locks.map(async (lock) => {
        const { token } = await group.acquire(lock);
        await sql(server.url(), 'SELECT pg_sleep(0.03)');
        await lock.close();
        return token;
      }),
    );
    expect(new Set(tokens).size).toBe(8);
  });

  test('a master that is cut off ends its term before another starts, and stays out until asked', async () => {
    const { group, relay, relayedUrl } = await relayedDatabase(server, port());
    const [master, standby] = [group.open({ url: relayedUrl }), group.open()];
    const term = await group.acquire(master);
    relay.cut();
    const certainUntil = systemClock.now() + master.remainingMs;
    await group.acquire(standby);
    expect(systemClock.now()).toBeGreaterThan(certainUntil);
    expect(term.signal.reason.code).toBe('LOCK_LOST');

    relay.heal();
    await standby.close();
    await group.prime();
    expect(master.isLeader).toBe(false);
    await group.acquire(master);
  });

  test('a wrong or missing password is an error that does not show it', async () => {
    const { group, url } = await relayedDatabase(server, port());
    for (const password of [':not-this-one@', '@']) {
      const error = await group.acquire(group.open({ url: url.replace(/:[\w-]+@/, password) })).catch((e) => e);
      expect(error).toMatchObject({ code: 'DATABASE', message: expect.stringMatching(/password|authentication/) });
      expect(error.message).not.toContain('not-this-one');
    }
  });
});

test('cluster names share a table, and names stay text', async () => {
  const { url } = await relayedDatabase(server);
  const names = ['shop', `o'brien\\'; DROP TABLE coterie_lock; --`, '倉庫 $1'];
  await Promise.all(
    names.map(async (name) => {
      const group = instances(` ${url}\n`);
      await group.prime(name);
      await group.acquire(group.open({ clusterName: ` ${name} `, name, table: 'Coterie_Lock', leaseMs: ENDLESS_MS }));
    }),
  );
  const rows = await sql(url, 'SELECT holder FROM coterie_lock WHERE holder = cluster_name');
  expect(rows.map((row) => row.holder).sort()).toEqual(names.sort());
});

test('a user who may create nothing gets a clear error, and needs only a table that exists', async () => {
  const { group, url, database } = await relayedDatabase(server);
  await sql(url, `CREATE USER clerk PASSWORD 'clerk'; REVOKE CREATE ON SCHEMA public FROM public`);
  const asClerk = (name) =>
    group.open({ url: server.url(name).replace(/admin:[\w-]+/, 'clerk:clerk'), createDatabase: true });
  await expect(asClerk('nowhere').acquire()).rejects.toThrow(/"nowhere" does not exist, and cannot be made/);
  await expect(asClerk(database).acquire()).rejects.toThrow(/permission denied for schema public/);

  await group.prime();
  await sql(url, 'GRANT SELECT, INSERT, UPDATE, DELETE ON coterie_lock TO clerk');
  await sql(url, 'GRANT UPDATE ON SEQUENCE coterie_lock_tokens TO clerk');
  await group.acquire(asClerk(database));
});

test("somebody else's table is an error, and is left alone", async () => {
  const { group, url } = await relayedDatabase(server);
  await sql(url, 'CREATE TABLE orders AS SELECT 1 AS id');
  await expect(group.open({ table: 'orders' }).acquire()).rejects.toMatchObject({ code: 'DATABASE' });
  expect(await sql(url, 'SELECT * FROM orders')).toEqual([{ id: 1 }]);
});

test('a mistyped database is an error, and is not made', async () => {
  const acquired = instances(server.url('shpo')).open().acquire();
  await expect(acquired).rejects.toMatchObject({
    code: 'DATABASE',
    message: expect.stringContaining('createDatabase'),
  });
  expect(await sql(server.url(), `SELECT FROM pg_database WHERE datname = 'shpo'`)).toEqual([]);
});

test('races under a serializable default are not taken for an outage', async () => {
  const { group, url, database } = await relayedDatabase(server);
  await sql(url, `ALTER DATABASE ${database} SET default_transaction_isolation = serializable`);
  await group.prime();
  group.warnings.length = 0;
  const locks = Array.from({ length: 8 }, () => group.open({ leaseMs: ENDLESS_MS }));
  await Promise.all(locks.map((lock) => group.acquire(lock).then(() => lock.close())));
  expect(group.warnings).toEqual([]);
});

test('timeoutMs: 0 takes a lock that is free or abandoned, and waits for no master or outage', async () => {
  const { group, relay, relayedUrl } = await relayedDatabase(server);
  const tryOnce = (options) => group.acquire(group.open(options), { timeoutMs: 0 });
  await tryOnce({ url: relayedUrl });
  relay.cut();
  await expect.poll(() => tryOnce({ name: 'heir' }).catch(() => false)).toBeTruthy();

  const other = instances(server.url(await server.createDatabase()));
  await other.prime();
  const endless = () => other.acquire(other.open({ leaseMs: ENDLESS_MS, name: 'one' }), { timeoutMs: 0 });
  await endless();
  await expect(endless()).rejects.toMatchObject({ code: 'TIMEOUT', message: expect.stringContaining('one holds it') });
  await expect(tryOnce({ url: server.url('shop', await freePort()) })).rejects.toThrow('cannot be reached');
});

test('a table of format 1 opens, and a master of 0.1.0 in it is waited out', async () => {
  const { group, url } = await relayedDatabase(server);
  await sql(url, readFileSync(new URL('fixtures/lock-format-1.sql', import.meta.url), 'utf8'));
  // As 0.1.0 renews: it seals the row, notes no time, and goes on only while the claim is its own.
  const renew = (leaseMs) =>
    sql(
      url,
      `UPDATE coterie_lock held SET lease_ms = ${leaseMs}, seal = ${NEW_SEAL} WHERE claim ~ '^[-0-9a-f]{36}$' RETURNING holder`,
    );
  await renew(ENDLESS_MS);
  let refusal: Error;
  const lock = group.open();
  lock.acquire({ timeoutMs: 0 }).catch((error) => (refusal = error));
  await expect.poll(() => renew(ENDLESS_MS).then(() => refusal?.message)).toContain('old holds it');
  await renew(SHORT_MS);
  expect((await group.acquire(lock)).token).toBeGreaterThan(4_000_000_000_000_000);
  expect(await renew(SHORT_MS)).toEqual([]);
});

test('a wait can be given up or closed, and then takes nothing', async () => {
  const { group } = await relayedDatabase(server);
  await group.prime();
  const [impatient, closing] = [group.open({ leaseMs: ENDLESS_MS }), group.open({ leaseMs: ENDLESS_MS })];
  const giveUp = new AbortController();
  const waits = [impatient.acquire({ signal: giveUp.signal }), closing.acquire()].map((wait) => wait.catch((e) => e));
  giveUp.abort();
  await closing.close();
  expect(await Promise.all(waits)).toMatchObject([{ code: 'ABORTED' }, { code: 'CLOSED' }]);
  await expect(closing.acquire()).rejects.toMatchObject({ code: 'CLOSED' });
  await group.acquire(group.open());
});

test('a blip of nearly the whole lease changes nothing', async () => {
  const { group, relay, relayedUrl } = await relayedDatabase(server);
  await group.prime();
  // The test moves the clock, so the outcome does not depend on the machine's speed.
  const leaseMs = 1_000_000;
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'Date'] });
  // Coterie's clock is out of the reach of fake timers.
  using _now = vi.spyOn(systemClock, 'now').mockImplementation(() => Date.now());
  using _after = vi.spyOn(systemClock, 'after').mockImplementation((delayMs, callback) => {
    const timer = setTimeout(callback, Math.max(1, Math.ceil(delayMs)));
    return () => clearTimeout(timer);
  });
  try {
    const master = group.open({ url: relayedUrl, leaseMs });
    const term = await group.acquire(master);
    await vi.advanceTimersByTimeAsync(leaseMs / 20 - 1);
    relay.cut();
    // A reset on the way shifts the attempts, so that one hangs across the end of the blip.
    await vi.advanceTimersByTimeAsync(leaseMs / 4);
    relay.reset();
    await sql(server.url(), 'SELECT 1');
    await vi.advanceTimersByTimeAsync((leaseMs * 3) / 4 - 1);
    relay.heal();
    await vi.advanceTimersByTimeAsync(leaseMs / 50);
    await vi.waitUntil(() => master.remainingMs > leaseMs, { timeout: 10_000, interval: 5 });
    expect(master.term).toBe(term);
    await master.close();
  } finally {
    vi.useRealTimers();
  }
});

test('when the database hangs the master stops, and attempts do not pile up at the server', async () => {
  const { group, url } = await relayedDatabase(server);
  const term = await group.acquire(group.open());
  const admin = new pg.Client(url);
  await admin.connect();
  await admin.query('BEGIN; LOCK TABLE coterie_lock');
  await ended(term);
  await expect.poll(() => sql(url, 'SELECT pid FROM pg_locks WHERE NOT granted')).toEqual([]);
  const takeover = group.acquire(group.open());
  await admin.end();
  await takeover;
});

test('close() returns though the database is silent', async () => {
  const { group, relay, relayedUrl } = await relayedDatabase(server);
  await group.prime();
  const master = group.open({ url: relayedUrl, leaseMs: ENDLESS_MS });
  await group.acquire(master);
  relay.cut();
  await master.close();
  expect(group.warnings.at(-1)).toMatch(/not released/);
});

test('standbys wait for a database that is down at boot, and after a restart one is master', async () => {
  const { group } = await relayedDatabase(server);
  const first = group.open();
  const term = await group.acquire(first);
  await server.stop({ crash: true });
  await ended(term);
  group.warnings.length = 0;
  const waits = [first, group.open(), group.open()].map((lock) => group.acquire(lock));
  await expect.poll(() => group.warnings.join()).toMatch(/Waiting for the database/);
  await server.start();
  expect((await Promise.race(waits)).token).toBeGreaterThan(term.token);
});

test('a master rides out a restart that is shorter than its lease', async () => {
  const { group, url } = await relayedDatabase(server);
  await group.prime();
  const master = group.open({ leaseMs: 60_000 });
  const term = await group.acquire(master);
  const seal = () => sql(url, 'SELECT seal FROM coterie_lock');
  await server.stop();
  await server.start();
  const before = await seal();
  await expect.poll(seal).not.toEqual(before);
  expect(master.term).toBe(term);
});

test('paused and killed masters are replaced, whatever their clocks and zones', async () => {
  const { url, database } = await relayedDatabase(server);
  await sql(url, `ALTER DATABASE ${database} SET timezone = 'Pacific/Pago_Pago'`);
  const yearMs = 365 * 86_400_000;
  const paused = spawnMaster(url, yearMs, 'Pacific/Kiritimati');
  const tokens = [await paused.read()];
  paused.child.kill('SIGSTOP');

  const killed = spawnMaster(`${url}?options=-c%20timezone%3DAsia/Tokyo`, -yearMs, 'America/Lima');
  tokens.push(await killed.read());
  paused.child.stdin.write('\n');
  paused.child.kill('SIGCONT');
  expect(await paused.read()).toBe(false);
  killed.child.kill('SIGKILL');

  const last = spawnMaster(url, 0, 'UTC');
  tokens.push(await last.read());
  expect(tokens[1]).toBeGreaterThan(tokens[0]);
  expect(tokens[2]).toBeGreaterThan(tokens[1]);
  last.child.stdin.end();
  expect(await once(last.child, 'exit')).toEqual([0, null]);
});
