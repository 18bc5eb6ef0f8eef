// The environment of the Compose recipe, on test hosts beside a real PostgreSQL. Docker itself is not run.
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { GATEWAY_ADDRESS, openGateway } from '../support/gateway.js';
import { INTERFACE } from '../support/hosts.js';
import { App, COTERIE, coterieOn, readRecipe, settled, testHosts } from './support/deployed.ts';
import { PostgresServer } from './support/postgres.ts';

let server: PostgresServer;
beforeAll(async () => {
  server = await PostgresServer.create();
});
afterAll(() => server?.close());

async function compose() {
  const [gateway, ...hosts] = (await testHosts(3)).hosts;
  onTestFinished(await openGateway(gateway, server.port));
  const env = {
    ...parse(readRecipe('compose.yaml')).services.orders.environment,
    COTERIE_BIND: INTERFACE,
    COTERIE_SECRET: 'a secret for the tests',
    COTERIE_DATABASE_URL: server.url(await server.createDatabase()).replace('127.0.0.1', GATEWAY_ADDRESS),
    COTERIE_FAILURE_TIMEOUT_MS: '3000',
    COTERIE_ARBITER_LEASE_MS: '2000',
  };
  return { gateway, hosts, env };
}

test('of two replicas either may be killed or fall silent, and the state outlives both', async () => {
  const { gateway, hosts, env } = await compose();
  const apps = hosts.map((host) => new App(host, env));
  const killed = await settled(apps);
  const elder = apps.find((app) => app !== killed);
  expect(JSON.parse(await coterieOn(gateway, ['status', '--json'], env)).members).toHaveLength(2);
  expect(await coterieOn(gateway, ['doctor'], env)).toContain('The database answers');

  await killed.stop('SIGKILL');
  const younger = new App(killed.host, env);
  expect(await settled([elder, younger])).toBe(elder);
  await elder.host.setLink(false);
  await settled([younger]);
  expect(elder.runsMailer).toBe(false);

  await Promise.all([elder, younger].map((app) => app.stop('SIGKILL')));
  const last = await settled([new App(younger.host, env)]);
  const batches = [killed, elder, younger, last].flatMap((app) => app.batches);
  expect(batches).toEqual([...new Set(batches)].sort((a, b) => a - b));
  expect(last.token).toBeGreaterThan(younger.token);
});

test('coterie run --cron runs each tick on one of two hosts', async () => {
  const { hosts, env } = await compose();
  const args = [
    'run',
    'report',
    '--cluster',
    'orders',
    '--cron',
    '* * * * * *',
    '--',
    'sh',
    '-c',
    'echo tick $COTERIE_SCHEDULED_AT',
  ];
  const wrappers = hosts.map((host) => new App(host, env, undefined, [COTERIE, ...args]));
  const ticksOf = ({ lines }) => lines.filter((line) => line.startsWith('tick'));
  await expect
    .poll(() => coterieOn(hosts[0], ['status'], env).catch(() => ''), { interval: 1000 })
    .toMatch(/10\.77\.0\.2.*10\.77\.0\.3|10\.77\.0\.3.*10\.77\.0\.2/s);
  await expect.poll(() => wrappers.flatMap(ticksOf).length).toBeGreaterThan(1);
  const first = wrappers.find((wrapper) => ticksOf(wrapper).length > 0);
  await first.stop('SIGKILL');
  await expect.poll(() => wrappers.every((wrapper) => ticksOf(wrapper).length > 0)).toBe(true);
  expect([...new Set(wrappers.flatMap(ticksOf))]).toEqual(wrappers.flatMap(ticksOf));
});
