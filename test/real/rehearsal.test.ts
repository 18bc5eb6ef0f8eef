// The cluster thread's program runs on the test's own thread here, so that its rehearsal can be watched.
import { createHook } from 'node:async_hooks';
import { expect, onTestFinished, test, vi } from 'vitest';
import { configure } from '../../src/channel/config.ts';
import { newId } from '../../src/common/ids.ts';
import { pack } from '../../src/thread/parcel.ts';
import { Cast } from '../../src/thread/rehearsal/cast.ts';
import { rehearse } from '../../src/thread/rehearsal/rehearsal.ts';

const port = vi.hoisted(() => ({ take: undefined, posted: [] }));
vi.mock('node:worker_threads', () => ({
  resourceLimits: {},
  parentPort: { on: (_, take) => Object.assign(port, { take }), postMessage: (message) => port.posted.push(message) },
}));

function configOf(options) {
  const { logger: _, layers: __, ...config } = configure(options, {});
  return config;
}

test.each([{}, { multicast: false }, { voters: ['a'], name: 'a', dataDir: 'unused' }])(
  'with %j, a rehearsal sees its failovers through, opens no socket or file, and leaves no timer',
  async (options) => {
    const kinds = new Set();
    const timers = new Set();
    const hook = createHook({
      init(id, kind) {
        kinds.add(kind);
        if (kind === 'Timeout' && /src.(thread|node|common)/.test(new Error().stack)) timers.add(id);
      },
      destroy: (id) => timers.delete(id),
    }).enable();
    await rehearse(configOf(options)).finally(() => onTestFinished(() => void hook.disable()));
    const inMemory = ['PROMISE', 'Timeout', 'Immediate', 'TickObject', 'RANDOMBYTESREQUEST'];
    expect([...kinds].filter((kind) => !inMemory.includes(kind))).toEqual([]);
    expect(kinds).toContain('Immediate');
    await expect.poll(() => timers.size).toBe(0);
  },
);

test('the thread rehearses only after two seconds and not for a guest, and the application hears nothing of it', async () => {
  const guard = vi.spyOn(process, 'on').mockReturnValue(process);
  await import('../../src/thread/worker.ts');
  guard.mockRestore();
  const [join, close] = [vi.spyOn(Cast.prototype, 'join'), vi.spyOn(Cast.prototype, 'close')];
  const notices = (link) => port.posted.flatMap((message) => (message.link === link && message.notices) || []);
  const tell = (link, command) => port.take({ type: 'commands', link, commands: pack([command]) });
  const open = async (link, options) => {
    const setup = { config: configOf(options), cluster: 'test', id: newId(), name: 'real' };
    port.take({
      type: 'open',
      link,
      setup,
      levels: ['debug', 'info', 'warn', 'error'],
      environment: { ...process.env },
    });
    onTestFinished(async () => {
      tell(link, { type: 'release' });
      await expect.poll(() => notices(link).at(-1).type).toBe('released');
    });
    await expect.poll(() => notices(link)).toHaveLength(1);
  };

  await open(0, { guest: true });
  await new Promise((resolve) => setTimeout(resolve, 500));
  const openedAt = performance.now();
  await open(1, {});
  const [{ counters }] = notices(1);
  const before = structuredClone([port.posted.length, counters]);
  await vi.waitUntil(() => join.mock.calls.length > 0, { timeout: 60_000 });
  expect(performance.now() - openedAt).toBeGreaterThan(1990);
  await expect.poll(() => close).toHaveBeenCalledOnce();
  expect([port.posted.length, counters]).toEqual(before);
});
