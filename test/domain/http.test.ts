import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { call, masterOf, realDomain, TOKEN } from './real.ts';
import { hashOf } from './support.ts';

const http = { port: 0, token: TOKEN };

async function fixedMaster(options = {}) {
  const master = realDomain(['m']).start('m', { fixed: true, http, ...options });
  await master.ready();
  return master.masterUrl;
}

async function takenPort() {
  const server = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  return { server, port: server.address().port };
}

test('it listens on loopback, and only /health needs no token', async () => {
  const url = await fixedMaster();
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  for (const authorization of ['', 'Bearer wrong', TOKEN]) {
    for (const path of ['status', 'config', 'nothing'])
      expect((await call(`${url}/${path}`, { headers: { authorization } })).status).toBe(401);
  }
  expect((await fetch(`${url}/health`)).status).toBe(200);
  expect((await call(`${url}/status/?x=1`)).body).toMatchObject({ name: 'm', isMaster: true, masterUrl: url });
  expect((await call(`${url}/constructor`)).status).toBe(404);
  expect((await call(`${url}/config`, { method: 'DELETE' })).status).toBe(405);
});

test('an update needs the current revision and a good body', async () => {
  const url = `${await fixedMaster()}/config`;
  const put = (revision, body) => call(url, { method: 'PUT', body, headers: revision ? { 'if-match': revision } : {} });
  expect(await call(url)).toEqual({ status: 200, etag: '"0"', body: {} });
  expect(await put('"0"', 'threads: 8\n')).toEqual({ status: 200, etag: '"1"', body: { revision: 1 } });
  const large = 'x'.repeat(100_000);
  for (const [revision, body, status, message] of [
    [undefined, '{}', 428, /If-Match/],
    ['*', '{}', 428, /If-Match/],
    ['0', '{}', 412, /its revision is 1/],
    ['1', '{\n  "a": 1\n  "b": 2\n}', 400, /line 3/],
    ['1', `{"a": "${large}",\n"id": 9007199254740993}`, 400, /line 2: As a number/],
    ['1', '', 400, /no configuration/],
    ['1', `a: ${large}`, 400, /must be JSON/],
    ['1', JSON.stringify({ a: large.repeat(50) }), 413, /may take/],
    ['1', JSON.stringify({ a: { $content: hashOf('x') } }), 422, /Upload it first/],
  ]) {
    expect(await put(revision, body)).toMatchObject({ status, body: { message: expect.stringMatching(message) } });
  }
  expect(await call(url)).toEqual({ status: 200, etag: '"1"', body: { threads: 8 } });
  expect((await put('W/"1"', JSON.stringify({ large }))).status).toBe(200);
});

test('the history is read, and a rollback needs the current revision', async () => {
  const url = await fixedMaster();
  await call(`${url}/config`, { method: 'PUT', body: 'n: 1', headers: { 'if-match': '0' } });
  expect((await call(`${url}/history`)).body).toMatchObject({ revisions: [{ revision: 1 }, { revision: 0 }] });
  expect((await call(`${url}/history/1`)).body).toEqual({ n: 1 });
  for (const [query, revision, status] of [
    ['?to=0', '', 428],
    ['?to=0', '0', 412],
    ['', '1', 400],
    ['?to=x', '1', 400],
    ['?to=5', '1', 400],
    ['?to=0', '1', 200],
  ]) {
    const answer = await call(`${url}/rollback${query}`, { method: 'POST', headers: { 'if-match': revision } });
    expect(answer.status).toBe(status);
  }
  expect(await call(`${url}/config`)).toMatchObject({ etag: '"2"', body: {} });
});

test('content goes up and comes down, within its limit', async () => {
  const url = `${await fixedMaster({ maxContentBytes: 1_000_000 })}/content`;
  const body = 'content '.repeat(100_000);
  expect(await call(url, { method: 'POST', body })).toMatchObject({
    status: 201,
    body: { hash: hashOf(body), size: 800_000 },
  });
  expect(hashOf((await call(`${url}/${hashOf(body)}`)).body)).toBe(hashOf(body));
  for (const name of [hashOf('other'), '..%2Fcopy.json']) expect((await call(`${url}/${name}`)).status).toBe(404);
  expect((await call(url, { method: 'POST', body: body + body })).status).toBe(413);
  const unmeasured = new Blob([body, body]).stream();
  expect((await call(url, { method: 'POST', body: unmeasured, duplex: 'half' })).status).toBe(413);
});

test('the port is open only on the master, so candidates can share it', async () => {
  const { server, port } = await takenPort();
  const { start } = realDomain(['a', 'b', 'c'], { failureTimeoutMs: 10_000 });
  const hosts = [...'abc'].map((name) => start(name, { candidate: true, http: { ...http, port } }));
  const first = await masterOf(hosts);
  expect(first.logs).toContainEqual(
    expect.objectContaining({ level: 'error', message: expect.stringMatching(/EADDRINUSE/) }),
  );
  server.close();
  const url = `http://127.0.0.1:${port}`;
  await expect.poll(() => hosts.map(({ masterUrl }) => masterUrl)).toEqual([url, url, url]);
  const other = hosts.find((host) => host !== first);
  await expect(other.update(() => ({}))).rejects.toThrow(`The master is ${first.master.name}, at ${url}`);

  const target = other.status().name;
  expect((await call(`${url}/master?to=nobody`, { method: 'POST' })).status).toBe(400);
  expect((await call(`${url}/master?to=${target}`, { method: 'POST' })).body).toEqual({
    master: target,
    masterUrl: url,
  });

  await other.close();
  const next = await masterOf(hosts);
  await expect.poll(async () => (await call(`${url}/status`)).body.name).toBe(next.master.name);
});

test('with standby the others answer 503, and name the master', async () => {
  const { server, port } = await takenPort();
  const { start } = realDomain(['m']);
  const standby = { http: { ...http, port, standby: true } };
  const master = start('m', { fixed: true, http: { ...http, url: 'https://fleet.example/' } });
  await master.ready();
  await expect(start('g', standby).ready()).rejects.toMatchObject({ code: 'NETWORK' });
  await once(server.close(), 'close');
  await start('h', standby).ready();
  expect((await fetch(`http://127.0.0.1:${port}/health`)).status).toBe(503);
  expect(await call(`http://127.0.0.1:${port}/config`)).toMatchObject({
    status: 503,
    body: { code: 'NOT_MASTER', master: 'm', masterUrl: 'https://fleet.example/' },
  });
});
