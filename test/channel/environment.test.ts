import { existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { configure } from '../../src/channel/config.ts';
import { Channel, Counter } from '../../src/index.ts';
import { isContainerMain } from '../../src/node/container.ts';
import { temporaryHome } from '../../src/testing/index.ts';
import { recordingLogger } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';
import { ownCluster, temporaryFolder } from '../support/processes.ts';

function stubHome(path: string) {
  vi.stubEnv('COTERIE_HOME', path);
  onTestFinished(() => void vi.unstubAllEnvs());
}

test.each([
  [['node app.js'], true],
  [['/sbin/docker-init -- node app.js', 'node app.js'], true],
  [['/usr/bin/tini -- npm start', 'npm start', 'sh -c node app.js', 'node app.js'], true],
  [['node /opt/yarn-v1.22.22/bin/yarn.js start', '/bin/sh -c node app.js', 'node app.js'], true],
  [['bash', 'node app.js'], false],
  [['/sbin/init', 'node app.js'], false],
  [['/sbin/docker-init -- bash', 'bash', 'npm start', 'sh -c node app.js', 'node app.js'], false],
  [['node --test', 'node app.test.js'], false],
  // As after `docker exec`.
  [['sh -c sleep infinity', undefined, 'node app.js'], false],
])("the last of the processes %j is a container's main one: %s", (commands, expected) => {
  const proc = temporaryFolder();
  for (const [index, command] of commands.entries()) {
    if (command === undefined) continue;
    mkdirSync(join(proc, `${index + 1}`));
    writeFileSync(join(proc, `${index + 1}/cmdline`), `${command.replaceAll(' ', '\0')}\0`);
    writeFileSync(join(proc, `${index + 1}/status`), `Name:\tx\nPPid:\t${commands[index - 1] ? index : 0}\n`);
  }
  expect(isContainerMain(commands.length, proc)).toBe(expected);
});

test("a container's main process must state bind, unless it is being developed or tested", () => {
  const inContainer = (environment) => configure({}, environment, () => true).bind;
  expect(() => inContainer({ npm_lifecycle_event: 'start' })).toThrow(coded('INVALID_OPTION', 'container', 'bind'));
  const exempt = [{ COTERIE_BIND: 'loopback' }, { NODE_ENV: 'development' }, { npm_lifecycle_event: 'test:unit' }];
  expect(exempt.map(inContainer)).toEqual(['loopback', 'loopback', 'loopback']);
});

test('a user with no home folder is told to set COTERIE_HOME', async () => {
  stubHome('');
  vi.resetModules();
  vi.doMock('node:os', () => ({
    homedir() {
      throw new Error('A system error occurred: uv_os_homedir returned ENOENT');
    },
  }));
  onTestFinished(() => void vi.doUnmock('node:os'));
  const { homeFolder } = await import('../../src/node/home.ts');
  expect(homeFolder).toThrow(coded('INVALID_OPTION', 'no home folder', 'Set COTERIE_HOME'));
});

test.runIf(process.platform === 'linux')('a member says so if its cluster runs with another home too', async () => {
  const { COTERIE_HOME: first, COTERIE_CLUSTER: cluster } = ownCluster();
  const errorsIn = async (home: string, name = cluster) => {
    stubHome(home);
    const logger = recordingLogger();
    const channel = new Channel({ logger, multicast: false, failureTimeoutMs: 1000 });
    onTestFinished(() => channel.close());
    await channel.connect(name);
    return logger.lines.filter(({ level }) => level === 'error').map(({ message }) => message);
  };
  const alias = join(temporaryFolder(), 'alias');
  symlinkSync(first, alias);
  expect(
    [await errorsIn(first), await errorsIn(alias), await errorsIn(temporaryFolder(), `${cluster}2`)].flat(),
  ).toEqual([]);
  expect(await errorsIn(temporaryFolder())).toEqual([expect.stringMatching(/another COTERIE_HOME.*two leaders/)]);
});

test('temporaryHome() starts empty, and leaves nothing', async () => {
  const before = process.env.COTERIE_HOME;
  for (let run = 0; run < 2; run++) {
    const home = temporaryHome();
    const channel = new Channel({ multicast: false });
    await channel.connect('shop');
    expect(await new Counter(channel, 'invoice').increment({ timeoutMs: Infinity })).toBe(1);
    expect(channel.status().storage).toEqual({ kind: 'home', path: expect.stringContaining(home.path) });
    await channel.close();
    home.close();
    expect([existsSync(home.path), process.env.COTERIE_HOME]).toEqual([false, before]);
  }
});
