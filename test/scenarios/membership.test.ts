// What goes wrong in membership and delivery.
import { expect, test } from 'vitest';
import { namesIn, primary, together } from '../support/cluster.ts';
import { inboxOf, SEEDS, Stage, TIMEOUT_MS, upTo, viewsOf } from '../support/stage.ts';

async function expectEveryPairToTalk({ sim, recorder }: Stage, channels) {
  const inboxes = channels.map(inboxOf);
  for (const from of channels) for (const to of channels) recorder.send(from, 'direct', 8, to.self);
  await sim.advance(TIMEOUT_MS / 2);
  expect(inboxes.map((inbox) => inbox.length)).toEqual(channels.map(() => channels.length));
}

test.each([false, true])(
  'a process restarts on the same address at once (silently: %s): nothing carries over',
  async (silent) => {
    const stage = new Stage();
    const [a, b, c] = await stage.cluster('abc');
    await stage.contend(c);
    for (const _ of upTo(5)) stage.recorder.send(c, 'direct', 8, a.self);
    await stage.sim.advance(100);
    const views = viewsOf(a);

    stage.crash(c, { silent });
    const reborn = stage.start('c');
    await stage.untilPrimary(a, b, reborn);

    expect(reborn.self.address).toBe(c.self.address);
    expect(views.flatMap(({ left }) => left.map(({ id }) => id))).toEqual([c.self.id]);
    expect(await a.registry.list('lock/')).toEqual([]);
    await expectEveryPairToTalk(stage, [a, b, reborn]);
    expect(stage.broken()).toEqual([]);
  },
);

test.each(['b', 'c', 'd'])(
  'the coordinator dies after only %s got its view: the survivors agree, and joins work',
  async (lucky) => {
    const stage = new Stage();
    const [a, b, c] = await stage.cluster('abc');
    const next = a.view.id + 1;
    stage.tap.onFrame = ({ at, from, frame }) => !(from === 'a' && at !== lucky && frame.view >= next);
    const d = stage.start('d');
    await stage.sim.until(() => [b, c, d].some(({ view }) => view.id === next));
    expect([b, c, d].filter(({ view }) => view.id === next)).toHaveLength(1);

    stage.crash(a);
    await stage.untilPrimary(b, c, d);
    const e = stage.start('e');
    await stage.untilPrimary(b, c, d, e);
    expect(namesIn(e)).toBe('bcde');
    expect(stage.broken()).toEqual([]);
  },
);

test('a still lists b and c, which have dropped it: one view, and every pair can talk', async () => {
  const stage = new Stage();
  const [a, b, c] = await stage.cluster('abc');
  stage.split([a], [b, c]);
  stage.sim.pause(a, 3 * TIMEOUT_MS);
  await stage.untilPrimary(b, c);
  stage.sim.heal();
  expect(namesIn(a)).toBe('abc');

  await stage.untilPrimary(a, b, c);
  await expectEveryPairToTalk(stage, [a, b, c]);
  expect(stage.broken()).toEqual([]);
});

const parties = ['a', 'd', 'e'].flatMap((name) =>
  ['prepare', 'attempt'].flatMap((step) => ['dies', 'goes silent'].map((fate) => [name, fate, step])),
);
test.each(parties)('%s, a party to a merge, %s at the %s: the rest merge', async (name, fate, step) => {
  const stage = new Stage();
  const all = await stage.cluster('abcde');
  const [a, b, c, d, e] = all;
  stage.split([a, b, c], [d, e]);
  await stage.sim.until(() => primary([a, b, c]) && together([d, e]));

  const victim = all.find(({ self }) => self.name === name);
  stage.tap.before('e', step, () => stage.crash(victim, { silent: fate !== 'dies' }));
  stage.sim.heal();
  await stage.untilPrimary(...all.filter((channel) => channel !== victim));
  expect(stage.broken()).toEqual([]);
});

test('the reply to a join is lost during a merge: the join completes, and view ids only rise', async () => {
  const stage = new Stage();
  const { sim } = stage;
  const [a, b, c] = await stage.cluster('abc');
  stage.split([a, b], [c]);
  await sim.until(() => primary([a, b]) && together([c]));

  let lost = 0;
  stage.tap.onFrame = ({ at, frame }) => !(at === 'd' && frame.type === 'segment' && ++lost);
  const d = stage.start('d');
  await sim.until(() => lost > 0);
  sim.heal();
  await sim.until(() => together([a, b, c]));
  stage.tap.onFrame = () => {};
  await stage.untilPrimary(a, b, c, d);
  expect(stage.broken()).toEqual([]);
});

