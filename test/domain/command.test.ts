import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { coterie } from '../support/command.ts';
import { realDomain, TOKEN } from './real.ts';
import { configFile, hashOf } from './support.ts';

test('on one machine it finds the master and its token by itself', async () => {
  const { env, folder, start } = realDomain(['m']);
  const [master, host] = [
    start('m', { fixed: true, http: { port: 0 } }),
    start('h', { backup: true, ignore: ['odd'] }),
  ];
  await host.ready();
  const run = (...args: string[]) => coterie.call(['domain', ...args, '--timeout-ms', '60000'], env);

  const hash = hashOf('the app');
  const uploaded = await coterie.run(['domain', 'upload', configFile('the app'), '--timeout-ms', '60000'], env);
  expect(uploaded).toMatchObject({ code: 0, stdout: hash });
  const config = {
    app: { $content: hash },
    odd: ['\u001b[2J\u202e', 'two\nlines', '007', 'true'],
    'a\u0085': { '<<': 1 },
  };
  expect((await run('apply', configFile(config), '--json')).json).toEqual({ revision: 1 });
  const stale = await run('apply', configFile({}), '--revision', '0');
  expect(stale).toMatchObject({ code: 1, stderr: expect.stringMatching(/its revision is 1/) });

  const { stdout } = await run('get');
  expect(stdout).toMatch(/^# revision 1\n[\n -~]+$/);
  await run('apply', configFile(stdout, 'again.yaml'));
  expect([master.revision, master.config]).toEqual([2, config]);

  const saved = join(folder, 'saved');
  await run('download', hash, saved);
  expect(readFileSync(saved, 'utf8')).toBe('the app');
  expect(await run('download', hashOf('other'), saved)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/exists/),
  });
  expect([(await run('download', hashOf('other'), `${saved}2`)).code, existsSync(`${saved}2`)]).toEqual([1, false]);
  expect((await run()).stdout).toMatch(/The master is m, at http.*\n\nHOST.*\nm +fixed +0.0.0 +2 +yes/s);

  await master.stopAll();
  const alone = await run('status', '--member', 'h', '--json');
  expect(alone).toMatchObject({
    code: 3,
    json: { name: 'h', master: null, revision: 2, reason: 'no-quorum', why: expect.stringMatching(/voters/) },
  });
  const own = await run('get', '--member', 'h');
  expect(own).toMatchObject({ code: 0, stderr: expect.stringMatching(/copy of h, as there is no master/) });
  expect(own.stdout).toMatch(/^# revision 2\n# This is the copy of h/);
  expect((await run('get', '--member', 'h', '--json')).json).toEqual({ revision: 2, config, copyOf: 'h' });
  expect((await run('get', '--offline', join(folder, 'h'), '--json')).json).toEqual({ revision: 2, config });
});

test('of two operators who get, edit and apply, the second has a conflict, and a change can be undone', async () => {
  const master = realDomain(['m']).start('m', { fixed: true, http: { port: 0, token: TOKEN } });
  await master.ready();
  await master.update(() => ({ threads: 8, hosts: ['a'] }));
  const run = (...args: string[]) =>
    coterie.call(['domain', ...args, '--url', master.masterUrl, '--timeout-ms', '60000'], {
      COTERIE_DOMAIN_TOKEN: TOKEN,
    });
  const [json, yaml] = await Promise.all([run('get', '--json'), run('get')]);
  const first = configFile(json.stdout.replace('8', '16'));
  const second = configFile(yaml.stdout.replace('- a', '- b'), 'second.yaml');

  await run('apply', first);
  expect(master.config).toEqual({ threads: 16, hosts: ['a'] });
  const [again, conflict, preview] = await Promise.all([
    run('apply', first),
    run('apply', second),
    run('diff', second),
  ]);
  expect(again).toMatchObject({ code: 0, stdout: expect.stringMatching(/already, at revision 2/) });
  expect(conflict).toMatchObject({ code: 1, stderr: expect.stringMatching(/revision is 2.*made from revision 1/) });
  expect(preview.stdout).toMatch(
    /from revision 2 .*\n- threads: 16\n\+ threads: 8\n- hosts\[0]: "a"\n\+ hosts\[0]: "b"$/,
  );

  await run('apply', second, '--force');
  expect((await run('rollback', '--json')).json).toEqual({ revision: 4, restores: 2 });
  const [history, last, moved] = await Promise.all([run('history'), run('diff', '--json'), run('move', 'm')]);
  expect(history.stdout).toMatch(/\n4 +\S+Z +m +rollback to 2 +complete\n3 .* update/);
  expect(last.json).toMatchObject({ from: 3, to: 4, changes: [{ path: ['threads'], from: 8, to: 16 }, {}] });
  expect(moved.stdout).toMatch(/^The master is m/);
});

