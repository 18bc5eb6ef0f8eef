import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { processDomain } from '../domain/processes.ts';
import { call } from '../domain/real.ts';
import { configFile, hashOf } from '../domain/support.ts';
import { packed } from '../support/packed.ts';
import { Daemon, freePort, needs, serverFolder } from './support/daemon.ts';

const coterie = packed();

/** Configured as examples/domain/haproxy.cfg is. */
async function startProxy(ports: number[], check: string) {
  const [folder, port] = [await serverFolder('haproxy'), await freePort()];
  const servers = ports.map(
    (port, index) =>
      `  server s${index} 127.0.0.1:${port} check inter 200ms rise 1 fall 1 on-marked-down shutdown-sessions`,
  );
  const timeouts = ['connect 2s', 'check 10s', 'client 10m', 'server 10m'].map((timeout) => `  timeout ${timeout}`);
  const lines = ['listen domain', '  mode http', `  bind 127.0.0.1:${port}`, check, ...timeouts, ...servers, ''];
  await writeFile(join(folder, 'haproxy.cfg'), lines.join('\n'), { mode: 0o644 });
  const proxy = new Daemon(folder, [needs('/usr/sbin/haproxy', 'haproxy'), '-db', '-f', 'haproxy.cfg']);
  onTestFinished(() => proxy.stop('SIGKILL').then(() => rm(folder, { recursive: true })));
  await proxy.ready(() => fetch(`http://127.0.0.1:${port}/health`));
  return `http://127.0.0.1:${port}`;
}

test.each([
  ['closed ports and a plain TCP check', false, ''],
  ['standbys that answer 503', true, '  option httpchk GET /health'],
])('the command works through HAProxy across a failover, with %s', async (_, standby, check) => {
  const { start, env } = processDomain();
  const ports = [await freePort(), await freePort(), await freePort()];
  const url = await startProxy(ports, check);
  const run = (...args: string[]) =>
    coterie.run(['domain', ...args, '--url', url, '--json', '--timeout-ms', '60000'], {
      COTERIE_DOMAIN_TOKEN: env.COTERIE_DOMAIN_TOKEN,
    });

  // It starts before there is any master.
  const uploading = run('upload', configFile('the app'));
  const hosts = [...'abc'].map((name, index) =>
    start(name, { candidate: true, http: { port: ports[index], standby } }),
  );
  const app = { $content: (await uploading).json.hash };
  expect((await run('apply', configFile({ app }))).json).toEqual({ revision: 1 });
  const { master } = (await run('status')).json;
  const others = ports.filter((_, index) => hosts[index].name !== master);
  for (const host of hosts) await host.report();
  for (const port of others) {
    const answer = await call(`http://127.0.0.1:${port}/status`).then(
      ({ status }) => status,
      ({ cause }) => cause.code,
    );
    expect(answer).toBe(standby ? 503 : 'ECONNREFUSED');
  }

  hosts.find(({ name }) => name === master).child.kill('SIGKILL');
  expect((await run('apply', configFile({ app, threads: 8 }), '--revision', '1')).json).toEqual({ revision: 2 });
  expect((await run('status')).json).toMatchObject({ isMaster: true, master: expect.not.stringMatching(master) });
  await expect.poll(async () => (await call(`${url}/content/${hashOf('the app')}`)).body).toBe('the app');
});
