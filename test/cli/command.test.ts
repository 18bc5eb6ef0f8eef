import { writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { coterie } from '../support/command.ts';
import { temporaryFolder } from '../support/processes.ts';
import { clusterFor, consoleOf, names, PATIENT, SECRET } from './support.ts';

const MAILER = { services: [['singleton', 'mailer']] };

describe('usage', () => {
  test('every command has an example', async () => {
    const check = async (words: string[]): Promise<string[]> => {
      const { stdout } = await coterie.call([...words, '--help']);
      const [, list] = stdout.split('Commands:');
      if (list === undefined) {
        expect(stdout).toMatch(new RegExp(`Examples?:\n.*coterie ${words.join(' ')}`));
        return [words.join(' ')];
      }
      const commands = [...list.matchAll(/^ {2}(?!help|coterie)([a-z-]+) /gm)];
      return (await Promise.all(commands.map(([, name]) => check([...words, name])))).flat();
    };
    expect(await check([])).toEqual(expect.arrayContaining(['status', 'watch', 'singleton', 'force-primary']));
  });

  test.each([
    [['status'], /--cluster/],
    [['status', '--cluster', 'x', '--seeds', 'a:b:c'], /seeds takes/],
    [['status', '--cluster', 'x', '--timeout-ms', 'soon'], /--timeout-ms takes a whole number/],
    [['counter', 'jobs', 'add', '1.5', '--cluster', 'x'], /add takes a whole number, not "1.5"/],
    [['singleton', 'mailer', 'quorum', '--cluster', 'x'], /is written: quorum N/],
    [['singleton', 'mailer', '\x1b[2J', '--cluster', 'x'], /no action "\\u001b\[2J"/],
    [['\x1b[2J'], /unknown command '\\u001b\[2J'/],
  ])('%j is refused', async (args, message) => {
    expect(await coterie.call(args)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringMatching(message) });
  });

  test('with --json, a bad flag is an error in JSON too', async () => {
    const error = { code: 'INVALID_ARGUMENT', message: expect.stringContaining('--jsno') };
    expect(await coterie.run(['status', '--jsno', '--json'])).toMatchObject({ code: 2, json: { error } });
  });

  test('a secret comes from a file, never from a flag, and is not printed', async () => {
    const { stdout: secret } = await coterie.run(['secret']);
    const cluster = clusterFor(coterie);
    await cluster.join('a', { secret });
    const file = join(temporaryFolder(), 'secret');
    writeFileSync(file, `\uFEFF${secret}\r\n`);
    const results = [
      await cluster.run('status', '--secret-file', file),
      await cluster.run('status', `--secret=${secret}`),
      await cluster.run('status', `--secret-file=${secret}`),
      await cluster.run('status', '--timeout-ms', '500'),
    ];
    expect(results.map(({ code }) => code)).toEqual([0, 2, 2, 4]);
    expect(JSON.stringify(results)).not.toContain(secret);
  });

  test('--env-file is read as people save it, below the environment, and a bad line is not repeated', async () => {
    const cluster = clusterFor(coterie);
    await cluster.join('a', { secret: SECRET });
    const { COTERIE_CLUSTER, ...env } = cluster.env;
    const [first, second, bad] = [
      `\uFEFFCOTERIE_SECRET="${SECRET}"\r\n \r\nCOTERIE_HOME=/nonexistent\r\nCOTERIE_CLUSTER=other\r\n`,
      `  # the cluster\nKEY="two\nlines"\n  export COTERIE_CLUSTER=${COTERIE_CLUSTER}\n`,
      `${SECRET}\nCOTERIE_CLUSTER=x\n`,
    ].map((text) => {
      const path = join(temporaryFolder(), '.env');
      writeFileSync(path, text);
      return path;
    });
    const found = await coterie.run(['status', '--env-file', first, `--env-file=${second}`, ...PATIENT], env);
    expect(found).toMatchObject({ code: 0, stderr: '' });
    const refused = await coterie.run(['status', '--env-file', bad], env);
    expect(refused).toMatchObject({ code: 2, stderr: expect.not.stringContaining(SECRET) });
  });
});

