import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { placeOf, withClient } from '../../src/cli/asking.ts';
import { safe, table } from '../../src/cli/output.ts';
import { expectedAt } from '../../src/client/place.ts';
import { Probe } from '../../src/client/probe.ts';
import { Timeline } from '../../src/client/timeline.ts';
import { Channel, CoterieError, Layer } from '../../src/index.ts';
import { recordingLogger } from '../support/cluster.ts';
import { ownCluster } from '../support/processes.ts';

const FLAGS = { timeoutMs: 60_000 };

function member(options = {}) {
  for (const [name, value] of Object.entries(ownCluster())) vi.stubEnv(name, value);
  const channel = new Channel({ name: 'a', failureTimeoutMs: 120_000, ...options });
  onTestFinished(() => channel.close().finally(() => vi.unstubAllEnvs()));
  return { channel, connect: () => channel.connect(process.env.COTERIE_CLUSTER) };
}

test('a service answers requests of its own', async () => {
  const { channel, connect } = member();
  await connect();
  const undo = channel.operator.answer('double', (input: number, { push }) => {
    if (input < 0) throw new CoterieError('OUT_OF_RANGE', 'Too low');
    push(input);
    return 2 * input;
  });
  expect(() => channel.operator.answer('double', () => {})).toThrow('has a handler already');
  await withClient(FLAGS, async (client) => {
    const onItem = vi.fn();
    expect(await client.ask('double', 4, { onItem })).toBe(8);
    expect(onItem.mock.calls).toEqual([[4]]);
    await expect(client.ask('double', -1)).rejects.toMatchObject({ code: 'OUT_OF_RANGE', message: 'Too low' });
    undo();
    for (const request of ['double', 'toString'])
      await expect(client.ask(request)).rejects.toMatchObject({ code: 'NO_HANDLER' });
  });
});

test('a follower that hangs up leaves nothing behind', async () => {
  const { channel, connect } = member();
  await connect();
  const listeners = () => channel.listenerCount('view') + channel.listenerCount('lease');
  const before = listeners();
  const hangUp = new AbortController();
  const options = { signal: hangUp.signal, onItem: () => hangUp.abort(listeners()) };
  await expect(withClient(FLAGS, (client) => client.ask('follow', {}, options))).rejects.toBeGreaterThan(before);
  await expect.poll(listeners).toBe(before);
});

test('an entry that no service wrote fails the request, and not the member', async () => {
  const logger = recordingLogger();
  const { channel, connect } = member({ logger });
  await connect();
  const onItem = () => void channel.registry.put('processor/odd/members/1', null).catch(() => {});
  const following = withClient(FLAGS, (client) => client.ask('follow', { everything: true }, { onItem }));
  await expect(following).rejects.toMatchObject({ code: 'INTERNAL' });
  expect(logger.lines).toContainEqual(expect.objectContaining({ message: "An operator's request failed" }));
  expect(channel.state).toBe('connected');
});

test('a starting member answers a knock, and does not try to join it', async () => {
  const found = [];
  class Spy extends Layer {
    override up(event) {
      if (event.type === 'found') found.push(event);
      // Told of nobody, the member goes on looking for others.
      if (event.type !== 'peers') super.up(event);
    }
  }
  const { channel, connect } = member({ stack: (layers) => layers.toSpliced(2, 0, Spy) });
  connect().catch(() => {});
  const place = await placeOf(FLAGS);
  const probe = new Probe(place.nic, place.keyring);
  onTestFinished(() => probe.close());
  await probe.open(false);
  probe.onHeard = vi.fn();
  const knock = async () => {
    probe.knock((await expectedAt(place)).living);
    return vi.mocked(probe.onHeard).mock.calls.length;
  };
  await expect.poll(knock).toBeGreaterThan(0);
  expect(channel.state).toBe('connecting');
  expect(found).toEqual([]);
});

test('output cannot move the cursor, and stays JSON', () => {
  const hostile = 'a\x1b[2J\x9b\n\u202e\u2028é';
  expect(
    table([
      [hostile, 1],
      ['b', undefined],
    ]),
  ).toEqual([String.raw`a\u001b[2J\u009b\u000a\u202e\u2028é  1`, `${'b'.padEnd(35)}  -`]);
  expect(JSON.parse(safe(JSON.stringify(hostile)))).toBe(hostile);
});

describe('the timeline', () => {
  const view = (id: number, members: string) => ({ id, atMs: 0, members: [...members] });
  const update = (views, singletons = [], primary = true, findings = []) => ({
    views,
    report: { primary, singletons, findings },
  });

  test('tells each view once, whichever member it comes from', () => {
    const timeline = new Timeline();
    const ids = (...views) => timeline.eventsOf(update(views)).map(({ id }) => id);
    expect(ids(view(1, 'ab'), view(2, 'abc'))).toEqual([1, 2]);
    expect(ids(view(1, 'ab'), view(2, 'abc'), view(5, 'c'))).toEqual([5]);
    expect(ids(view(1, 'ab'), view(2, 'abc'), view(3, 'ab'))).toEqual([3]);
    expect(ids(view(3, 'ab'))).toEqual([]);
  });

  test('tells when a finding begins and when it is over, which a view that is not primary cannot know', () => {
    const timeline = new Timeline();
    const failing = { check: 'failing', level: 'problem', kind: 'cron', name: 'report' };
    const told = (primary: boolean, ...findings) =>
      timeline.eventsOf(update([], [], primary, findings)).filter(({ type }) => type === 'finding');
    expect([told(true, failing), told(true, failing), told(false), told(true)]).toMatchObject([
      [{ ...failing, cleared: false }],
      [],
      [],
      [{ ...failing, cleared: true }],
    ]);
  });

  test('tells of terms that begin and end, and of an outage once', () => {
    const timeline = new Timeline();
    const mailer = (token: number) => [{ kind: 'singleton', name: 'mailer', primaryProvider: 'a', token }];
    expect(timeline.eventsOf(update([], mailer(1)))).toMatchObject([{ primaryProvider: 'a' }]);
    expect(timeline.eventsOf(update([], mailer(1)))).toEqual([]);
    expect(timeline.eventsOf(update([], mailer(2)))).toMatchObject([{ token: 2 }]);
    expect(timeline.eventsOf(update([], [], false))).toMatchObject([{ primary: false }, { primaryProvider: null }]);
    expect([timeline.lost(new Error('gone')), timeline.lost(new Error('gone'))]).toMatchObject([
      [{ type: 'no-answer' }],
      [],
    ]);
  });
});
