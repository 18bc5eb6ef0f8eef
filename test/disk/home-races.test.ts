// Processes share the home folder, and any of them may be paused or killed between two calls to the kernel.
import { readdirSync } from 'node:fs';
import { basename } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openHomeState } from '../../src/node/home-state.ts';
import { Random } from '../../src/testing/random.ts';
import { claimOf, headOf, promised } from '../support/arbiter-suite.ts';
import { temporaryFolder } from '../support/processes.ts';

/** Runs before each call that finds or gives a name. */
const kernel = vi.hoisted(() => ({ before: (_call: string, _path: string): unknown => {} }));

vi.mock('node:fs/promises', async (original) => {
  const real = await original();
  const watched =
    (call, pathAt = 0) =>
    async (...args) => {
      await kernel.before(call, args[pathAt]);
      return real[call](...args);
    };
  return { ...real, open: watched('open'), readdir: watched('readdir'), link: watched('link', 1) };
});

/** Returns a way to start one more process on a new home folder. */
function newHome() {
  const home = temporaryFolder();
  onTestFinished(() => void Object.assign(kernel, { before() {} }));
  return () => {
    const { arbiter, storage } = openHomeState(home, 'shop', () => {});
    return { ...promised(arbiter, 'read', 'swap'), ...promised(storage, 'head', 'append') };
  };
}

/** Runs `work` up to the first such call. Resolves to a function that lets it go on, and gives its result. */
function pauseAt(call: string, name: RegExp, work: () => Promise<unknown>) {
  return new Promise<() => Promise<unknown>>((paused) => {
    kernel.before = (made, path) => {
      if (made !== call || !name.test(basename(path))) return;
      kernel.before = () => {};
      return new Promise<void>((resume) =>
        paused(() => {
          resume();
          return result;
        }),
      );
    };
    const result = work();
  });
}

test('a record whose writer was killed before it synced the folder is synced by whoever reads it', async () => {
  const start = newHome();
  const [writer, successor] = [start(), start()];
  await writer.append(undefined, headOf(1), []);
  await pauseAt('open', /^log$/, () => writer.append(headOf(1), headOf(2), []));
  let synced = [];
  kernel.before = (call, path) => {
    if (call === 'open' && basename(path) === 'log') synced = readdirSync(path).map(Number);
  };
  expect(await successor.head()).toEqual(headOf(2));
  expect(synced).toContain(2);
});

test('a fenced writer does not go on from the file that a late one has left in a pruned place', async () => {
  const start = newHome();
  const [coordinator, helper, founder] = [start(), start(), start()];
  await coordinator.append(undefined, headOf(1), []);
  const resumeHelper = await pauseAt('link', /2$/, () => helper.append(headOf(1), headOf(2), []));
  await coordinator.append(headOf(1), headOf(2), []);
  await founder.append(headOf(2), headOf(3, 'g'), []);
  await founder.append(headOf(3, 'g'), headOf(4, 'g', true), []);
  expect([await resumeHelper(), await coordinator.append(headOf(2), headOf(3), [])]).toEqual([false, false]);
});

test('a slow reader does not take such a file for the lease', async () => {
  const start = newHome();
  const [holder, late, reader, founder] = [start(), start(), start(), start()];
  const first = await holder.swap(undefined, claimOf('f'));
  const resumeLate = await pauseAt('link', /2$/, () => late.swap(first, claimOf('f')));
  const second = await holder.swap(first, claimOf('f'));
  const resumeReader = await pauseAt('open', /2$/, () => reader.read());
  await founder.swap(await founder.swap(second, claimOf('g')), claimOf('g'));
  expect(await resumeLate()).toBeUndefined();
  expect((await resumeReader()).claim.founding).toBe('g');
});

/** Each adds 1 to a number, with a compare-and-swap. It resolves to the new number if that was written. */
const COUNTERS = {
  async arbiter(process) {
    const held = await process.read();
    const count = (held?.claim.stamp ?? 0) + 1;
    return (await process.swap(held?.revision, claimOf('f', count))) && count;
  },
  async storage(process) {
    const last = process.written ?? (await process.head());
    const head = headOf((last?.seq ?? 0) + 1, 'f', true);
    process.written = (await process.append(last, head, [])) ? head : undefined;
    return process.written?.seq;
  },
};

test.each(Object.keys(COUNTERS))('with random pauses, no two writers count to one number in the %s', async (kind) => {
  const start = newHome();
  const random = new Random(2);
  const paused: (() => void)[] = [];
  const counts: number[] = [];
  let [tries, running] = [200, 6];
  // One process runs at a time, so the seed fixes the order.
  const resumeOne = () => paused.splice(Math.floor(random.between(0, running)), 1)[0]?.();
  kernel.before = (call) => {
    const alone = paused.length === running - 1;
    if (alone && !random.chance({ link: 0.5, open: 0.1, readdir: 0.1 }[call])) return;
    return new Promise<void>((resume) => paused.push(resume) === running && resumeOne());
  };
  const write = async (process) => {
    while (tries-- > 0) counts.push(await COUNTERS[kind](process));
    running--;
    resumeOne();
  };
  await Promise.all(Array.from({ length: running }, () => write(start())));
  const written = counts.filter(Boolean);
  expect(written.length).toBeGreaterThan(20);
  expect(written.filter((count, index) => written.indexOf(count) !== index)).toEqual([]);
});
