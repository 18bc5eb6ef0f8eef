import { expect, test } from 'vitest';
import { Scope } from '../../src/common/scope.ts';
import { ReplicatedState } from '../../src/index.ts';
import { Backlog } from '../../src/services/state/backlog.ts';
import { CLUSTER, cluster, LAN, recordingLogger, simulate, together } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';
import { SEEDS, withVoters } from '../support/stage.ts';

const delay = (channel, ms) => new Promise((resolve) => channel.clock.after(ms, resolve));
const range = (length) => Array.from({ length }, (_, n) => n);

/** A list that updates are appended to. It is read live and restored in place, as a careless user would. */
function listOn(channel, { items = [], pieceMs = 0, ...overrides } = {}) {
  const events = [];
  const state = new ReplicatedState(channel, 'list', {
    apply: (item) => void items.push(item),
    snapshot: () => items,
    async restore(pieces) {
      events.push('restore');
      items.length = 0;
      for await (const piece of pieces) {
        items.push(piece);
        if (pieceMs) await delay(channel, pieceMs);
      }
    },
    ...overrides,
  });
  state.on('diverged', () => events.push('diverged'));
  state.on('restored', ({ name }) => events.push(`from ${name}`));
  return { channel, state, items, events };
}

async function setUp(names, { faults = {}, options = {}, duringSplit = undefined } = {}) {
  const sim = simulate(faults);
  const channels = await cluster(sim, names, options);
  const lists = channels.map((channel) => listOn(channel, { duringSplit }));
  await Promise.all(lists.map(({ state }) => state.ready()));
  function join(name, listOptions) {
    const channel = sim.channel({ name, ...options });
    const list = listOn(channel, { duringSplit, ...listOptions });
    void channel.connect(CLUSTER).catch(() => {});
    return list;
  }
  return { sim, channels, lists, join };
}

/** Sends numbered updates until the returned function is called, which gives how many. */
function keepSending({ channel, state }, everyMs = 5, resolved = []) {
  let [sent, stopped] = [0, false];
  const tick = () => {
    if (stopped) return;
    const update = `${channel.self.id} ${sent++}`;
    state.send(update).then(
      () => resolved.push(update),
      () => {},
    );
    channel.clock.after(everyMs, tick);
  };
  tick();
  return () => {
    stopped = true;
    return sent;
  };
}

test('of members that start together, one founds the state and the others take it', async () => {
  const channels = await cluster(simulate(), 'abcd', SEEDS);
  const lists = channels.slice(1).map((channel) => listOn(channel, { items: [channel.self.name] }));
  await Promise.all(lists.map(({ state }) => state.ready()));
  expect(lists.map(({ items }) => items)).toEqual([['b'], ['b'], ['b']]);
  expect(lists.flatMap(({ events }) => events)).not.toContain('diverged');
});

test('a joiner gets a snapshot and exactly what follows it, under loss and a stream of updates', async () => {
  const { sim, lists, join } = await setUp('ab', { faults: { loss: 0.1 } });
  const stops = lists.map((list) => keepSending(list));
  await sim.advance(500);
  const late = join('c', { pieceMs: 1 });
  await late.state.send('mine');
  expect(late.items).toContain('mine');
  const sent = stops[0]() + stops[1]() + 1;
  await sim.advance(2000);
  expect(late.events).toEqual(['restore', 'from b']);
  expect(new Set(late.items).size).toBe(sent);
  for (const { items } of lists) expect(late.items).toEqual(items);
});

test('a large state streams in pieces of any size, while its sender goes on', async () => {
  const { sim, lists, join } = await setUp('a');
  const [{ state, items }] = lists;
  for (const size of [0, 3e6, ...Array(20).fill(1e5)]) await state.send(Buffer.alloc(size, `${items.length}.`));
  const late = join('b', { pieceMs: 100 });
  await sim.until(() => late.items.length === 3);
  await state.send('meanwhile');
  expect(late.items.length).toBeLessThan(10);
  await late.state.ready();
  expect(late.items.pop()).toBe('meanwhile');
  expect(late.items.map((bytes, index) => bytes.equals(items[index]))).toEqual(Array(22).fill(true));
});

