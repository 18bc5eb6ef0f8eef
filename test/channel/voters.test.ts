import { expect, test } from 'vitest';
import { CLUSTER, cluster, namesIn, primary, simulate, together } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';
import { Stage, TIMEOUT_MS, upTo, withVoters } from '../support/stage.ts';

/** Those that do not vote in this view are in brackets. */
const seatsOf = (channel) =>
  channel
    .status()
    .voters?.map(({ name, voting }) => (voting ? name : `(${name})`))
    .join('');

async function voters(names: string, others = '') {
  const stage = new Stage(withVoters(names));
  const channels = [];
  for (const name of names + others) {
    channels.push(stage.start(name));
    await stage.sim.until(() => together(channels));
  }
  await stage.sim.until(() => primary(channels) && seatsOf(channels[0]) === names);
  return { stage, sim: stage.sim, channels };
}

test('only a majority of the voters is primary, however many others there are', async () => {
  const { stage, sim, channels } = await voters('abc', 'xyz');
  const [a, b, c, ...others] = channels;
  stage.split([a, ...others], [b, c]);
  await sim.until(() => primary([b, c]) && together([a, ...others]));
  expect([seatsOf(b), a.status().reason]).toEqual(['(a)bc', 'minority']);

  // A voter that leaves in good order is still missing.
  await c.close();
  await sim.advance(3 * TIMEOUT_MS);
  expect(b.status()).toMatchObject({ primary: false, why: expect.stringContaining('a, c') });
});

test('after a power cut to all, any majority has the state, and tokens rise whatever the clocks say', async () => {
  let { stage, sim, channels } = await voters('abc');
  const { founding } = channels[0].status();
  let version = 0;
  for (const [round, names] of ['ab', 'bc', 'ca', 'abc'].entries()) {
    await channels[0].registry.put('owned', 1, { owned: true });
    for (const _ of upTo(30)) await stage.increment(channels[0]);
    for (const channel of channels) stage.crash(channel, { silent: true });
    channels = [...names].map((name) => stage.start(name));
    for (const channel of channels) sim.skew(channel, -1e9 * round);
    await stage.untilPrimary(...channels);

    const [{ registry }] = channels;
    expect([await stage.read(channels[1]), await registry.get('owned')]).toEqual([30 * (round + 1), undefined]);
    const next = await registry.put('key', 1);
    expect(next).toBeGreaterThan(version);
    version = next;
  }
  expect(channels[0].status().founding).toBe(founding);
});

test('a single voter that restarts is primary again at once', async () => {
  const { stage, sim, channels } = await voters('a');
  await stage.increment(channels[0]);
  const again = sim.restart(channels[0]);
  await again.connect(CLUSTER);
  await again.ready({ timeoutMs: TIMEOUT_MS / 2 });
  expect(await stage.read(again)).toBe(1);
});

test('a second voter of the same name is refused, and the first is not disturbed', async () => {
  const { sim, channels } = await voters('abc');
  const { view } = channels[1];
  const twin = sim.channel({ name: 'b', ...withVoters('abc')('b') });
  await expect(twin.connect(CLUSTER)).rejects.toEqual(coded('JOIN_REFUSED', '"b" is running already'));
  expect([twin.state, channels[1].view === view]).toEqual(['closed', true]);
});

test.each([
  ['abx', 'a, b, x'],
  ['ab', 'a, b'],
  ['', 'none'],
])('a member whose voters are "%s" is refused', async (names, words) => {
  const { sim } = await voters('abc');
  const stranger = sim.channel({ name: 'x', ...withVoters(names)('x'), ...(names ? {} : { voters: undefined }) });
  await expect(stranger.connect(CLUSTER)).rejects.toEqual(coded('JOIN_REFUSED', `(${words})`, '(a, b, c)'));
});

test('the order of the voters does not matter', async () => {
  const { stage, channels } = await voters('abc');
  const x = stage.start('x', { voters: ['c', 'a', 'b'] });
  await stage.untilPrimary(...channels, x);
  expect(seatsOf(x)).toBe('abc');
});

test('running clusters with different voters never merge', async () => {
  const sim = simulate();
  const [a, b] = ['a', 'b'].map((name) => sim.channel({ name, ...withVoters(name)(name) }));
  sim.partition([a], [b]);
  await Promise.all([a, b].map((channel) => channel.connect(CLUSTER)));
  sim.heal();
  await sim.advance(10 * TIMEOUT_MS);
  expect([a, b].map(namesIn)).toEqual(['a', 'b']);
});

test('a wiped voter catches up, and then its disk counts', async () => {
  const { stage, sim, channels } = await voters('abc');
  const [a, b, c] = channels;
  await a.registry.put('large', Buffer.alloc(200_000));
  await stage.increment(a);
  const wiped = sim.restart(c, { wipe: true });
  const seats = [];
  wiped.on('view', () => seats.push(seatsOf(wiped)));
  await wiped.connect(CLUSTER);
  await sim.until(() => primary([a, b, wiped]) && seatsOf(a) === 'abc');
  expect(seats).toEqual(['ab(c)', 'abc']);

  sim.crash(a);
  await stage.untilPrimary(b, wiped);
  expect(await stage.read(wiped)).toBe(1);
});

test('voters are replaced one at a time, and the list outlives a full restart with the old option', async () => {
  const { stage, sim, channels } = await voters('abc');
  const [a, b, c] = channels;
  await stage.increment(a);
  await b.admin.addVoter(' d ');
  expect(seatsOf(b)).toBe('abc(d)');
  const d = stage.start('d', { dataDir: 'data' });
  await sim.until(() => seatsOf(d) === 'abcd');
  await d.admin.addVoter('d');
  await c.admin.removeVoter('a');
  await c.admin.removeVoter('a');
  expect(seatsOf(c)).toBe('bcd');
  await stage.increment(a);

  for (const channel of [a, b, c, d]) stage.crash(channel, { silent: true });
  const again = [stage.start('c'), stage.start('d', { dataDir: 'data' })];
  await stage.untilPrimary(...again);
  expect([seatsOf(again[0]), await stage.read(again[1])]).toEqual(['(b)cd', 2]);
  expect(stage.unsafe()).toEqual([]);
});

test('a change that would leave no majority running is refused', async () => {
  const { stage, channels } = await voters('abc');
  const [a, b, c] = channels;
  await c.close();
  await stage.untilPrimary(a, b);
  const error = coded('INVALID_ARGUMENT', 'no majority');
  await expect(a.admin.addVoter('d')).rejects.toEqual(error);
  await expect(a.admin.removeVoter('b')).rejects.toEqual(error);
  await a.admin.removeVoter('c');
  await a.admin.removeVoter('b');
  await expect(a.admin.removeVoter('a')).rejects.toEqual(error);
  await expect(a.admin.addVoter('')).rejects.toEqual(coded('INVALID_ARGUMENT', 'name'));
  expect(seatsOf(a)).toBe('a');
});

test('there are at most 15 voters, and none in a cluster that has none', async () => {
  const stage = new Stage(withVoters('abcdefghijklmno'));
  const [first] = [...'abcdefghi'].map((name) => stage.start(name));
  await expect(first.admin.addVoter('p')).rejects.toEqual(coded('INVALID_ARGUMENT', '15'));
  const [plain] = await cluster(simulate(), 'a');
  await expect(plain.admin.addVoter('a')).rejects.toEqual(coded('INVALID_ARGUMENT', 'no voters'));
});
