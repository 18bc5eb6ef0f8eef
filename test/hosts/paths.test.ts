// Real processes on links that are narrow, wide or slow, and with the TCP port open or closed.
import { describe, expect, onTestFinished, test } from 'vitest';
import { noHosts, ON_HOST, realCluster, untilPrimary } from '../real/support.ts';
import { Network } from '../support/hosts.js';

const BY_SEEDS = { multicast: false, seeds: '10.77.0.1' };

async function three(options: object, mtuBytes = 1500) {
  const network = await Network.create(3, { mtuBytes });
  onTestFinished(() => network.close());
  const { start } = realCluster({ ...ON_HOST, quorum: 2, failureTimeoutMs: 4000, ...options });
  const all = await Promise.all(network.hosts.map((host, index) => start('abc'[index], {}, { host })));
  await untilPrimary(...all);
  const counters = async () => (await all[0].ask('status')).counters;
  return {
    network,
    counters,
    pathTo: async (other: string) => (await counters()).paths.find(({ name }) => name === other),
    /** From the first to all. No view may change meanwhile. */
    async send(bytes: number) {
      const views = all.map((member) => member.all('view').length);
      const digest = await all[0].ask('sendBytes', bytes);
      await expect.poll(() => all.map((member) => member.all('message').at(-1))).toEqual([digest, digest, digest]);
      expect(all.map((member) => member.all('view').length)).toEqual(views);
    },
  };
}

describe.skipIf(noHosts)('on test hosts', () => {
  test('packets grow to jumbo frames, and shrink when a path drops those over 1,280 bytes', async () => {
    const { network, pathTo, send } = await three({}, 9000);
    await send(200_000);
    await expect.poll(() => pathTo('c')).toMatchObject({ datagramBytes: 8972 });
    await network.narrow(network.hosts[2], 1280);
    await send(300_000);
    await expect.poll(() => pathTo('c')).toMatchObject({ datagramBytes: 1252 });
  });

  test('bulk data goes by TCP, and by UDP over a slow link once TCP is dropped', async () => {
    const { network, counters, send } = await three(BY_SEEDS);
    await send(1_000_000);
    await expect.poll(async () => (await counters()).paths.map(({ tcp }) => tcp)).toEqual([true, true]);
    await network.slowDown(network.hosts[2], 10, 4_000_000);
    await send(2_000_000);
    await network.blockTcp();
    await send(2_000_001);
    await expect.poll(async () => (await counters()).paths.map(({ tcp }) => tcp)).toEqual([false, false]);
  });
});
