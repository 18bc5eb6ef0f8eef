// A tail is the part of a log that its holder does not know to be committed. However long, it must keep nobody out.

import { expect, test } from 'vitest';
import { Stage, upTo, withVoters } from '../support/stage.ts';

const MB = 1_000_000;

/** The voters a, b and c, of which c has been closed. */
async function withoutC() {
  const stage = new Stage((name) => ({ ...withVoters('abc')(name), maxDatagramBytes: 60_000 }));
  const [a, b, c] = await stage.cluster('abc');
  await c.close();
  return { stage, a, b };
}

test("a voter that ran only for a view's first batch starts again with the commits that this told of", async () => {
  const { stage, a, b } = await withoutC();
  await a.registry.put('missed', 1);
  const brief = stage.start('c');
  await stage.untilPrimary(a, b, brief);
  await brief.close();
  stage.crash(a);
  stage.crash(b);
  const again = stage.start('c');
  await stage.sim.until(() => again.state === 'connected');
  expect(again.registry.peek('missed')?.value).toBe(1);
});

test('a voter joins with a tail that no control message would hold', async () => {
  const { stage, a, b } = await withoutC();
  const { sim, tap } = stage;
  // In each life it takes what it has missed, and dies before it hears of any commit.
  for (const life of upTo(8)) {
    for (const key of 'wxyz') await a.registry.put(key, Buffer.alloc(1.01 * MB, life));
    const brief = stage.start('c');
    tap.onMessage = ({ from, message }) => {
      if (from === 'c' && message.type === 'recorded') stage.crash(brief);
    };
    await sim.until(() => !sim.isRunning(brief));
  }
  tap.onMessage = () => {};
  const c = stage.start('c');
  await sim.until(() => c.lease, { timeoutMs: 10_000 });
  stage.crash(b);
  expect([await stage.increment(c), c.registry.peek('z').value[0], stage.unsafe()]).toEqual([1, 7, []]);
});

test('a voter copies a log whose tail no message would hold', async () => {
  const stage = new Stage((name) => ({ ...withVoters('abcde')(name), maxDatagramBytes: 60_000 }));
  const { sim, tap } = stage;
  const [a, b, c, d, e] = await stage.cluster('abcde');
  for (const voter of [c, e]) await voter.close();
  const LIVES = 25;
  for (const life of upTo(LIVES)) {
    for (const key of 'wxyz') await a.registry.put(key, Buffer.alloc(1.01 * MB, life));
    const brief = stage.start('c');
    const dying = life === LIVES - 1 ? [brief, a, b, d] : [brief];
    tap.onMessage = ({ from, message }) => {
      if (from === 'c' && message.type === 'recorded') for (const voter of dying) stage.crash(voter);
    };
    await sim.until(() => !sim.isRunning(brief));
  }
  tap.onMessage = () => {};
  // The oldest is the source of the copy, and there is no majority until e has it.
  const source = stage.start('c');
  await sim.until(() => source.state === 'connected');
  const [, behind] = [stage.start('b'), stage.start('e')];
  await sim.until(() => behind.lease, { timeoutMs: 60_000 });
  expect([await stage.increment(behind), behind.registry.peek('z').value[0], stage.unsafe()]).toEqual([1, 24, []]);
});
