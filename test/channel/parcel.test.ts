import fc from 'fast-check';
import { expect, test } from 'vitest';
import { pack, unpack } from '../../src/thread/parcel.ts';

const record = (fields) => fc.record(fields, { noNullPrototype: true });
const body = fc.constantFrom(0, 3, 70_000).map((length) => Buffer.alloc(length, length % 251));
const topic = fc.constantFrom(0, 1);
const [from, multicast, weight] = [fc.constantFrom('a', 'b'), fc.boolean(), fc.nat()];
const row = record({ key: fc.string(), value: fc.nat(), version: fc.nat(), owner: fc.constantFrom(undefined, 'a') });
const outcome = fc.oneof(
  record({ id: fc.nat(), result: fc.nat(), unsaved: fc.constantFrom(undefined, 7) }),
  record({ id: fc.nat(), result: fc.constant('unknown') }),
);
const message = fc.oneof(
  record({ type: fc.constant('messages'), from, topic, multicast, weight, bodies: fc.array(body, { maxLength: 3 }) }),
  record({ type: fc.constant('send'), to: fc.constantFrom(undefined, 'a'), topic, body }),
  record({ type: fc.constant('send-total'), topic, body }),
  record({ type: fc.constant('applied'), rows: fc.array(row), outcomes: fc.array(outcome), weight }),
  record({ type: fc.constantFrom('taken', 'seen'), weight }),
);
const text = (bytes) => bytes && Buffer.from(bytes).toString('latin1');
const comparable = (messages) =>
  messages.map((one) => ({ ...one, body: text(one.body), bodies: one.bodies?.map(text) }));

test('messages cross between threads unchanged and in order, also in runs with one head', () => {
  const crosses = fc.property(fc.array(fc.tuple(message, fc.integer({ min: 1, max: 3 }))), (runs) => {
    const messages = runs.flatMap(([one, count]) => Array.from({ length: count }, () => ({ ...one })));
    expect(comparable(unpack(structuredClone(pack(messages))))).toEqual(comparable(messages));
  });
  fc.assert(crosses, { seed: 1, numRuns: 100 });
});