test('a newcomer behind a firewall hears multicast only, and keeps asking: others still join', async () => {
  const stage = new Stage();
  const [a, b] = await stage.cluster('ab');
  stage.sim.intercept(({ to, multicast }) => multicast || to !== 'x');
  stage.start('x');
  await stage.sim.advance(3 * TIMEOUT_MS);
  for (const _ of upTo(5)) {
    await stage.sim.advance(300);
    const c = stage.start('c');
    await stage.sim.until(() => primary([a, b, c]), { timeoutMs: 2 * TIMEOUT_MS });
    await c.close();
  }
  expect(stage.unsafe()).toEqual([]);
});

test('only the link between two ordinary members breaks: one goes, the rest stay, and views do not flap', async () => {
  const stage = new Stage();
  const [a, b, c, d] = await stage.cluster('abcd');
  const views = viewsOf(a);
  stage.split([c], [d]);
  for (const _ of upTo(60)) {
    for (const channel of [c, d]) stage.recorder.send(channel, 'group', 8);
    await stage.sim.advance(TIMEOUT_MS / 2);
  }
  expect(views).toMatchObject([{ cause: 'link', left: [{ name: 'd' }] }]);

  stage.sim.heal();
  await stage.untilPrimary(a, b, c, d);
  expect(stage.unsafe()).toEqual([]);
});

test.each([0, 1, 3])(
  'member %i hears nothing but still sends: it goes, the rest stay, and views do not flap',
  async (index) => {
    const stage = new Stage();
    const all = await stage.cluster('abcd');
    const [deaf, rest] = [all[index], all.toSpliced(index, 1)];
    const views = viewsOf(rest[1]);
    stage.sim.block(rest, [deaf]);
    await stage.sim.advance(30 * TIMEOUT_MS);
    expect(views).toMatchObject([{ left: [{ id: deaf.self.id }] }]);
    expect(primary(rest)).toBe(true);

    stage.sim.heal();
    await stage.untilPrimary(...all);
    expect(stage.broken()).toEqual([]);
  },
);

const losses = ['group', 'total', 'direct'].flatMap((lane) => [
  ['first', lane],
  ['last', lane],
]);
test.each(losses)(
  'the %s packet of a %s stream is lost, then all is idle: delivered once, and resending stops',
  async (which, lane) => {
    const stage = new Stage();
    const { sim, recorder } = stage;
    const [, b, c] = await stage.cluster('abc');
    await sim.advance(100);
    const inbox = inboxOf(c);
    for (const _ of upTo(which === 'last' ? 3 : 0)) recorder.send(b, lane, 8, lane === 'direct' ? c.self : undefined);
    await sim.advance(100);

    let segments = 0;
    stage.tap.onFrame = ({ at, frame }) => !(at === 'c' && frame.type === 'segment' && segments++ === 0);
    recorder.send(b, lane, 8, lane === 'direct' ? c.self : undefined);
    await sim.advance(TIMEOUT_MS / 4);
    const resent = segments;
    await sim.advance(5 * TIMEOUT_MS);

    expect(inbox).toHaveLength(which === 'last' ? 4 : 1);
    expect(resent).toBeGreaterThan(1);
    expect(segments).toBe(resent);
    expect(stage.broken()).toEqual([]);
  },
);

test.each(['group', 'direct'])(
  'an old acknowledgement of a %s stream arrives after a reconnect: nothing is skipped',
  async (lane) => {
    const stage = new Stage();
    const { sim, recorder, tap } = stage;
    const [a, b] = await stage.cluster('ab');
    const send = () => recorder.send(a, lane, 4000, lane === 'direct' ? b.self : undefined);
    let old: object;
    tap.onFrame = ({ at, frame }) => {
      if (at === 'a' && frame.type === 'ack' && frame.lane === lane) old = frame;
    };
    for (const _ of upTo(3)) send();
    await sim.advance(100);
    tap.onFrame = () => {};
    stage.split([a], [b]);
    await sim.until(() => together([a]) && together([b]));
    sim.heal();
    await stage.untilPrimary(a, b);
    await sim.advance(100);

    // The new messages are lost, and the old acknowledgement, which covers their numbers, comes instead.
    const inbox = inboxOf(b);
    tap.onFrame = ({ at, frame }) => !(at === 'b' && frame.type === 'segment');
    for (const _ of upTo(6)) send();
    await sim.advance(1);
    tap.inject('a', b.self, old);
    await sim.advance(1);
    tap.onFrame = () => {};
    await sim.advance(TIMEOUT_MS / 2);
    expect(old.next).toBeGreaterThan(3);
    expect(inbox).toHaveLength(6);
    expect(stage.broken()).toEqual([]);
  },
);

