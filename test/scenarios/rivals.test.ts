// Schedules in which two foundings exist at once.
import { expect, test } from 'vitest';
import { Layer } from '../../src/index.ts';
import { LAN } from '../support/cluster.ts';
import { DATABASE, Stage, TIMEOUT_MS } from '../support/stage.ts';

const KUBERNETES = { ...LAN, quorum: 'kubernetes' } as const;

test('a lone member brings its lease into a view whose coordinator has a shorter time-out', async () => {
  const stage = new Stage(KUBERNETES);
  const { sim, probe } = stage;
  const [a, b] = await stage.cluster('ab');
  // The higher view id leads a merge.
  while (a.view.id < 10) {
    probe.reconsider('a');
    await sim.advance(10);
  }
  sim.arbiter.reachedBy = (name) => name === 'z';
  const z = stage.start('z', { failureTimeoutMs: 5 * TIMEOUT_MS });
  stage.split([a, b], [z]);
  await stage.untilPrimary(z);
  // By then z backs nothing, as no other member has had a lease from it.
  await sim.advance(5 * TIMEOUT_MS);

  sim.heal();
  await stage.untilPrimary(a, b, z);
  await stage.contend(z, a);
  stage.split([a, b], [z]);
  await sim.until(() => stage.holder === 'a');
  expect([a.view.coordinator.name, stage.unsafe()]).toEqual(['a', []]);
});

test('a lease in another founding spares no young process the wait to settle', async () => {
  const stage = new Stage({ ...LAN, quorum: 3 });
  const { sim } = stage;
  const [a, ...leavers] = await stage.cluster('apq');
  await Promise.all(leavers.map((leaver) => leaver.close()));
  void stage.contend(a);

  const meet = sim.intercept(({ from, to }) => from !== 'a' && to !== 'a');
  const rivals = [];
  for (const name of 'zxwm') {
    rivals.push(stage.start(name));
    // So the earlier founding keeps the higher stamp.
    if (name === 'z') sim.skew(rivals[0], -3_600_000);
    await sim.advance(TIMEOUT_MS / 2);
  }
  const [z, x, w, m] = rivals;
  await stage.untilPrimary(...rivals);
  await stage.contend(z);

  // m is removed for a bad link, and changes sides with its lease. The others renew theirs until y replaces w.
  sim.partition([m], [x]);
  stage.recorder.send(x, 'direct', 8, m.self);
  stage.probe.onStep = () => sim.heal();
  await sim.until(() => m.view.members.length === 1);
  stage.probe.onStep = () => {};
  meet();
  stage.split([a, m], [z, x, w]);
  await sim.advance(TIMEOUT_MS / 8);
  stage.crash(w, { silent: true });
  const y = stage.start('y');
  sim.partition([y], [z, x]);
  await stage.untilPrimary(a, m, y);
  await sim.until(() => stage.holder === 'a');
  // Tokens rise across a founding in memory only with good clocks.
  expect(stage.unsafe().filter((line) => !line.startsWith('X2'))).toEqual([]);
});

test("the lease is deleted in a database's first start, between a founder's claim and its first record", async () => {
  let strike: (() => void) | undefined;
  /** Makes a's first record slow on its way to the database. */
  function slowFence(context) {
    const { storage } = context.host;
    const { append } = storage;
    storage.append = (...call) => {
      storage.append = append;
      stage.sim.deleteLeases();
      strike = () => append(...call);
    };
    return new Layer(context);
  }
  const stage = new Stage(DATABASE);
  const { sim } = stage;
  const a = stage.start('a', { stack: (layers) => [...layers, slowFence] });
  void stage.contend(a);
  await sim.until(() => strike);
  const b = stage.start('b');
  stage.split([a], [b]);
  await stage.contend(b);
  await sim.until(() => stage.holder === 'b');
  strike();
  await sim.advance(10 * TIMEOUT_MS);
  expect([stage.unsafe(), stage.holder]).toEqual([[], expect.any(String)]);
});
