import { parseEnv } from 'node:util';
import { expect, test } from 'vitest';
import { App, readRecipe, settled, testHosts } from './support/deployed.ts';

const onTestLan = (name: string) => readRecipe(name).replaceAll('192.168.1.0/24', '10.77.0.0/24');
const env = { ...parseEnv(onTestLan('lan.env')), COTERIE_SECRET: 'a secret for the tests' };

test('three hosts meet through the ports of the firewall, and fail over', async () => {
  const network = await testHosts(3);
  for (const host of network.hosts) {
    await host.run('nft', [onTestLan('firewall.nft').replace('jump coterie', '')]);
  }
  const apps = network.hosts.map((host) => new App(host, env));
  for (const app of apps) await expect.poll(() => app.last('not primary')).toContain('has 1 of the 2 members');

  for (const host of network.hosts) await host.nft(['add rule inet filter input jump coterie']);
  const first = await settled(apps);
  const others = apps.filter((app) => app !== first);

  await network.split(
    [first.host],
    others.map(({ host }) => host),
  );
  const second = await settled(others);
  await expect.poll(() => first.runsMailer).toBe(false);
  expect(second.token).toBeGreaterThan(first.token);
  await network.heal();
  expect(await settled(apps)).toBe(second);

  // Only the TCP port can tell a crash from silence.
  await second.stop('SIGKILL');
  const third = await settled(apps.filter((app) => app !== second));
  expect(third.last('view')).toContain('after a crash');
  expect(third.token).toBeGreaterThan(second.token);
});
