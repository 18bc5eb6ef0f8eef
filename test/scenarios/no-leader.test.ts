// Schedules that left release 0.1.0 with no leader for good, though a majority was healthy.
import { describe, expect, test } from 'vitest';
import { LAN } from '../support/cluster.ts';
import { Stage, TIMEOUT_MS, upTo, withVoters } from '../support/stage.ts';
import { coordinatorLostAfterSheddingPeer } from './lasting-schedules.ts';

const FIXED_SEEDS = { ...LAN, quorum: 'seeds', multicast: false, seeds: ['127.0.0.1', '127.0.0.2', '127.0.0.3'] };

describe.each([
  ['quorum: 2', { ...LAN, quorum: 2 }],
  ["quorum: 'seeds'", FIXED_SEEDS],
  ['voters', withVoters('abc')],
])('with %s, two of three hosts have a leader', (_, options) => {
  test.each(upTo(4))('after the third has dropped most packets and then lost power: seed %i', async (seed) => {
    const stage = new Stage(options, { seed });
    const [a, b, c] = await stage.cluster('abc');
    await stage.contend(a, b, c);
    stage.sim.link(a, { loss: seed % 2 ? 0.6 : 0.8 });
    await stage.sim.advance(10 * TIMEOUT_MS);
    stage.crash(a, { silent: true });
    await stage.untilPrimary(b, c);
    await stage.sim.until(() => stage.holder);
    expect(stage.unsafe()).toEqual([]);
  });

  test('after the third has shed one of them and then lost power', async () => {
    const stage = await coordinatorLostAfterSheddingPeer(options);
    expect([stage.holder, await stage.read(stage.b), stage.broken()]).toEqual(['b', 1, []]);
  });
});

test('with quorum: 2, two hosts lose power, and one of them comes back: there is a leader', async () => {
  const stage = new Stage({ ...LAN, quorum: 2 });
  const [a, b, c] = await stage.cluster('abc');
  await stage.increment(a);
  for (const member of [a, b]) stage.crash(member, { silent: true });
  await stage.sim.advance(5 * TIMEOUT_MS);
  await stage.untilPrimary(stage.start('b'), c);
  expect(await stage.read(c)).toBe(1);
});

test('on one host, c stalls, and a hangs for good before c is back: there is a leader', async () => {
  const stage = new Stage({});
  const [a, b, c] = await stage.cluster('abc');
  await stage.contend(a, b);
  stage.sim.pause(c, 2 * TIMEOUT_MS);
  await stage.untilPrimary(a, b);
  stage.sim.pause(a, 1e9);
  await stage.sim.until(() => stage.holder === 'b');
  expect(stage.unsafe()).toEqual([]);
});

test('behind a mesh and cached DNS, the elder of two new pods restarts after a rolling update: there is a leader', async () => {
  const stage = new Stage({ ...LAN, multicast: false, seeds: ['members.test'], quorum: 'seeds', exitWatch: false });
  const { sim } = stage;
  const list = (names: string) => Object.assign(sim, { dns: () => [...names].map((name) => sim.hostOf(name)) });
  list('ab');
  const [a, b] = await stage.cluster('ab');
  const d = stage.start('d');
  await stage.untilPrimary(a, b, d);
  await a.close();
  const e = stage.start('e');
  await stage.untilPrimary(b, d, e);
  await b.close();
  await stage.increment(e);
  await sim.advance(4 * TIMEOUT_MS);
  stage.crash(d);
  await sim.advance(1000);
  const again = stage.start('d');
  await sim.advance(10 * TIMEOUT_MS);
  list('de');
  await stage.untilPrimary(again, e);
  expect(await stage.read(again)).toBe(1);
});