describe('status', () => {
  test("shows the view in a member's own environment, and changes nothing", async () => {
    const cluster = clusterFor(coterie);
    const [a] = await cluster.joinAll(['a', 'b\u202e'], { ...MAILER, roles: ['worker'] });
    const status = await cluster.json('status');
    expect(status).toMatchObject({ primary: true, coordinator: 'a', otherViews: [], silent: [] });
    expect(names(status)).toEqual(['a', 'b\u202e']);
    expect(status.singletons).toMatchObject([{ name: 'mailer', primaryProvider: 'a', providers: ['a', 'b\u202e'] }]);

    const views = [...a.lines];
    const own = { COTERIE_NAME: 'a', COTERIE_PORT: status.members[0].address.split(':')[1], NODE_ENV: 'production' };
    const voter = { COTERIE_VOTERS: 'a', COTERIE_DATA_DIR: '/nonexistent' };
    const { code, stdout } = await coterie.run(['status', ...PATIENT], { ...cluster.env, ...own, ...voter });
    expect(code).toBe(0);
    expect(stdout).toMatch(/^Coordinator +a\nPrimary +yes$/m);
    expect(stdout).toMatch(/^b\\u202e +127\.0\.0\.1:\d+ +worker$/m);
    expect(stdout).toMatch(/^mailer +singleton +a +a, b\\u202e +oldest$/m);
    expect(await cluster.json('status', '--member', 'b\u202e')).toMatchObject({
      view: status.view,
      answeredBy: { name: 'b\u202e' },
    });
    expect(a.lines).toEqual(views);
  });

  test('tells no answer from not primary', async () => {
    const cluster = clusterFor(coterie, { COTERIE_QUORUM: '2' });
    expect(await cluster.run('status', '--json')).toMatchObject({ code: 4, json: { error: { code: 'NO_ANSWER' } } });
    // With a quorum, a member that starts alone first waits for others for a share of the failure time-out.
    await cluster.join('a', { failureTimeoutMs: 4000 });
    expect(await cluster.run('status')).toMatchObject({
      code: 3,
      stdout: expect.stringMatching(/PROBLEM +No leader.*1 of the 2.*\n +Start/),
    });
    expect(await cluster.run('counter', 'jobs', 'add', '1')).toMatchObject({
      code: 3,
      stderr: expect.stringContaining('1 of the 2'),
    });
  });

  test('a paused member does not hang it', async () => {
    const cluster = clusterFor(coterie);
    const [a, b] = await cluster.joinAll('ab');
    a.child.kill('SIGSTOP');
    expect(await cluster.json('status')).toMatchObject({ coordinator: 'a', answeredBy: { name: 'b' } });
    expect(await cluster.run('status', '--member', 'a', '--timeout-ms', '500')).toMatchObject({ code: 4 });
    b.child.kill('SIGSTOP');
    expect(await cluster.run('status', '--timeout-ms', '500')).toMatchObject({
      code: 4,
      stderr: expect.stringContaining('paused'),
    });
  });
});

test('singleton moves the service, and keeps the quorum and the choice apart', async () => {
  const cluster = clusterFor(coterie);
  await cluster.joinAll('abc', { services: [...MAILER.services, ['election', 'chief']] });
  const mailer = (...words: string[]) => cluster.json('singleton', 'mailer', ...words);
  const first = await mailer();
  expect(first).toMatchObject({ primaryProvider: 'a', providers: ['a', 'b', 'c'], overridden: false });
  const moved = await mailer('Prefer', 'c, b');
  expect(moved).toMatchObject({ primaryProvider: 'c', policy: { prefer: ['c', 'b'] }, overridden: true });
  expect(moved.token).toBeGreaterThan(first.token);
  expect(await mailer('resign')).toMatchObject({ primaryProvider: 'b' });
  expect(await mailer('quorum', '4')).toMatchObject({
    primaryProvider: null,
    why: expect.stringContaining('3 of the 4'),
    policy: { prefer: ['c', 'b'] },
  });
  expect((await mailer('random')).policy).toEqual({ random: true, quorum: 4 });
  expect(await mailer('default')).toMatchObject({ primaryProvider: 'a', overridden: false });
  expect(await cluster.json('singleton', 'chief', 'position', '-1')).toMatchObject({
    kind: 'election',
    primaryProvider: 'c',
  });
  expect(await cluster.run('singleton', 'mialer', 'random')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('mialer'),
  });
  expect((await cluster.json('singleton')).singletons.map(({ name }) => name)).toEqual(['mailer', 'chief']);
});

test('counter reads and adds', async () => {
  const cluster = clusterFor(coterie);
  await cluster.join('a', { services: [['counter', 'jobs/50%', 7]] });
  expect(await cluster.run('counter', 'jobs/50%', 'add', '-10')).toMatchObject({ code: 0, stdout: '-3' });
  expect(await cluster.json('counter', 'other')).toEqual({ name: 'other', value: 0 });
  const tooFar = await cluster.json('counter', 'jobs/50%', 'add', `${Number.MIN_SAFE_INTEGER}`);
  expect(tooFar).toMatchObject({ error: { code: 'OUT_OF_RANGE' } });
  expect(await cluster.json('counter')).toEqual({ counters: [{ name: 'jobs/50%', value: -3 }], total: 1 });
});

