import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test } from 'vitest';
import { MEMBER, names, SECRET } from '../cli/support.ts';
import { coterie } from '../support/command.ts';
import { INTERFACE, Network, whyNoHosts } from '../support/hosts.js';

const PORT = 7800;

/** A LAN whose last host is the operator's. */
async function lan(memberCount: number, settings = {}) {
  const network = await Network.create(memberCount + 1);
  onTestFinished(() => network.close());
  const member = { COTERIE_BIND: INTERFACE, COTERIE_SECRET: SECRET, COTERIE_PORT: `${PORT}`, COTERIE_CLUSTER: 'lan' };
  const env = { ...process.env, ...member, ...settings };
  const run = async (...args: string[]) => {
    const child = network.hosts.at(-1).spawn(process.execPath, [coterie.bin, ...args, '--json'], { env });
    const [output, [code]] = await Promise.all([text(child.stdout), once(child, 'close')]);
    return { code, ...JSON.parse(output) };
  };
  const join = async (index: number, host = network.hosts[index]) => {
    const args = [fileURLToPath(MEMBER), JSON.stringify({ name: 'abc'[index] })];
    const { stdout } = host.spawn(process.execPath, args, { env, stdio: ['ignore', 'pipe', 'ignore'] });
    for await (const line of createInterface(stdout)) if (line === 'up') return stdout.resume();
    throw new Error('The member did not start');
  };
  return { network, run, join };
}

describe.skipIf(whyNoHosts())('across hosts', () => {
  test('status shows each side of a split, and no view is forced beside a primary one', async () => {
    const { network, run, join } = await lan(3, { COTERIE_QUORUM: '2' });
    const [a, b, c] = network.hosts;
    await network.split([a, b], [c]);
    await Promise.all([0, 1, 2].map((index) => join(index)));
    const sides = async () => {
      const status = await run('status');
      return status.error ?? [status, ...status.otherViews].map((view) => [names(view).sort().join(''), view.primary]);
    };
    await expect.poll(sides).toEqual([
      ['ab', true],
      ['c', false],
    ]);
    await expect.poll(() => run('status', '--member', 'c')).toMatchObject({ code: 3, reason: 'too-few-members' });
    await expect
      .poll(() => run('doctor'))
      .toMatchObject({ code: 1, findings: expect.arrayContaining([expect.objectContaining({ check: 'split' })]) });
    expect(await run('force-primary', '--member', 'c', '--yes')).toMatchObject({
      code: 1,
      error: { code: 'NOT_APPLIED' },
    });
  });

  test('doctor finds a path that drops large packets, a proxy, and a published port that is not advertised', async () => {
    const settings = { COTERIE_QUORUM: '1', COTERIE_MULTICAST: 'false', COTERIE_SEEDS: '10.77.0.1' };
    const { network, run, join } = await lan(2, settings);
    const [a, b] = network.hosts;
    await join(0);
    const findings = async (...flags: string[]) =>
      (await run('doctor', '--timeout-ms', '1000', ...flags)).findings.map(
        ({ level, check, message, help }) => `${level} ${check}: ${message}. ${help}`,
      );
    await expect.poll(findings).toContainEqual(expect.stringMatching(/^ok path: .* carries 1500 bytes/));

    await Promise.all([network.dropOver(1280), a.proxy(PORT)]);
    const narrow = [/^warning path: .* carries 1280 bytes.* MTU to 1280/, /^warning proxy: .* a at 10.77.0.1:7800/];
    await expect.poll(findings).toEqual(expect.arrayContaining(narrow.map((text) => expect.stringMatching(text))));

    await network.heal();
    await network.split([a], [b]);
    await join(1, await b.container(17_800, PORT));
    await expect
      .poll(() => findings('--seeds', '10.77.0.2:17800'))
      .toContainEqual(expect.stringMatching(/^problem advertise: .* 172.17.0.2:7800.* advertise: '10.77.0.2:17800'/));
  });

  test('doctor tells which of TCP, UDP and multicast is blocked', async () => {
    const { network, run, join } = await lan(1, { COTERIE_QUORUM: '1', COTERIE_SEEDS: '10.77.0.1' });
    const [a] = network.hosts;
    await join(0);
    await a.nft(['add table ip wall', 'add chain ip wall input { type filter hook input priority 0; }']);
    const block = (match: string) => a.nft(['flush chain ip wall input', `add rule ip wall input ${match} drop`]);
    const problems = async () =>
      (await run('doctor', '--timeout-ms', '1000')).findings.flatMap(({ level, check }) =>
        level === 'problem' ? check : [],
      );
    await block(`tcp dport ${PORT}`);
    await expect.poll(problems).toEqual(['tcp']);
    await block(`udp dport ${PORT}`);
    await expect.poll(problems).toEqual(['udp']);
    await block('ip daddr 224.0.0.0/4');
    await expect.poll(problems).toEqual(['multicast']);
    await expect.poll(() => run('status', '--multicast', 'false')).toMatchObject({ code: 0, coordinator: 'a' });
  });
});
