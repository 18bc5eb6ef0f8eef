// A joiner copies a large registry over slow links, while views change and members leave.

import { describe, expect, test } from 'vitest';
import { decode } from '../../protocols/codec.ts';
import { TOPIC } from '../../protocols/events.ts';
import { Registry } from '../../protocols/registry/registry.ts';
import { sleep } from '../../src/common/wait.ts';
import { CLUSTER, cluster, LAN, primary, recordingLogger, simulate } from '../support/cluster.ts';
import { DATABASE, SEEDS, TIMEOUT_MS, upTo, withVoters } from '../support/stage.ts';

const MB = 1_000_000;
const SETTINGS = {
  'one host': () => ({}),
  'quorum: 2': () => ({ ...LAN, quorum: 2 }),
  seeds: () => SEEDS,
  database: () => DATABASE,
  voters: withVoters('abc'),
};

/** Members a, b and c with a registry of this size. Every link then has this rate. */
async function filled(optionsOf, megabytes: number, bitsPerSecond: number) {
  const sim = simulate();
  const copiedBytes = {};
  class Metered extends Registry {
    up(event) {
      const message = event.type === 'message' && event.topic === TOPIC.registry ? decode(event.body) : undefined;
      const { name } = this.context.self;
      if (message?.type === 'piece') copiedBytes[name] = (copiedBytes[name] ?? 0) + message.bytes.length;
      super.up(event);
    }
  }
  const logger = recordingLogger();
  const stack = (layers) => layers.map((layer) => (layer === Registry ? Metered : layer));
  const options = (name) => ({ ...optionsOf(name), name, stack, logger, maxDatagramBytes: 16_000 });
  const old = await cluster(sim, 'abc', options);
  for (const index of upTo(megabytes)) await old[0].registry.put(`key/${index}`, Buffer.alloc(MB, index));
  for (const channel of old) sim.link(channel, { bitsPerSecond });
  const resets = [];
  async function join(name: string) {
    const channel = sim.channel(options(name));
    sim.link(channel, { bitsPerSecond });
    channel.on('reset', (founding) => resets.push(founding));
    await channel.connect(CLUSTER);
    return channel;
  }
  const isWhole = ({ registry }) =>
    upTo(megabytes).every((index) => registry.peek(`key/${index}`)?.value.equals(Buffer.alloc(MB, index)));
  const closeWarnings = () => logger.lines.filter(({ message }) => message.startsWith('close()'));
  return { sim, old, join, isWhole, copiedBytes, resets, closeWarnings };
}

test.each(['one host', 'quorum: 2', 'seeds', 'database'])(
  '%s: each old member closes 1 s after a new one connects, and nothing is lost',
  async (setting) => {
    const hasty = (name) => ({ ...SETTINGS[setting](name), failureTimeoutMs: 800 });
    const { sim, old, join, isWhole, resets, closeWarnings } = await filled(hasty, 5, 20e6);
    const { now } = sim;
    await old[0].registry.put('volatile', 1, { volatile: true });
    const [fresh, closed] = [[], []];
    for (const [index, channel] of old.entries()) {
      fresh.push(await join('def'[index]));
      await sim.advance(1000);
      closed.push(channel.close());
    }
    await sim.run(Promise.all(closed));
    // Or the copies would have fitted in the five time-outs that any close() waits.
    expect(sim.now - now).toBeGreaterThan(1000 + 5 * 800);
    await sim.until(() => primary(fresh));
    expect(fresh.map(isWhole)).toEqual([true, true, true]);
    expect([await fresh[0].registry.get('volatile'), resets, closeWarnings()]).toEqual([1, [], []]);
  },
);

test('eight joiners each copy the registry once', async () => {
  const { sim, old, join, isWhole, copiedBytes } = await filled(SETTINGS.seeds, 2, 50e6);
  const joiners = [];
  for (const name of 'defghijk') {
    joiners.push(await join(name));
    await sim.advance(200);
  }
  await sim.until(() => primary([...old, ...joiners]));
  expect(joiners.every(isWhole)).toBe(true);
  expect(Math.max(...Object.values<number>(copiedBytes))).toBeLessThan(2.6 * MB);
});

describe.each(Object.keys(SETTINGS))('%s', (setting) => {
  test('a copy ends while another member crash-loops and writes go on', async () => {
    const { sim, old, join, isWhole, copiedBytes } = await filled(SETTINGS[setting], 3, 20e6);
    const [, b] = old;
    const d = await join('d');
    let count = 0;
    const writing = (async () => {
      for (; !d.lease; await sleep(b.clock, 20)) count = await b.registry.add('count', 1);
    })();
    let crashes = 0;
    for (; !d.lease && crashes < 40; crashes++) {
      const looper = await join('x');
      await sim.advance(300);
      sim.crash(looper);
    }
    expect(crashes).toSatisfy((number) => number >= 2 && number < 40);
    await sim.run(writing);
    expect([isWhole(d), await d.registry.get('count'), d.registry.peek('count').value]).toEqual([true, count, count]);
    // Each crash may cost the piece that is on its way.
    expect(copiedBytes.d).toBeLessThan(3.2 * MB + crashes * 256 * 1024);
  });
});

test('a copy starts again from the next member when its source crashes', async () => {
  const { sim, old, join, isWhole, copiedBytes } = await filled(SETTINGS.seeds, 3, 20e6);
  const d = await join('d');
  await sim.until(() => copiedBytes.d > MB);
  sim.crash(old[0]);
  await old[1].registry.put('later', 1);
  await sim.until(() => primary([old[1], old[2], d]));
  expect([isWhole(d), d.registry.peek('later').value]).toEqual([true, 1]);
});

test('close() does not wait for ever for a copy that stands still', async () => {
  const { sim, old, join, copiedBytes } = await filled(SETTINGS.seeds, 3, 20e6);
  await join('d');
  await sim.until(() => copiedBytes.d > MB);
  // Heartbeats still pass, so d stays in the view for a while.
  sim.intercept(({ to, bytes }) => to !== 'd' || bytes.length < 1000);
  const { now } = sim;
  await old[1].close();
  expect(sim.now - now).toBeLessThan(6 * TIMEOUT_MS);
});

test.each(['database', 'voters'])('%s: only the source of a copy stays for it', async (setting) => {
  const { sim, old, join, isWhole } = await filled(SETTINGS[setting], 3, 20e6);
  const d = await join('d');
  await old[1].close();
  expect(isWhole(d)).toBe(false);
  await sim.run(old[0].close());
  expect(isWhole(d)).toBe(true);
});
