import fc from 'fast-check';
import { expect, test } from 'vitest';
import { encode } from '../../protocols/codec.ts';
import { KeyIndex } from '../../protocols/registry/key-index.ts';
import { Store } from '../../protocols/registry/store.ts';

function storeWith(value, owner?: string) {
  const store = new Store();
  store.load(encode([7, [['key', value, 7, owner]]]));
  return store;
}

test.each([
  ['another number', storeWith(1), storeWith(2), 1],
  ['other bytes', storeWith(Buffer.from('a')), storeWith(Buffer.from('b')), 1],
  ['another owner', storeWith(1, 'a'), storeWith(1, 'b'), 1],
  ['the same bytes', storeWith(Buffer.from('a')), storeWith(Buffer.from('a')), 0],
])("watchers hear of another founding's entry of the same version, only if it differs: %s", (_, old, fresh, count) => {
  expect(fresh.changesSince(old)).toHaveLength(count);
});

test('the index lists the keys that a walk over all of them would', () => {
  const key = fc.string({ unit: fc.constantFrom(...'ab/'), maxLength: 6 });
  const property = fc.property(fc.array(fc.tuple(key, fc.boolean()), { maxLength: 40 }), key, (steps, prefix) => {
    const index = new KeyIndex();
    for (const [key, present] of steps) index.set(key, present);
    const kept = [...new Map(steps)].flatMap(([key, present]) => (present && key.startsWith(prefix) ? key : []));
    expect(index.startingWith(prefix)).toEqual(kept.sort());
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
