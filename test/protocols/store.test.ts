import fc from 'fast-check';
import { expect, test } from 'vitest';
import { encode } from '../../protocols/codec.ts';
import { ENTRY_OVERHEAD_BYTES, unpack } from '../../protocols/registry/entry.ts';
import { KeyIndex } from '../../protocols/registry/key-index.ts';
import { MAX_REGISTRY_BYTES, Store } from '../../protocols/registry/store.ts';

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

test('the index keeps its order while pages split and empty', () => {
  const index = new KeyIndex();
  const keys = Array.from({ length: 5003 }, (_, step) => `${(step * 1009) % 5003}`);
  for (const key of keys) index.set(key, true);
  for (const key of keys) if (key.startsWith('2')) index.set(key, false);
  const kept = keys.filter((key) => !key.startsWith('2')).sort();
  for (const prefix of ['', '1', '2', '30', '999', 'a']) {
    expect(index.startingWith(prefix)).toEqual(kept.filter((key) => key.startsWith(prefix)));
  }
});

/** Applies one operation in a batch that states this overhead, and gives its result. */
function run(store: Store, operation, overhead: number | undefined) {
  const effects = { changes: [], outcomes: [] };
  store.apply(
    { stamp: 1, members: undefined, overhead, submissions: [['a', encode([[0], [operation]])]] },
    'a',
    effects,
  );
  return effects.outcomes[0].result;
}

test.each([0, 256, 1024, 1025])('a value of %i bytes is the same after a snapshot', (length) => {
  const value = Buffer.from(Array.from({ length }, (_, index) => index));
  const copy = new Store();
  for (const chunk of storeWith(value).chunks()) copy.load(chunk);
  expect(unpack(copy.get('key').value)).toEqual(value);
});

test('a state that format 1 filled refuses what it did, and then still shrinks and takes owned entries', () => {
  const store = new Store();
  const put = (key, bytes, owned = false) => ['write', [], [[key, Buffer.alloc(bytes), owned]]];
  const small = Array.from({ length: 80_000 }, (_, index) => [`${100_000 + index}`, 0, false]);
  run(store, ['write', [], small], undefined);
  const room = MAX_REGISTRY_BYTES - small.length * (128 + 12) - (128 + 10);
  expect(run(store, put('large', room + 1), undefined)).toBe('full');
  expect(run(store, put('large', room), undefined)).not.toBe('full');

  const now = (operation) => run(store, operation, ENTRY_OVERHEAD_BYTES);
  expect(now(['add', 'new', 1])).toBe('full');
  expect(now(['add', '100000', 1])).toBe(1);
  expect(now(put('seat', 100, true))).not.toBe('full');
  expect(now(put('too much', 8 * 2 ** 20, true))).toBe('full');
  expect(now(['write', [], [['large', undefined, false]]])).toMatchObject({ removed: 1 });
  expect(now(['add', 'new', 1])).toBe(1);
});