test('processor shows where tasks run, and controls them', async () => {
  const cluster = clusterFor(coterie);
  await cluster.joinAll('ab', { services: [['processor', 'forwarder']] });
  const forwarder = (...words: string[]) => cluster.json('processor', 'forwarder', ...words);
  expect(await forwarder('tasks', '3')).toMatchObject({ active: true, tasks: 3 });
  await expect
    .poll(async () => (await cluster.run('processor')).stdout)
    .toMatch(/^forwarder +active +3 +a \(2\), b \(1\) +0$/m);
  expect(await forwarder('deactivate')).toMatchObject({ active: false, workers: [{ tasks: 0 }, { tasks: 0 }] });
  expect(await forwarder('tasks', 'default')).toMatchObject({ tasks: 1 });
  expect(await forwarder('activate')).toMatchObject({ active: true });
  expect(await forwarder('attempts', 'unlimited')).toMatchObject({ maxAttempts: 'unlimited' });
  expect(await cluster.run('processor', 'fowrarder', 'deactivate')).toMatchObject({ code: 1 });

  await forwarder('attempts', '1');
  await cluster.join('c', { services: [['processor', 'forwarder', { messages: ['no \x1b[2Jgood'] }]] });
  await expect
    .poll(async () => (await cluster.run('processor', 'forwarder')).stdout)
    .toMatch(/State +failed.*no \\u001b\[2Jgood/s);
  const { failed } = await forwarder();
  await forwarder('attempts', '2');
  const retried = await cluster.run('processor', 'forwarder', 'retry', failed[0].id);
  expect(retried).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/after attempt 2.*Retry +\S+ failed again/s),
  });
  expect(await forwarder('timeout-ms', ' 5000')).toMatchObject({ timeoutMs: 5000 });
  expect(await cluster.run('processor', 'forwarder', 'timeout-ms', '1,5')).toMatchObject({ code: 2 });
  expect(await forwarder('redrive')).toMatchObject({ redriven: 0 });
  const dashed = await cluster.run('processor', 'forwarder', ...PATIENT, 'discard', '--', '-Vown');
  expect(dashed.stderr).toMatch(/no failed message.*-Vown/);
  expect(await forwarder('discard')).toMatchObject({ active: true, failed: [] });
});

test('voters adds and removes one', async () => {
  const cluster = clusterFor(coterie, { COTERIE_VOTERS: 'a' });
  for (const name of 'ab') await cluster.join(name, { dataDir: temporaryFolder(), failureTimeoutMs: 10_000 });
  await expect.poll(() => cluster.json('voters')).toEqual({ voters: [{ name: 'a', voting: true, present: true }] });
  expect((await cluster.run('voters', 'add', 'b')).stdout).toMatch(/^a +yes +yes\nb +/m);
  await expect
    .poll(() => cluster.json('voters'))
    .toMatchObject({ voters: [{ name: 'a' }, { name: 'b', voting: true }] });
  expect((await cluster.run('voters', 'add', 'typo')).stderr).toMatch(/^typo counts toward the majority/);
  await cluster.run('voters', 'remove', 'typo');
  expect(await cluster.run('voters', 'remove', 'c')).toMatchObject({ code: 2, stderr: 'coterie: c is not a voter' });
  expect(await cluster.json('voters', 'remove', 'a')).toMatchObject({ voters: [{ name: 'b', voting: true }] });
});

test('voters lists them when the view is not primary too', async () => {
  const cluster = clusterFor(coterie, { COTERIE_VOTERS: 'a,b' });
  await cluster.join('a', { dataDir: temporaryFolder(), failureTimeoutMs: 4000 });
  expect(await cluster.run('voters')).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(/^a +no +yes\nb +no +no\n\nPROBLEM +No leader.*lacks b/m),
  });
});

test('force-primary says what it risks, and needs a confirmation', async () => {
  const cluster = clusterFor(coterie, { COTERIE_QUORUM: '2' });
  await cluster.join('a', { failureTimeoutMs: 4000 });
  expect(await coterie.run(['force-primary', ...PATIENT], cluster.env)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/two leaders.*Not confirmed/s),
  });
  expect(await cluster.run('status')).toMatchObject({ code: 3 });
  const forcing = cluster.start('force-primary', '--json');
  forcing.child.stdin.write(` ${cluster.env.COTERIE_CLUSTER}\r\n`);
  expect(await forcing.exited).toBe(0);
  expect(JSON.parse(forcing.lines[0])).toMatchObject({ primary: true, coordinator: 'a' });
});