test.each([
  ['crashes', (sim, { channel }) => sim.crash(channel)],
  ['falls silent', (sim, { channel }) => sim.crash(channel, { silent: true })],
  ['closes its service', (_, { state }) => state.close()],
])('starts again from another member when the sender %s', async (_, end) => {
  const { sim, lists, join } = await setUp('abc');
  await Promise.all(range(20).map((n) => lists[0].state.send(`${n}`.repeat(50_000))));
  const late = join('d', { pieceMs: 50 });
  await sim.until(() => late.items.length === 2);
  void end(sim, lists[2]);
  await lists[0].state.send('meanwhile');
  await late.state.ready();
  expect(late.events).toEqual(['restore', 'restore', expect.stringMatching(/from [ab]/)]);
  expect(late.items).toEqual(lists[0].items);
});

test('never goes on from half a snapshot when the only sender dies', async () => {
  const logger = recordingLogger();
  const { sim, lists, join } = await setUp('a', { options: { logger } });
  await Promise.all(range(20).map((n) => lists[0].state.send(`${n}`.repeat(50_000))));
  const late = join('b', { pieceMs: 50, volatile: true });
  await sim.until(() => late.items.length === 2);
  sim.crash(lists[0].channel);
  await late.state.ready();
  expect(late.items).toEqual([]);
  expect(logger.lines.at(-1)).toMatchObject({ level: 'error', message: expect.stringContaining('starts empty') });
});

test('tries again after a snapshot that throws, and a restore that stops early', async () => {
  const logger = recordingLogger();
  const [a, b] = await cluster(simulate(), 'ab', { logger });
  let [snapshots, restores, items] = [0, 0, []];
  await listOn(a, { snapshot: () => (snapshots++ ? [1, 2] : JSON.parse('bad')) }).state.ready();
  async function restore(pieces) {
    items = [];
    for await (const piece of pieces) if (items.push(piece) && restores++ === 0) return;
  }
  await listOn(b, { restore }).state.ready();
  expect(items).toEqual([1, 2]);
  const errors = logger.lines.filter(({ level }) => level === 'error').map(({ err }) => err.message);
  expect(errors).toEqual([expect.stringContaining('JSON'), expect.stringContaining('to their end')]);
});

test.each([
  ['the primary side goes on, though the other wrote more', {}, ['before', 'majority']],
  ['with no primary side, the one that wrote more goes on', LAN, ['before', 'alone', 'alone']],
])("with 'continue', after a merge, %s", async (_, options, expected) => {
  const { sim, channels, lists } = await setUp('abc', { options, duringSplit: 'continue' });
  await lists[0].state.send('before');
  await sim.advance(100);
  sim.partition([channels[0]], channels);
  await sim.until(() => together([channels[0]]) && together(channels.slice(1)));
  await Promise.all([lists[0].state.send('alone'), lists[0].state.send('alone'), lists[1].state.send('majority')]);
  sim.heal();
  await sim.advance(10_000);
  expect(lists.map(({ items }) => items)).toEqual([expected, expected, expected]);
  expect(lists[0].events.includes('diverged')).toBe(expected.includes('majority'));
});

test.each([
  ['the coordinator', 0, {}],
  ['the youngest', 2, {}],
  ['a voter', 0, withVoters('abc')],
])(
  '%s is cut off and does not know it yet: its updates wait for the merge, and none is lost',
  async (_, at, options) => {
    const { sim, channels, lists } = await setUp('abc', { options });
    const [{ state }, other] = [lists[at], lists[1]];
    const resolved = [];
    const send = (update) => state.send(update).then(() => resolved.push(update));
    await send('before');
    sim.partition([channels[at]], channels);
    void send('unaware');
    await sim.advance(500);
    expect([channels[at].status().primary, resolved]).toEqual([true, ['before']]);
    await other.state.send('majority');
    await sim.until(() => together([channels[at]]));
    void send('aware');
    await expect(state.send('given up', { timeoutMs: 100 })).rejects.toEqual(
      coded('TIMEOUT', channels[at].status().why),
    );
    expect(resolved).toEqual(['before']);
    sim.heal();
    await sim.until(() => resolved.length === 3);
    expect(lists.map(({ items }) => items)).toEqual(Array(3).fill(['before', 'majority', 'unaware', 'aware']));
  },
);

