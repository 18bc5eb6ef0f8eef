import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { packed } from '../support/packed.ts';
import { realDomain, TOKEN } from './real.ts';
import { configFile, hashOf } from './support.ts';

const coterie = packed();

test('on one machine it finds the master and its token by itself', async () => {
  const { env, folder, start } = realDomain(['m']);
  const [master, host] = [start('m', { fixed: true, http: { port: 0 } }), start('h', { backup: true })];
  await host.ready();
  const run = (...args: string[]) => coterie.run(['domain', ...args, '--timeout-ms', '60000'], env);

  const hash = hashOf('the app');
  expect(await run('upload', configFile('the app'))).toMatchObject({ code: 0, stdout: hash });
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
    json: { name: 'h', master: null, revision: 2, why: expect.stringMatching(/voters/) },
  });
  expect((await run('get', '--offline', join(folder, 'h'), '--json')).json).toEqual({ revision: 2, config });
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
  const wrong = await coterie.run(['domain', 'get', ...url, ...patient], {
    COTERIE_DOMAIN_TOKEN: 'not-the-right-token',
  });
  expect(wrong).toMatchObject({ code: 1, stderr: expect.stringMatching(/token is missing or wrong/) });
  const bad = await coterie.run(['domain', 'apply', configFile('a: 1\n b: 2', 'bad.yml'), ...url]);
  expect(bad).toMatchObject({ code: 1, stderr: expect.stringMatching(/bad.yml, line 1/) });
  await master.close();
  expect((await coterie.run(['domain', 'get', ...url, ...tokenFile, '--timeout-ms', '500'])).code).toBe(4);
});