test('a copy that was set aside when the domain lost its state is applied again', async () => {
  // A voter with an empty folder waits out a failure time-out before it founds the cluster.
  const { env, folder, start } = realDomain(['m'], { failureTimeoutMs: 4000 });
  const run = (...args: string[]) => coterie.call(['domain', ...args, '--timeout-ms', '60000'], env);
  const [old, backup] = [start('m', { fixed: true }), start('h', { backup: true })];
  await backup.ready();
  const config = { app: { $content: (await old.upload('app')).hash } };
  await old.update(() => config);
  await expect.poll(() => backup.revision).toBe(1);
  await backup.stopAll();
  await old.stopAll();
  rmSync(join(folder, 'm'), { recursive: true });

  const fresh = start('m', { fixed: true, http: { port: 0 } });
  await fresh.ready();
  const host = start('h', { backup: true });
  await host.ready();
  const superseded = join(folder, 'h/domain/superseded');
  const kept = join(superseded, readdirSync(superseded)[0]);
  await run('upload', join(kept, 'content', hashOf('app')));
  await run('apply', configFile((await run('get', '--offline', kept)).stdout, 'kept.yaml'), '--force');
  await expect.poll(() => host.config).toEqual(config);
});

test('force-primary gives the vote to candidates only, says so, and refuses if there is none', async () => {
  const { env, start } = realDomain(['a', 'b', 'c'], { failureTimeoutMs: 5000 });
  const force = () => coterie.call(['force-primary', '--yes', '--json', '--timeout-ms', '60000'], env);
  const web = start('web', { cached: true });
  await expect.poll(() => web.status().reason).toBe('no-quorum');
  expect(await force()).toMatchObject({
    code: 1,
    json: { error: { message: expect.stringMatching(/promote a backup/) } },
  });

  start('a', { candidate: true });
  await expect.poll(() => web.status().help).toMatch(/goes on with a/);
  expect(await force()).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/the voters are: a\. .*will not vote: web\./),
    json: { voters: [{ name: 'a', voting: true }] },
  });
  await expect.poll(() => web.master?.name).toBe('a');
});

test('with --url it needs no cluster, and says what is wrong', async () => {
  const master = realDomain(['m']).start('m', { fixed: true, http: { port: 0, token: TOKEN } });
  await master.ready();
  const url = ['--url', master.masterUrl];
  const tokenFile = ['--token-file', configFile(`${TOKEN}\r\n`)];
  const patient = ['--timeout-ms', '60000'];
  expect((await coterie.run(['domain', '--json', ...url, ...tokenFile, ...patient])).json).toMatchObject({
    master: 'm',
  });
  const wrong = await coterie.call(['domain', 'get', ...url, ...patient], {
    COTERIE_DOMAIN_TOKEN: 'not-the-right-token',
  });
  expect(wrong).toMatchObject({ code: 1, stderr: expect.stringMatching(/token is missing or wrong/) });
  const bad = await coterie.call(['domain', 'apply', configFile('a: 1\n b: 2', 'bad.yml'), ...url]);
  expect(bad).toMatchObject({ code: 1, stderr: expect.stringMatching(/bad.yml, line 1/) });
  await master.close();
  expect((await coterie.run(['domain', 'get', ...url, ...tokenFile, '--timeout-ms', '500'])).code).toBe(4);
});