test('a side that has lost the arbiter resolves no update, and the founding that took over keeps its own', async () => {
  const options = { ...LAN, quorum: 'kubernetes' };
  const { sim, channels, lists, join } = await setUp('ab', { options });
  const [a, b] = channels;
  // So that the old founding's view has the higher id.
  await b.close();
  await lists[0].state.send('old');
  sim.arbiter.reachedBy = (name) => name !== 'a';
  const fresh = join('c');
  sim.partition([a], [fresh.channel]);
  await fresh.state.send('new');
  await expect(lists[0].state.send('stale', { timeoutMs: 100 })).rejects.toEqual(coded('TIMEOUT'));
  sim.heal();
  await sim.until(() => together([a, fresh.channel]));
  await lists[0].state.send('merged');
  expect([lists[0].items, fresh.items]).toEqual(Array(2).fill(['new', 'merged']));
});

test('an update that all got, but whose answers were lost to a split, is applied once', async () => {
  const { sim, channels, lists } = await setUp('abc');
  sim.block(channels.slice(1), [channels[0]]);
  const sent = lists[0].state.send('once');
  await sim.advance(100);
  expect(lists[1].items).toEqual(['once']);
  sim.partition([channels[0]], channels);
  await sim.advance(5000);
  sim.heal();
  await sent;
  expect(lists.map(({ items }) => items)).toEqual(Array(3).fill(['once']));
});

test('a primary side that has no replica waits for the holder, and loses nothing', async () => {
  const [sim, logger] = [simulate(), recordingLogger()];
  const [a, b, c] = await cluster(sim, 'abc', { logger, ...withVoters('abc') });
  const holder = listOn(a);
  await holder.state.send('before');
  sim.partition([a], [b, c]);
  await sim.until(() => together([b, c]));
  const late = listOn(b);
  const sent = late.state.send('after');
  await sim.advance(10_000);
  expect(late.state.current).toBe(false);
  expect(logger.lines).toContainEqual(expect.objectContaining({ message: expect.stringContaining('waits for a,') }));
  sim.heal();
  await sent;
  expect([holder.items, late.items]).toEqual(Array(2).fill(['before', 'after']));
});

test('a replica that missed updates does not go on while the holder is cut off', async () => {
  const sim = simulate();
  const channels = await cluster(sim, 'abcde', withVoters('cde'));
  const [a, b, ...voters] = channels;
  const [stale, holder] = [listOn(a), listOn(b)];
  await stale.state.send('both');
  await holder.state.ready();
  sim.partition([a], channels);
  await holder.state.send('missed');
  sim.heal();
  sim.partition([b], channels);
  await sim.until(() => together([a, ...voters]));
  const sent = stale.state.send('later');
  await sim.advance(10_000);
  sim.heal();
  await sent;
  expect([stale.items, holder.items]).toEqual(Array(2).fill(['both', 'missed', 'later']));
});

test('it starts over once its last holder has closed it, and after a crash only if one member says volatile', async () => {
  const sim = simulate();
  const [a, b, c, d] = await cluster(sim, 'abcd');
  const first = listOn(a);
  await first.state.send('closed');
  await first.state.close();
  await listOn(b).state.send('crashed');
  sim.crash(b);
  const { state, items } = listOn(c);
  await expect(state.ready({ timeoutMs: 10_000 })).rejects.toEqual(coded('TIMEOUT'));
  listOn(d, { volatile: true });
  await state.send('anew');
  expect(items).toEqual(['anew']);
});

test('it starts over when the cluster does', async () => {
  const { sim, channels, lists, join } = await setUp('a');
  await lists[0].state.send('old');
  sim.crash(channels[0]);
  const { state, items } = join('b');
  await state.send('new');
  expect(items).toEqual(['new']);
});

test('a member that does not have the state open holds up no update', async () => {
  const [a] = await cluster(simulate(), 'ab');
  const { state, items } = listOn(a);
  await state.send('first');
  expect(items).toEqual(['first']);
});

