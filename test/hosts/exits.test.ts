// What proves that a member has ended, and what does not.
import { describe, expect, test } from 'vitest';
import { HASTY_MS, leaderAmong, noHosts, ON_HOST, realCluster, testHosts, untilPrimary } from '../real/support.ts';
import { temporaryFolder } from '../support/processes.ts';

const ON_LAN = { ...ON_HOST, failureTimeoutMs: 5 * HASTY_MS };
const voter = () => ({ voters: ['a', 'b'], dataDir: temporaryFolder() });

/** Waits until the host has so many TCP connections that have carried data both ways. Each end counts as one. */
async function untilTalking(host, count: number) {
  const talking = async () => (await host.run('ss', ['-tni'])).match(/bytes_acked:\d{3,} bytes_received/g)?.length;
  await expect.poll(talking).toBeGreaterThanOrEqual(count);
}

describe.skipIf(noHosts)('an exit', () => {
  test('is not proved by a proxy that closes its connections and its port', async () => {
    const { hosts } = await testHosts(2);
    const endProxy = await hosts[0].proxy(ON_HOST.port);
    const { start } = realCluster(ON_LAN);
    const [a, b] = await Promise.all(hosts.map((host, index) => start('ab'[index], voter(), { host })));
    await untilPrimary(a, b);
    await expect.poll(() => b.log).toContain('A proxy or NAT is on the way');
    const views = b.all('view').length;

    await endProxy();
    const refused = async () => Number((await hosts[1].run('nstat', ['-asz', 'TcpAttemptFails'])).match(/\d+/)[0]);
    await expect.poll(refused).toBeGreaterThan(9);
    await b.ask('send', 'still together');
    await expect.poll(() => a.all('message')).toEqual(['still together']);
    expect(b.all('view')).toHaveLength(views);
  });

  test.each([
    ['loopback', {}],
    ['an interface', { ...ON_LAN, port: 0, voters: ['b'] }],
  ])('is proved between members on %s of one host, with resets in place of an orderly close', async (_, options) => {
    const [host] = (await testHosts(1)).hosts;
    const { start } = realCluster(options);
    const [a, b] = await Promise.all([
      start('a', {}, { host }),
      start('b', 'voters' in options ? { dataDir: temporaryFolder() } : {}, { host }),
    ]);
    await untilPrimary(a, b);
    await untilTalking(host, 4);
    await host.nft([
      'add table ip windows',
      'add chain ip windows out { type filter hook output priority 0; }',
      'add rule ip windows out tcp flags fin drop',
    ]);
    await a.kill();
    await host.resetConnections([{ address: '0.0.0.0/0' }]);
    await untilPrimary(b);
    await leaderAmong(b);
    expect(b.all('view').at(-1).cause).toBe('crash');
  });
});