test('watch follows the cluster past the death of the member that it asks', async () => {
  const cluster = clusterFor(coterie);
  const [a] = await cluster.joinAll('ab', MAILER);
  const watch = cluster.start('watch', '--json');
  const told = (type: string) => watch.lines.map((line) => JSON.parse(line)).filter((event) => event.type === type);
  const providers = () => told('provider').flatMap(({ primaryProvider }) => primaryProvider ?? []);
  await expect.poll(providers).toEqual(['a']);
  await cluster.join('c');
  await expect.poll(() => told('view').length).toBe(2);
  a.child.kill('SIGKILL');
  await expect.poll(providers).toEqual(['a', 'b']);
  expect(told('view')).toMatchObject([
    { members: ['a', 'b'] },
    { members: ['a', 'b', 'c'], cause: 'join', joined: ['c'] },
    { members: ['b', 'c'], cause: 'crash', left: ['a'] },
  ]);
  watch.child.kill('SIGINT');
  expect(await watch.exited).toBe(0);
});

describe('doctor on one host', () => {
  const problems = ({ findings }) => findings.filter(({ level }) => level === 'problem');

  test('finds nothing wrong with a healthy cluster', async () => {
    const cluster = clusterFor(coterie);
    await cluster.joinAll('ab');
    const healthy = /Using loopback.*goes out and comes back.*b at \S+ answers on UDP and TCP.*is primary/s;
    // The doctor gives members about a second, which a loaded machine may not.
    await expect
      .poll(() => coterie.run(['doctor', ...PATIENT], cluster.env))
      .toMatchObject({ code: 0, stdout: expect.stringMatching(healthy) });
  });

  test('finds a wrong secret, a wrong name and a bad setting', async () => {
    const cluster = clusterFor(coterie);
    await cluster.join('a', { secret: SECRET, failureTimeoutMs: 1000 });
    const { code, json } = await cluster.run('doctor', '--json');
    expect(code).toBe(4);
    expect(problems(json)).toMatchObject([
      { check: 'secret', help: expect.stringContaining('COTERIE_SECRET') },
      { check: 'nobody' },
    ]);
    await expect
      .poll(async () => problems(await cluster.json('doctor', '--cluster', 'other'))[0].check)
      .toBe('cluster');
    expect(problems(await cluster.json('doctor', '--bind', 'nowhere0'))).toMatchObject([{ check: 'settings' }]);
  });

  test('finds a paused member', async () => {
    const cluster = clusterFor(coterie);
    (await cluster.join('a')).child.kill('SIGSTOP');
    expect(problems(await cluster.json('doctor', '--timeout-ms', '500'))[0]).toMatchObject({ check: 'paused' });
  });
});

test('the console serves only its own page, to whoever has the token', async () => {
  const cluster = clusterFor(coterie);
  await cluster.join('a');
  const { url, child, exited } = await consoleOf(cluster);
  const { origin, port, hostname } = new URL(url);
  const statusOf = (to: string, headers = {}, body?: string) =>
    new Promise((resolve, reject) => {
      const sent = request(to, { method: body ? 'POST' : 'GET', headers }, ({ statusCode }) => resolve(statusCode));
      onTestFinished(() => void sent.destroy());
      sent.on('error', reject).end(body);
    });
  const add = JSON.stringify({ id: 'once', command: 'counter', name: 'jobs', words: ['add', '1'] });

  expect(hostname).toBe('127.0.0.1');
  for (const file of ['', 'main.js', 'style.css', 'news']) expect(await statusOf(url + file)).toBe(200);
  const outcome = async () => (await fetch(`${url}actions`, { method: 'POST', headers: { origin }, body: add })).json();
  for (let time = 0; time < 2; time++) await expect.poll(outcome).toEqual({ state: 'done', message: 'jobs is now 1' });
  for (const path of ['/', '/news', `/${'x'.repeat(43)}/`]) expect(await statusOf(origin + path)).toBe(403);
  for (const headers of [
    { origin: 'http://localhost:1' },
    { host: `example.test:${port}` },
    { 'sec-fetch-site': 'same-site' },
  ])
    expect(await statusOf(`${url}actions`, headers, add)).toBe(403);
  expect(await statusOf(`${url}..%2fserver.js`)).toBe(404);
  for (const body of [
    '{',
    'null',
    add.replace('counter', 'echo'),
    add.padEnd(70_000),
    add.replace('"id"', '"di"'),
    add.replace('"1"', '1'),
  ])
    expect(await statusOf(`${url}actions`, {}, body)).toBe(400);
  expect(await cluster.json('counter', 'jobs')).toMatchObject({ value: 1 });

  expect(await cluster.run('console', '--port', port)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('EADDRINUSE'),
  });
  child.kill('SIGTERM');
  expect(await exited).toBe(0);
});
