import fc from 'fast-check';
import { expect, test } from 'vitest';
import { pack, unpack } from '../../src/thread/wire.ts';

const body = fc.constantFrom(0, 3, 70_000).map((length) => Buffer.alloc(length, length % 251));
const topic = fc.constantFrom(0, 1);
const message = fc.oneof(
  fc.record({ type: fc.constant('message'), from: fc.constantFrom('a', 'b'), topic, body, multicast: fc.boolean() }),
  fc.record({ type: fc.constant('send'), to: fc.constantFrom(undefined, 'a'), topic, body }),
  fc.record({ type: fc.constant('send-total'), topic, body }),
  fc.record({ type: fc.constantFrom('taken', 'seen'), weight: fc.nat() }),
);
const comparable = (messages) =>
  messages.map(({ body, ...head }) => ({ ...head, body: body && Buffer.from(body).toString('latin1') }));

test('messages cross between threads unchanged and in order, also in runs with one head', () => {
  const crosses = fc.property(fc.array(fc.tuple(message, fc.integer({ min: 1, max: 3 }))), (runs) => {
    const messages = runs.flatMap(([one, count]) => Array.from({ length: count }, () => ({ ...one })));
    expect(comparable(unpack(structuredClone(pack(messages, []))))).toEqual(comparable(messages));
  });
  fc.assert(crosses, { seed: 1, numRuns: 100 });
});
