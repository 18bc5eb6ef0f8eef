// A logger is the user's code too. If it throws and the process survives that, nothing may be lost.
import { expect, onTestFinished, test, vi } from 'vitest';
import { cluster, recordingLogger, simulate } from '../support/cluster.ts';

const fail = (message: string) => () => {
  throw new Error(message);
};

/** Two members whose logger cannot write errors or warnings, in a process that survives. */
async function pair() {
  const sim = simulate();
  const closed = fail('The log is closed');
  const channels = await cluster(sim, 'ab', { logger: { ...recordingLogger(), error: closed, warn: closed } });
  const listeners = process.listeners('unhandledRejection');
  const survived: string[] = [];
  process.removeAllListeners('unhandledRejection').on('unhandledRejection', (error) => survived.push(`${error}`));
  onTestFinished(() => {
    process.removeAllListeners('unhandledRejection');
    for (const listener of listeners) process.on('unhandledRejection', listener);
  });
  const settle = async () => {
    await sim.advance(100);
    await vi.waitFor(() => expect([...new Set(survived)]).toEqual(['Error: The log is closed']));
  };
  return { sim, channels, settle };
}

test('the messages behind one whose listener throws still arrive', async () => {
  const { channels, settle } = await pair();
  const [a, b] = channels;
  const heard = [];
  b.on('message', ({ payload }) => heard.push(payload));
  b.once('message', fail('A bad listener'));
  for (const number of [1, 2, 3]) void a.send(number);
  await settle();
  expect(heard).toEqual([1, 2, 3]);
});

test('a write whose watcher throws still gets its outcome', async () => {
  const { channels, settle } = await pair();
  const [{ registry }] = channels;
  const written = vi.fn();
  registry.watch('key', fail('A bad watcher'));
  void registry.put('key', 1).then(written);
  await settle();
  expect(written).toHaveBeenCalled();
});

test('a view that is logged with a warning is still announced', async () => {
  const { sim, channels, settle } = await pair();
  const [a, b] = channels;
  const views = [];
  b.on('view', ({ members, primary }) => views.push([members.length, primary]));
  sim.partition([a], [b]);
  await sim.until(() => !b.view.primary);
  await settle();
  expect(views).toEqual([[1, false]]);
});
