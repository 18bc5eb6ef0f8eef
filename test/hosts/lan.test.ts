// Real processes on hosts of their own, joined by a private bridge.
import { describe, expect, test } from 'vitest';
import {
  HASTY_MS,
  leaderAmong,
  noHosts,
  ON_HOST,
  realCluster,
  testHosts,
  untilPrimary,
  untilWatching,
} from '../real/support.ts';
import { INTERFACE } from '../support/hosts.js';
import { temporaryFolder } from '../support/processes.ts';

// Voters need no seeds, and do not wait to be counted when all are there.
const byMulticast = (bind: string) => () => ({ bind, voters: ['a', 'b', 'c'], dataDir: temporaryFolder() });
const bySeeds = (bind: string, seeds: string) => () => ({ bind, seeds, multicast: false, quorum: 'seeds' });

describe.skipIf(noHosts)('on a LAN', () => {
  test.each([
    ['IPv4 multicast', byMulticast('10.77.0.0/24'), '10.77.0.1:7800'],
    ['IPv6 multicast', byMulticast('fd77::/64'), '[fd77::1]:7800'],
    ['link-local IPv6 multicast', byMulticast('fe80::/64'), '[fe80::1]:7800'],
    ['IPv4 seeds', bySeeds(INTERFACE, '10.77.0.1,10.77.0.2,10.77.0.3'), '10.77.0.1:7800'],
    ['IPv6 seeds', bySeeds('fd77::/64', 'FD77:0::1 fd77::2 [fd77::3]:7800'), '[fd77::1]:7800'],
  ])('members meet by %s, talk, and see an exit', async (_, options, address) => {
    const { hosts } = await testHosts(3);
    const addresses = (number) =>
      ['fd77', 'fe80'].map((net) => `address add ${net}::${number}/64 dev ${INTERFACE} nodad`);
    await Promise.all(hosts.map((host, index) => host.ip(addresses(index + 1))));
    const { start } = realCluster({ ...ON_HOST, failureTimeoutMs: 5 * HASTY_MS });
    const all = await Promise.all(hosts.map((host, index) => start('abc'[index], options(), { host })));
    await untilPrimary(...all);
    expect((await all[0].ask('status')).self.address).toBe(address);
    const digest = await all[1].ask('sendBytes', 20_000);
    await expect.poll(() => all.map((member) => member.all('message'))).toEqual([[digest], [digest], [digest]]);

    const leader = await leaderAmong(...all);
    const rest = all.filter((member) => member !== leader);
    await untilWatching(...all);
    await leader.kill();
    await untilPrimary(...rest);
    await leaderAmong(...rest);
    expect(rest[0].all('view')).toContainEqual(expect.objectContaining({ cause: 'crash' }));
  });
});
