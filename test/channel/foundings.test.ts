import { describe, expect, test } from 'vitest';
import { CLUSTER, cluster, LAN, primary, simulate, together } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';
import { SEEDS, Stage, TIMEOUT_MS, withVoters } from '../support/stage.ts';

function resetsOf(channel) {
  const foundings = [];
  channel.on('reset', (founding) => foundings.push(founding));
  return foundings;
}

describe('reset', () => {
  test('comes for a founding, and not for a join, a failover or a merge', async () => {
    const stage = new Stage();
    const a = stage.start('a');
    const first = resetsOf(a);
    await a.ready();
    const [b, c, d] = [...'bcd'].map((name) => stage.start(name));
    const later = [b, c, d].map(resetsOf);
    await stage.untilPrimary(a, b, c, d);
    stage.crash(a);
    await stage.untilPrimary(b, c, d);
    stage.split([b, c], [d]);
    await stage.untilPrimary(b, c);
    stage.sim.heal();
    await stage.untilPrimary(b, c, d);
    expect([first, ...later]).toEqual([[d.status().founding], [], [], []]);
  });

  test('comes when new members stand in for a lost majority, and they go on from what its survivor has', async () => {
    const sim = simulate();
    const [a, b, c] = await cluster(sim, 'abc', SEEDS);
    const version = await a.registry.put('key', 'kept');
    const [resets, { founding }] = [resetsOf(c), c.status()];
    for (const victim of [a, b]) sim.crash(victim, { silent: true });
    sim.skew(c, -1e9);
    await sim.advance(10 * TIMEOUT_MS);
    expect(c.status()).toMatchObject({ primary: false, why: expect.stringContaining('of their own: a, b.') });

    const successors = [a, b].map((victim) => sim.restart(victim));
    for (const successor of successors) await successor.connect(CLUSTER);
    await sim.until(() => primary([c, ...successors]));
    expect(resets).toEqual([c.status().founding]);
    expect(resets).not.toEqual([founding]);
    expect(await c.registry.get('key')).toBe('kept');
    expect(await c.registry.put('key', 'later')).toBeGreaterThan(version);
  });

  test('comes when two foundings meet: all leases end, and tokens go on above both', async () => {
    const sim = simulate();
    const [a, b] = ['a', 'b'].map((name) => sim.channel({ name, ...LAN, quorum: 1 }));
    sim.partition([a], [b]);
    sim.skew(b, 1e9);
    await Promise.all([a, b].map((channel) => channel.connect(CLUSTER)));
    const versions = await Promise.all([a, b].map(({ registry }) => registry.put('key', 1)));
    await sim.until(() => a.lease && b.lease);
    sim.skew(b, 0);
    const [leases, resets] = [[a.lease, b.lease], [a, b].map(resetsOf)];
    sim.heal();
    await sim.until(() => primary([a, b]));
    expect(leases.map(({ valid }) => valid)).toEqual([false, false]);
    expect(resets).toEqual([[a.status().founding], [a.status().founding]]);
    expect(await a.registry.put('key', 2)).toBeGreaterThan(Math.max(...versions));
  });
});

describe('forcePrimary()', () => {
  test.each([
    ['a quorum of 3', { ...LAN, quorum: 3 }],
    ['fixed seeds', { ...LAN, quorum: 'seeds', seeds: [1, 2, 3, 4, 5].map((host) => `127.0.0.${host}`) }],
    ['voters', withVoters('abcde')],
  ])('with %s revives a minority from any member, which then stays primary and takes in others', async (_, options) => {
    const stage = new Stage(options);
    const all = [...'abcde'].map((name) => stage.start(name));
    await stage.untilPrimary(...all);
    await stage.increment(all[0]);
    const [d, e] = all.splice(3);
    for (const victim of all) stage.crash(victim, { silent: true });
    await stage.sim.advance(5 * TIMEOUT_MS);
    expect([together([d, e]), e.lease]).toEqual([true, undefined]);

    const resets = resetsOf(d);
    await e.admin.forcePrimary();
    expect(await stage.increment(e)).toBe(2);
    await stage.sim.advance(5 * TIMEOUT_MS);
    expect(primary([d, e])).toBe(true);
    await stage.untilPrimary(d, e, stage.start('f'));
    expect(resets).toHaveLength(1);
  });

  test('changes nothing in a view that is primary, and needs a view', async () => {
    const sim = simulate();
    const [, b] = await cluster(sim, 'ab');
    const { view, lease } = b;
    await b.admin.forcePrimary();
    await sim.advance(TIMEOUT_MS);
    expect([b.view === view, lease.valid]).toEqual([true, true]);
    await expect(sim.channel().admin.forcePrimary()).rejects.toEqual(coded('NOT_CONNECTED'));
  });
});
