// What new users get wrong. Each is refused with its cause, and nothing is sent or written.
import { homedir } from 'node:os';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Channel, ClusterStore, Counter, Lock, ReplicatedMap, Rpc, Singleton } from '../src/index.ts';
import { homeFolder } from '../src/node/home.ts';
import { CLUSTER, cluster, recordingLogger, simulate } from './support/cluster.ts';
import { coded } from './support/errors.ts';
import { inboxOf, TIMEOUT_MS } from './support/stage.ts';

const put = [{ key: 'k', value: 1 }];
const storeOn = (channel) => new ClusterStore(channel, 'mail', { volatile: true });
const never = () => expect.unreachable();

test.each([
  ['no option when', ({ a }) => a.registry.transact({ when: [{ key: 'k', version: 1 }], put })],
  ['has the shape', ({ a }) => a.registry.transact({ if: { key: 'k', version: 1 }, put })],
  ['has the shape', ({ a }) => a.registry.transact({ if: [{ key: 'k', value: 1 }], put })],
  ['no option val', ({ a }) => a.registry.transact({ put: [{ key: 'k', val: 1 }] })],
  ['no option owner', ({ a }) => a.registry.put('k', 1, { owner: true })],
  ['no option id', ({ a, b }) => a.send('secret', b.self)],
  ['an object of options', ({ a, b }) => a.send(b.self, 'secret')],
  ['not undefined', ({ a }) => a.send('secret', { to: undefined })],
  ["b is a member's name", ({ a }) => a.send('secret', { to: 'b' })],
  ['no option timeout', ({ a }) => new Lock(a, 'report').run(never, { timeout: 200 })],
  ['an object of options', ({ a }) => new Lock(a, 'report').run(never, new AbortController().signal)],
  ['takes an AbortSignal', ({ a }) => a.registry.put('k', 1, { signal: new AbortController() })],
  ['an object of options', ({ a }) => new Counter(a, 'jobs').increment(5)],
  ["'1' is not a safe integer", ({ a }) => new Counter(a, 'jobs').add('1')],
  ['an object of options', ({ a, b }) => new Rpc(a, 'sums').call(b.self, 'add', 1, 2)],
  ['no option modes', ({ a }) => new Rpc(a, 'sums').callAll('add', 1, { modes: 'first' })],
  ['no option timeout', ({ a }) => new Singleton(a, 'mailer').getValue({ timeout: 1 })],
  ['no option quorum', ({ a }) => new Singleton(a, 'mailer').setPolicy({}, { quorum: 2 })],
  ['no option ID', ({ a }) => storeOn(a).put('letter', { ID: 'first' })],
  ['no option exlusive', ({ a }) => storeOn(a).consume({ exlusive: true }).next()],
  ['is a function', ({ a }) => a.send(() => 1)],
  ['is a function', ({ a }) => a.registry.put('k', new Map([['run', never]]))],
  ['is a promise', ({ a }) => new ReplicatedMap(a, 'settings').set('k', Promise.resolve(1))],
  ['is a promise', ({ a }) => storeOn(a).put({ orders: [{ id: Promise.resolve(1) }] })],
])('case %#: %s', async (cause, mistake) => {
  const sim = simulate();
  const [a, b] = await cluster(sim, 'ab');
  const inbox = inboxOf(b);
  await expect(mistake({ a, b })).rejects.toEqual(coded('INVALID_ARGUMENT', cause));
  expect([await a.registry.list(''), inbox]).toEqual([[], []]);
});

test('a wait on a channel that nobody connects is logged, and goes on', async () => {
  const [sim, logger] = [simulate(), recordingLogger()];
  const channel = sim.channel({ logger });
  const ready = channel.ready();
  await sim.advance(2 * TIMEOUT_MS);
  expect(logger.lines).toMatchObject([{ level: 'warn', message: expect.stringContaining('connect()') }]);
  await sim.run(Promise.all([channel.connect(CLUSTER), ready]));
});

function stubEnv(name: string, value: string) {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

test('a misspelt variable is named in a warning, without its value', () => {
  stubEnv('COTERIE_SECERT', 'the secret');
  const logger = recordingLogger();
  new Channel({ logger });
  expect(logger.lines).toMatchObject([{ level: 'warn', message: expect.stringMatching(/^COTERIE_SECERT is set/) }]);
  expect(JSON.stringify(logger.lines)).not.toContain('the secret');
});

test('COTERIE_HOME does not depend on where a process starts', () => {
  stubEnv('COTERIE_HOME', '.coterie');
  expect(homeFolder).toThrow(coded('INVALID_OPTION', 'absolute'));
  stubEnv('COTERIE_HOME', '~/cluster');
  expect(homeFolder()).toBe(`${homedir()}/cluster`);
});

test("a data folder under ~ is in the user's own folder", () => {
  expect(new Channel({ name: 'a', voters: ['a'], dataDir: ' ~/data' }).dataDir).toBe(`${homedir()}/data`);
});
