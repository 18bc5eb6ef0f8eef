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
import { upTo } from '../support/stage.ts';

describe.skipIf(noHosts)('on test hosts', () => {
  async function three(options = {}) {
    const { hosts } = await testHosts(3);
    const seeds = hosts.map(({ address }) => address);
    const { start } = realCluster({ ...ON_HOST, quorum: 'seeds', seeds, failureTimeoutMs: HASTY_MS, ...options });
    const members = await Promise.all(hosts.map((host, index) => start('abc'[index], {}, { host })));
    await untilPrimary(...members);
    return { hosts, members };
  }

  const firewall = (host, hook: string, ...rules: string[]) =>
    host.nft([
      'add table ip wall',
      `add chain ip wall rules { type filter hook ${hook} priority 0; }`,
      ...rules.map((rule) => `add rule ip wall rules ${rule}`),
    ]);

  test.each([
    ['the interface is missing', { bind: 'eth7' }, 'eth7'],
    ['the group is of another family', { multicast: { address: 'ff15::1' } }, `${INTERFACE} has no IPv6 address`],
  ])('%s: connect() rejects, naming the interface and those there are', async (_, options, words) => {
    const [host] = (await testHosts(1)).hosts;
    const a = await realCluster({ ...ON_HOST, quorum: 1 }).start('a', options, { host });
    const [{ code, message }] = a.all('refused');
    expect([code, await a.exited]).toEqual(['NETWORK', 0]);
    expect(message).toContain(words);
    expect(message.split('There are:')[1]).toContain(`${INTERFACE} (${host.address})`);
  });

  test('a 1 MB message and a burst of 1,000, over a 1,500 B link with a 212,992 B buffer: all arrive intact', async () => {
    const { members } = await three({ receiveBufferBytes: 212_992, failureTimeoutMs: 10 * HASTY_MS });
    const burst = upTo(1000).map((index) => `${index}`.padEnd(1000));
    const [digest] = await Promise.all([members[1].ask('sendBytes', 2 ** 20), members[1].ask('send', ...burst)]);
    await expect.poll(() => members.map((member) => member.all('message').length)).toEqual([1001, 1001, 1001]);
    for (const member of members) expect(member.all('message')).toEqual([digest, ...burst]);
  });

  test('sends to one member keep failing with an error: it is removed, and the error is logged once', async () => {
    const { hosts, members } = await three();
    const [a, b] = members;
    // A packet that is dropped on its way out fails its send with EPERM.
    await Promise.all(hosts.slice(0, 2).map((host) => firewall(host, 'output', `ip daddr ${hosts[2].address} drop`)));
    await untilPrimary(a, b);
    expect(await b.ask('increment')).toBe(1);
    const coordinator = await leaderAmong(a, b);
    await expect.poll(() => coordinator.log.match(/could not be sent/g)).toHaveLength(1);
  });

  test('a firewall cuts the cluster by answering with resets: one primary side', async () => {
    const { hosts, members } = await three({ keepAliveMs: 1000, failureTimeoutMs: 1.5 * HASTY_MS });
    await untilWatching(...members);
    const leader = await leaderAmong(...members);
    const [inside, rest] = [hosts[members.indexOf(leader)], members.filter((member) => member !== leader)];
    const reject = (host, match: string) =>
      firewall(host, 'input', `${match} tcp flags & rst == 0 reject with tcp reset`, `${match} ip protocol udp reject`);
    await Promise.all(hosts.map((host) => reject(host, `ip saddr ${host === inside ? '!=' : '=='} ${inside.address}`)));
    await untilPrimary(...rest);
    await leaderAmong(...rest);

    await expect.poll(() => leader.view.names).toHaveLength(1);
    expect(await leader.ask('status')).toMatchObject({ primary: false, reason: 'minority' });
    expect(members.flatMap((member) => member.all('view')).filter(({ cause }) => cause === 'crash')).toEqual([]);
  });
});