test.each(['goes on', 'closes'])(
  'the window is full, two receivers die, and the sender %s: waiting sends settle',
  async (next) => {
    const stage = new Stage();
    const [a, b, c, d, e] = await stage.cluster('abcde');
    for (const victim of [d, e]) stage.crash(victim, { silent: true });
    const inbox = inboxOf(c);
    const filler = Buffer.alloc(10_000);
    const outcomes = { all: [], one: [] };
    for (const index of upTo(100)) {
      b.send([index, 'group', filler]).then(
        () => outcomes.all.push('sent'),
        ({ code }) => outcomes.all.push(code),
      );
      b.send([index, 'direct', filler], { to: e.self }).then(
        () => outcomes.one.push('sent'),
        ({ code }) => outcomes.one.push(code),
      );
    }
    await stage.sim.advance(TIMEOUT_MS / 2);
    // The stack has taken a window's worth, and no more.
    expect(outcomes.all.length).toBeLessThan(50);

    if (next === 'closes') await b.close();
    await stage.untilPrimary(...(next === 'closes' ? [a, c] : [a, b, c]));
    await stage.sim.advance(TIMEOUT_MS / 2);
    expect(outcomes.all).toEqual(Array(100).fill('sent'));
    expect(outcomes.one).toHaveLength(100);
    expect(outcomes.one.at(-1)).toBe('MEMBER_LEFT');
    expect(inbox.map(([index]) => index)).toEqual(upTo(100));
  },
);

test.each(upTo(5))(
  'the coordinator dies in a stream of total-order messages (seed %i): one order, no duplicate',
  async (seed) => {
    const stage = new Stage(undefined, { seed, jitterMs: 2, loss: 0.05 });
    const [a, ...rest] = await stage.cluster('abcd');
    const inboxes = rest.map((channel) => {
      const inbox = [];
      channel.on('message', ({ from, payload }) => inbox.push(`${from.name}${payload[0]}`));
      return inbox;
    });
    for (const round of upTo(40)) {
      for (const channel of rest) stage.recorder.send(channel, 'total', 300);
      if (round === 20) stage.crash(a);
      await stage.sim.advance(0.5);
    }
    await stage.sim.until(() => primary(rest) && inboxes.every((inbox) => inbox.length >= 120));

    expect(new Set(inboxes[0]).size).toBe(120);
    expect(inboxes).toEqual([inboxes[0], inboxes[0], inboxes[0]]);
    expect(stage.broken()).toEqual([]);
  },
);

test('views change while a large total-order message is on its way: copies of it do not pile up', async () => {
  const stage = new Stage({ ...SEEDS, maxDatagramBytes: 60_000 }, { delayMs: 1 });
  const [a, b] = await stage.cluster('ab');
  const inbox = inboxOf(a);
  const BYTES = 4_000_000;
  stage.sim.link(b, { bitsPerSecond: 200e6 });
  let carried = 0;
  stage.sim.intercept(({ from, bytes }) => {
    if (from === 'b') carried += bytes.length;
  });
  await b.send([0, 'total', Buffer.alloc(BYTES)], { order: 'total' });
  for (const _ of upTo(2)) {
    const guest = stage.start('c');
    await stage.sim.until(() => guest.state === 'connected');
    stage.crash(guest);
    await stage.sim.until(() => together([a, b]));
  }
  expect(inbox).toHaveLength(0);
  await stage.sim.advance(TIMEOUT_MS);
  expect(inbox).toHaveLength(1);
  expect(carried).toBeLessThan(3 * BYTES);
});

test("a leaver's last multicast arrives though it finds its receiver standing still for a ballot", async () => {
  const stage = new Stage({});
  const [a, b, c] = await stage.cluster('abc');
  const inbox = inboxOf(c);
  let frozen = false;
  stage.tap.before('c', 'prepare', () => {
    frozen = true;
  });
  stage.tap.onFrame = ({ at, frame }) => {
    if (frame.type !== 'segment') return;
    // The message reaches c only after the prepare, and c's report never reaches a.
    if (at === 'c' && frame.lane === 'group' && !frozen) return false;
    if (at === 'a' && frame.lane === 'control' && frame.bytes.includes('report')) return false;
  };
  await a.send('goodbye');
  const closed = [b.close()];
  await stage.sim.until(() => frozen);
  closed.push(a.close());
  await stage.sim.run(Promise.all(closed));
  await stage.untilPrimary(c);
  expect(inbox).toEqual(['goodbye']);
});
