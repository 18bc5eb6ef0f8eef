import { afterAll, beforeAll, expect, test } from 'vitest';
import { packed } from '../support/packed.ts';
import { living, started, stubbornProgram } from '../support/run.ts';
import { ENDLESS_MS, instances } from './support/locks.ts';
import { PostgresServer, sql } from './support/postgres.ts';
import { relayedDatabase } from './support/relayed.ts';

const coterie = packed({ peers: ['pg'] });
const LEASE_MS = 2500;

let server: PostgresServer;
beforeAll(async () => {
  server = await PostgresServer.create();
});
afterAll(() => server?.close());

/** A master whose link to the database can be cut, and a standby. */
async function pair(leaseMs: number) {
  const { group, url, relay, relayedUrl } = await relayedDatabase(server);
  await group.prime('worker');
  const flags = ['--database', '--lease-ms', `${leaseMs}`, '--grace-ms', '500'];
  const args = ['run', 'worker', ...flags, '--', ...stubbornProgram()];
  const master = coterie.start(args, { COTERIE_DATABASE_URL: relayedUrl });
  const run = await started(master);
  const standby = coterie.start(args, { COTERIE_DATABASE_URL: '', DATABASE_URL: url });
  await expect.poll(() => standby.errors.join()).toContain('stands by');
  const succession = async () => {
    const next = await started(standby);
    expect(living(run.pids)).toEqual([]);
    expect(next.token).toBeGreaterThan(run.token);
  };
  return { master, standby, relay, succession };
}

test('a master that is asked to stop hands over once its program is gone', async () => {
  const { master, succession } = await pair(ENDLESS_MS);
  master.child.kill('SIGTERM');
  await succession();
  expect(await master.exited).toBe(137);
});

test('a standby that is asked to stop never runs the program', async () => {
  const { standby } = await pair(ENDLESS_MS);
  standby.child.kill('SIGTERM');
  expect([await standby.exited, standby.lines]).toEqual([0, []]);
});

test('a master that is cut off ends its program and exits', async () => {
  const { master, relay, succession } = await pair(LEASE_MS);
  relay.cut();
  await succession();
  expect(await master.exited).toBe(3);
});

test('a program that loses the database is asked to stop in time for its grace', async () => {
  const { group, relay, relayedUrl } = await relayedDatabase(server);
  await group.prime('worker');
  const program = ['sh', '-c', 'trap "sleep 0.5; echo stopped; exit" TERM; echo started; sleep 300 & wait'];
  const args = ['run', 'worker', '--database', '--lease-ms', '4000', '--grace-ms', '2000', '--', ...program];
  const master = coterie.start(args, { COTERIE_DATABASE_URL: relayedUrl });
  await expect.poll(() => master.lines).toEqual(['started']);
  relay.cut();
  expect([await master.exited, master.lines]).toEqual([3, ['started', 'stopped']]);
});

test('status and doctor show the locks of a table', async () => {
  const env = { COTERIE_DATABASE_URL: server.url(await server.createDatabase()) };
  expect(await coterie.run(['status', '--database'], env)).toMatchObject({
    code: 3,
    stdout: expect.stringContaining('No lock'),
  });
  const group = instances(env.COTERIE_DATABASE_URL);
  await group.prime('worker');
  const { token } = await group.acquire(group.open({ clusterName: 'worker', name: 'one', leaseMs: ENDLESS_MS }));
  const { code, json } = await coterie.run(['status', '--database', '--json'], env);
  expect([code, json.locks]).toEqual([
    0,
    [{ clusterName: 'worker', state: 'held', holder: 'one', token, leaseMs: ENDLESS_MS }],
  ]);
  await sql(env.COTERIE_DATABASE_URL, `INSERT INTO coterie_lock VALUES ('mailer', 'gone', 1, 100, 'id')`);
  const doctor = await coterie.run(['doctor', '--database'], env);
  expect([doctor.code, doctor.stdout]).toEqual([3, expect.stringContaining('mailer is not renewed by gone')]);
});

test('a paused master loses its program, and exits when it wakes', async () => {
  const { master, succession } = await pair(LEASE_MS);
  master.child.kill('SIGSTOP');
  await succession();
  master.child.kill('SIGCONT');
  expect(await master.exited).toBe(3);
});

test('a killed master takes its program along', async () => {
  const { master, succession } = await pair(LEASE_MS);
  master.child.kill('SIGKILL');
  await succession();
});

test('a wrong password is an error, and is not shown', async () => {
  const COTERIE_DATABASE_URL = server.url().replace('open-sesame', 'not-the-word');
  const { code, stdout, stderr } = await coterie.run(['run', 'worker', '--database', '--', 'echo', 'ran'], {
    COTERIE_DATABASE_URL,
  });
  expect([code, stdout]).toEqual([1, '']);
  expect(stderr).toContain('The database refused the lock');
  expect(stderr).not.toContain('not-the-word');
});
