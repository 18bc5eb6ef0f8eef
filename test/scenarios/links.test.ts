// The simulator's links, on which the tests of slow and narrow networks stand.
import { expect, test } from 'vitest';
import { Network } from '../../src/testing/network.ts';
import { Random } from '../../src/testing/random.ts';
import { Scheduler } from '../../src/testing/scheduler.ts';

/** When each of these datagrams arrives, if they are sent at once over a link at one end. */
function arrivals(end: string, faults, sizes: number[]): number[] {
  const scheduler = new Scheduler();
  const network = new Network(scheduler, new Random(1));
  const times = [];
  network.faults.delayMs = 0;
  network.listeners.set('b:1', { ip: 'b', address: 'b:1', receive: () => times.push(scheduler.now) });
  network.setLink(end, faults);
  for (const size of sizes) network.send({ ip: 'a' }, 'b:1', Buffer.alloc(size));
  while (scheduler.step(Infinity));
  return times;
}

test.each(['a', 'b'])('the link of %s delays, queues, and drops', (end) => {
  const slow = { bitsPerSecond: 8e6, queueBytes: 3000, delayMs: 10 };
  expect(arrivals(end, slow, Array(5).fill(972))).toEqual([11, 12, 13]);
  expect(arrivals(end, { mtu: 1280 }, [1252, 1253])).toEqual([0]);
  expect(arrivals(end, { loss: 1 }, [1])).toEqual([]);
  expect(() => arrivals(end, { loss: 5 }, [])).toThrow('loss takes a number from 0 to 1');
});
