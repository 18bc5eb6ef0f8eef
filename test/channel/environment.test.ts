import { existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { configure } from '../../src/channel/config.ts';
import { newId } from '../../src/common/ids.ts';
import { Channel, Counter } from '../../src/index.ts';
import { isContainerMain } from '../../src/node/container.ts';
import { LocalMembers } from '../../src/node/local-members.ts';
import { enrolInOneHome } from '../../src/node/other-homes.ts';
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

test.runIf(process.platform === 'linux')('a cluster that runs with another home refuses a member', async () => {
  const { COTERIE_HOME: first, COTERIE_CLUSTER: cluster } = ownCluster();
  const connect = async (home: string, { name = cluster, nodeEnv = '', ...options } = {}) => {
    stubHome(home);
    vi.stubEnv('NODE_ENV', nodeEnv);
    const channel = new Channel({ logger: recordingLogger(), multicast: false, thread: false, ...options });
    onTestFinished(() => channel.close());
    await channel.connect(name);
    return channel;
  };
  const [alias, second] = [join(temporaryFolder(), 'alias'), temporaryFolder()];
  symlinkSync(first, alias);
  const members = [await connect(first), await connect(alias)];
  await expect(connect(second)).rejects.toEqual(coded('JOIN_REFUSED', `${process.pid}`, 'COTERIE_HOME', second));

  using throwaway = temporaryHome();
  await connect(throwaway.path);
  await connect(temporaryFolder(), { nodeEnv: 'test' });
  await connect(temporaryFolder(), { name: `${cluster}2` });
  await connect(temporaryFolder(), { secret: 'a secret of its own' });
  await connect(temporaryFolder(), { multicast: { port: 27771 } });

  await Promise.all(members.map((member) => member.close()));
  await connect(second);
});

test.runIf(process.platform === 'linux')('two homes that start together do not both get in', async () => {
  const { COTERIE_CLUSTER: cluster } = ownCluster();
  const homes = await Promise.all([1, 2].map(() => LocalMembers.open(temporaryFolder(), cluster, 'one place')));
  for (const locals of homes) onTestFinished(() => locals.close());
  const enrol = (locals) => enrolInOneHome(locals, { id: newId(), address: '127.0.0.1:1' }, '/home', cluster);
  expect((await Promise.allSettled(homes.map(enrol))).map(({ status }) => status)).toContain('rejected');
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
