// Real processes on networks that change under them, behind NAT, and with the names and DNS that real hosts have.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { HASTY_MS, leaderAmong, noHosts, ON_HOST, realCluster, testHosts, untilPrimary } from '../real/support.ts';
import { INTERFACE } from '../support/hosts.js';
import { temporaryFolder } from '../support/processes.ts';

const ON_LAN = { ...ON_HOST, failureTimeoutMs: HASTY_MS };
/** Addresses prove nothing under this setting, and its views need not be primary. */
const WITH_VOTERS = { ...ON_LAN, voters: ['absent'] };
const failure = (text: string) => [{ code: 'NETWORK', message: expect.stringContaining(text) }];
const untilTogether = (...members) =>
  expect.poll(() => members.map(({ view }) => view.names.length)).toEqual(members.map(() => members.length));

function systemOf(host, hostname: string, texts: Record<string, string>) {
  const folder = temporaryFolder();
  for (const [name, text] of Object.entries(texts)) writeFileSync(join(folder, name), text);
  const files = Object.fromEntries(Object.keys(texts).map((name) => [name, join(folder, name)]));
  return host.withSystem({ hostname, files });
}

describe.skipIf(noHosts)('a network that changes', () => {
  test('a member waits for an address that has gone, and closes when the host gets another', async () => {
    const { hosts } = await testHosts(2);
    const { start } = realCluster({ ...WITH_VOTERS, failureTimeoutMs: HASTY_MS / 2 });
    const [a, b] = await Promise.all(hosts.map((host, index) => start('ab'[index], {}, { host })));
    await untilTogether(a, b);
    await hosts[1].setAddresses();
    await expect.poll(() => [a.view.names, b.log]).toEqual(['a', expect.stringContaining('The address has gone')]);
    await hosts[1].setAddresses(hosts[1].address);
    await untilTogether(a, b);

    await hosts[1].setAddresses('10.77.0.9');
    await expect.poll(() => b.all('failed')).toEqual(failure('has changed to 10.77.0.9'));
  });

  test('a member joins the multicast group again on an interface that was made anew while it was paused', async () => {
    const network = await testHosts(2);
    const [host] = network.hosts;
    const a = await realCluster(WITH_VOTERS).start('a', {}, { host });
    a.child.kill('SIGSTOP');
    await network.replaceInterface(host);
    a.child.kill('SIGCONT');
    await expect.poll(() => host.run('ip', ['maddress', 'show', 'dev', INTERFACE])).toContain('239.255.77.77');
    await network.bridge.nft(['add rule bridge faults splits udp dport 27770 counter']);
    await expect.poll(() => network.bridge.run('nft', ['list', 'ruleset'])).toMatch(/counter packets [1-9]/);
  });

  test('with a quorum, a leader outlasts a link that is down, but not the loss of its address', async () => {
    const [host] = (await testHosts(1)).hosts;
    await host.run('sh', ['-c', 'echo 1 > /proc/sys/net/ipv4/ip_nonlocal_bind']);
    const a = await realCluster({ ...ON_LAN, failureTimeoutMs: 500 }).start('a', { quorum: 1 }, { host });
    await host.setLink(false);
    await expect.poll(() => a.log).toContain('The link is down');
    await leaderAmong(a);
    await host.setAddresses();
    await expect.poll(() => a.all('failed')).toEqual(failure('no longer has the address 10.77.0.1'));
    expect(await a.ask('isLeader')).toBe(false);
  });

  test('before DHCP has answered, a member takes no link-local address, and does not stay alone on IPv6', async () => {
    const [host] = (await testHosts(1)).hosts;
    const { start } = realCluster({ ...WITH_VOTERS, failureTimeoutMs: 200 });
    await host.setAddresses('169.254.0.1');
    await host.ip([`address add fe80::1/64 dev ${INTERFACE} nodad`]);
    expect((await start('a', {}, { host })).all('refused')).toEqual(failure('has only a link-local address'));

    await host.ip([`address add fd77::1/64 dev ${INTERFACE}`]);
    const b = await start('b', {}, { host });
    expect((await b.ask('status')).self.address).toBe('[fd77::1]:7800');
    await host.setAddresses(host.address);
    await expect.poll(() => b.all('failed')).toEqual(failure('got the IPv4 address 10.77.0.1'));
  });
});

describe.skipIf(noHosts)('names and NAT', () => {
  test("seeds may be host names, where each host's own is 127.0.1.1", async () => {
    const { hosts } = await testHosts(2);
    const { start } = realCluster({ ...ON_LAN, seeds: 'a,B.lan', quorum: 'seeds', multicast: false });
    const all = await Promise.all([
      start('a', {}, { host: systemOf(hosts[0], 'a', { hosts: '127.0.1.1 a.lan a\n10.77.0.2\tb.lan b # old\r\n' }) }),
      start('b', {}, { host: systemOf(hosts[1], 'b', { hosts: '127.0.1.1 b.lan b\n10.77.0.1 A.lan A\n' }) }),
    ]);
    await untilPrimary(...all);
    await leaderAmong(...all);
  });

  test("DNS that does not answer holds up neither the application's lookups nor its exit", async () => {
    const [dns, host] = (await testHosts(2)).hosts;
    await dns.nft(['add table ip deaf', 'add chain ip deaf in { type filter hook input priority 0; policy drop; }']);
    const system = systemOf(host, 'a', {
      hosts: '10.77.0.5 database\n',
      'resolv.conf': `nameserver ${dns.address}\noptions timeout:30 attempts:5\n`,
    });
    const options = { seeds: 'a.test,b.test,c.test', failureTimeoutMs: 500 };
    const a = await realCluster(WITH_VOTERS).start('a', options, { host: system });
    await expect.poll(() => a.log).toContain('DNS does not answer');
    expect(await a.ask('lookup', 'database')).toMatchObject({ address: '10.77.0.5' });
    expect(await a.close()).toBe(0);
  });

  test('members behind published ports meet at the addresses that they advertise', async () => {
    const { hosts } = await testHosts(3);
    const places = [await hosts[0].container(17_800, 7800), await hosts[1].container(27_800, 7800), hosts[2]];
    const seeds = ['10.77.0.1:17800', '10.77.0.2:27800', '10.77.0.3:7800'];
    const { start } = realCluster({ ...ON_LAN, seeds, quorum: 'seeds' });
    const all = await Promise.all(
      places.map((host, index) => start('abc'[index], index < 2 ? { advertise: seeds[index] } : {}, { host })),
    );
    await untilPrimary(...all);
    expect((await all[2].ask('status')).view.members.map(({ address }) => address).sort()).toEqual(seeds);
    const digest = await all[0].ask('sendBytes', 20_000);
    await expect.poll(() => all.map((member) => member.all('message'))).toEqual([[digest], [digest], [digest]]);

    await all[0].kill();
    await untilPrimary(all[1], all[2]);
    await leaderAmong(all[1], all[2]);
    expect(all[2].all('view').map(({ cause }) => cause)).not.toContain('crash');
  });
});