test("'wait' needs a quorum setting, and the error gives the choice", () => {
  const channel = simulate().channel(LAN);
  expect(() => listOn(channel)).toThrow(coded('NO_QUORUM_SETTING', "duringSplit: 'continue'"));
  expect(() => listOn(channel, { duringSplit: 'go on' })).toThrow('duringSplit takes');
});

test('a merge transfers nothing when nothing was written', async () => {
  const { sim, channels, lists } = await setUp('abc');
  const events = lists.map((list) => [...list.events]);
  sim.partition([channels[0]], channels);
  await sim.advance(10_000);
  sim.heal();
  await sim.advance(10_000);
  expect(together(channels)).toBe(true);
  expect(lists.map((list) => list.events)).toEqual(events);
});

test('close() rejects what waits, and bad options are refused', async () => {
  const channel = simulate().channel();
  expect(() => listOn(channel, { apply: undefined })).toThrow('apply takes a function');
  const { state } = listOn(channel);
  const waiting = [state.ready(), state.send(1)].map((promise) => promise.catch(({ code }) => code));
  await state.close();
  expect(await Promise.all(waiting)).toEqual(['CLOSED', 'CLOSED']);
});

test.each(range(Number(process.env.SEEDS ?? 8)))('replicas agree after random faults: seed %i', async (seed) => {
  const duringSplit = seed % 4 < 2 ? 'wait' : 'continue';
  const options = seed % 2 ? { wait: SEEDS, continue: LAN }[duringSplit] : {};
  const resolved = [];
  const { sim, lists, join } = await setUp('abcd', { faults: { seed, loss: 0.03 }, options, duringSplit });
  const channels = () => lists.map(({ channel }) => channel);
  await lists[0].state.send('first');
  await sim.until(() => lists.every(({ items }) => items.length === 1));
  const stops = lists.map((list) => keepSending(list, 200, resolved));
  for (let round = 0; round < 12; round++) {
    const index = Math.floor(4 * sim.random.next());
    const { channel, state } = lists[index];
    const fault = sim.random.next();
    const spare = lists.filter((list) => list.state.current).length > 2 && together(channels());
    if (fault < 0.2) sim.pause(channel, 4000 * sim.random.next());
    else if (fault < 0.6 || !spare)
      sim.partition([channel, lists[Math.floor(4 * sim.random.next())].channel], channels());
    else {
      stops[index]();
      if (fault < 0.85) sim.crash(channel);
      else await sim.run(state.close());
      lists[index] =
        fault < 0.85 ? join(channel.self.name, { pieceMs: 2 }) : listOn(channel, { pieceMs: 2, duringSplit });
      stops[index] = () => {};
    }
    await sim.advance(5000 * sim.random.next() ** 2);
    if (sim.random.next() < 0.7) sim.heal();
  }
  sim.heal();
  for (const stop of stops) stop();
  await sim.until(() => together(channels()));
  await sim.run(Promise.all(lists.map(({ state }, index) => state.send(`last ${index}`))));
  await sim.advance(15_000);
  const [{ items }] = lists;
  for (const list of lists) expect([list.state.current, list.items]).toEqual([true, items]);
  expect(new Set(items).size).toBe(items.length);
  expect(items).toEqual(expect.arrayContaining(['first', ...range(4).map((index) => `last ${index}`)]));
  if (duringSplit === 'wait') expect(resolved.filter((update) => !items.includes(update))).toEqual([]);
});

test('a snapshot that holds up 128 MiB of updates is given up, and they go on in order', async () => {
  const sim = simulate();
  const backlog = new Backlog(sim.channel().clock);
  const [snapshot, applied] = [new Scope(), []];
  backlog.hold(snapshot, () => new Promise(() => {}));
  backlog.add(() => applied.push('first'), 127 * 2 ** 20);
  expect([snapshot.signal.aborted, applied]).toEqual([false, []]);
  backlog.add(() => applied.push('second'), 2 ** 20);
  expect(snapshot.signal.reason).toMatchObject({ code: 'QUEUE_FULL' });
  await sim.until(() => applied.length === 2);
  expect(applied).toEqual(['first', 'second']);
});
