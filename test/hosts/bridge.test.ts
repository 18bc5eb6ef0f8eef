import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Network, whyNoHosts } from '../support/hosts.js';

describe.skipIf(whyNoHosts())('test hosts', () => {
  let network: Network;
  let [a, b, c] = [];
  beforeAll(async () => {
    network = await Network.create(3);
    [a, b, c] = network.hosts;
    for (const host of network.hosts) {
      await host.nft(['add table ip test', 'add chain ip test input { type filter hook input priority 0; }']);
    }
  });
  afterAll(() => network.close());

  let port = 5000;
  /** How many of 1,000 datagrams arrive. A last one goes by when the faults are over, so nothing has to time out. */
  async function arrivals(from, to, fault) {
    const [counted, last] = [++port, ++port];
    await to.nft([counted, last].map((port) => `add rule ip test input udp dport ${port} counter drop`));
    const packets = async (port) =>
      Number(new RegExp(`${port} counter packets (\\d+)`).exec(await to.run('nft', ['list ruleset']))[1]);
    const send = (port, count) =>
      from.run(process.execPath, [
        '-e',
        `const socket = dgram.createSocket('udp4');
         const send = (left) => (left ? socket.send('', ${port}, '${to.address}', () => send(left - 1)) : socket.close());
         send(${count});`,
      ]);
    await fault();
    await send(counted, 1000);
    await Promise.all([network.heal(), network.setLoss(0)]);
    await send(last, 1);
    await expect.poll(() => packets(last)).toBe(1);
    return packets(counted);
  }

  test('a split cuts the sides from each other, and only them', async () => {
    expect(await arrivals(a, b, () => network.split([a], [b, c]))).toBe(0);
    expect(await arrivals(b, a, () => network.split([a], [b, c]))).toBe(0);
    expect(await arrivals(b, c, () => network.split([a], [b, c]))).toBeGreaterThan(0);
  });

  test('a block works one way', async () => {
    expect(await arrivals(a, b, () => network.block([a], [b]))).toBe(0);
    expect(await arrivals(b, a, () => network.block([a], [b]))).toBeGreaterThan(0);
  });

  test('loss drops about its share', async () => {
    const arrived = await arrivals(a, b, () => network.setLoss(30));
    expect(arrived).toBeGreaterThan(600);
    expect(arrived).toBeLessThan(800);
    expect(await arrivals(a, b, () => network.setLoss(100))).toBe(0);
  });

  test.each(['reset', 'icmp'])('a rejection by %s makes an open port look closed, until the heal', async (how) => {
    const server = b.spawn(process.execPath, ['-e', `net.createServer((s) => s.end()).listen(${++port}, console.log)`]);
    await once(server.stdout, 'data');
    const call = `net.connect(${port}, '${b.address}', () => console.log('open')).on('error', (e) => console.log(e.code))`;
    await network.reject(how, [a], [b]);
    expect(await a.run(process.execPath, ['-e', call])).toBe('ECONNREFUSED\n');
    await network.heal();
    expect(await a.run(process.execPath, ['-e', call])).toBe('open\n');
  });

  test('a host has no route beyond the bridge', async () => {
    const routes = JSON.parse(await a.run('ip', ['-json', 'route']));
    expect(routes.map((route) => route.dst)).toEqual(['10.77.0.0/24', '224.0.0.0/4']);
  });

  test('even a paused process dies with the one that made the hosts', async () => {
    const script = `
      import { Network } from '${new URL('../support/hosts.js', import.meta.url)}';
      const { bridge, hosts: [host] } = await Network.create(1);
      const child = host.spawn('sh', ['-c', 'echo; exec sleep 100']);
      child.stdout.once('data', () => {
        child.kill('SIGSTOP');
        console.log(JSON.stringify([bridge.pid, host.pid, child.pid]));
      });`;
    const maker = spawn(process.execPath, ['--input-type=module', '-e', script]);
    const pids = JSON.parse((await once(maker.stdout, 'data'))[0]);
    expect(pids.filter(isAlive)).toHaveLength(3);
    maker.kill('SIGKILL');
    await expect.poll(() => pids.filter(isAlive)).toEqual([]);
  });
});

function isAlive(pid) {
  try {
    return !/State:\s+Z/.test(readFileSync(`/proc/${pid}/status`, 'utf8'));
  } catch {
    return false;
  }
}
