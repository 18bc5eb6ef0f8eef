import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodePayload, encodePayload } from '../../src/common/payload.ts';
import { describeThrown, explain, RemoteError } from '../../src/services/remote-error.ts';
import { anyValue, exactly } from '../support/values.ts';

const carried = (value) => decodePayload(encodePayload(value));
const refusal = (words) =>
  expect.objectContaining({ code: 'INVALID_ARGUMENT', message: expect.stringContaining(words) });

test('any value arrives exactly as it was, and the original is left alone', () => {
  const property = fc.property(anyValue, (value) => {
    const before = exactly(value);
    expect([exactly(carried(value)), exactly(value)]).toEqual([before, before]);
  });
  fc.assert(property, { seed: 1, numRuns: 1500 });
});

test('so does one with more shapes of object than msgpackr has record ids', () => {
  const shapes = Array.from({ length: 150 }, (_, n) => ({ [`key${n}`]: { n } }));
  const value = { first: shapes, again: shapes, last: [{ first: 64, again: 127, last: 0 }] };
  expect(carried(value)).toStrictEqual(value);
});

test.each([
  '({ a: [1, { b: -0 }], map: new Map([["k", new Set([new Date(5)])]]) })',
  '[new Uint8Array([1]), new Float64Array([0.5]), new DataView(new ArrayBuffer(2)), new ArrayBuffer(1), /a/g]',
])('a value from another realm arrives as one from this realm does: %s', (source) => {
  expect(carried(runInNewContext(source))).toStrictEqual(new Function(`return ${source}`)());
});

test('an instance that has nothing hidden arrives whole', () => {
  class Point {
    x = 1;
    length() {}
  }
  const given = [
    new Point(),
    new (class extends Map {})([['a', 1]]),
    new (class extends Set {})([1]),
    class extends Array {}.of(1, -0),
    new (class extends Date {})(5),
    new (class extends Uint16Array {})([300]),
    Object.assign(Object.create(null), { toJSON: 1 }),
  ];
  const arrived = [
    { x: 1 },
    new Map([['a', 1]]),
    new Set([1]),
    [1, -0],
    new Date(5),
    Uint16Array.of(300),
    { toJSON: 1 },
  ];
  expect(carried(given)).toStrictEqual(arrived);
});

test('an error arrives with its name, message and causes, also from another realm', () => {
  const error = carried(runInNewContext('new AggregateError([new RangeError("far")], "all", { cause: new Set([1]) })'));
  expect(error).toBeInstanceOf(AggregateError);
  expect(error).toMatchObject({
    message: 'all',
    cause: new Set([1]),
    errors: [{ name: 'RangeError', message: 'far' }],
  });
});

class Money {
  #cents = 5;
  cents() {
    return this.#cents;
  }
}
const cycle = { next: {} };
cycle.next = cycle;

/** Each value, and what its refusal says after the name of its place. */
const REFUSED = [
  [() => {}, ' is a function'],
  [Symbol('a'), ' is a symbol'],
  [Promise.resolve(), ' is a promise'],
  [runInNewContext('Promise.resolve()'), ' is a promise'],
  [new Headers({ a: 'b' }), ' is an instance of Headers'],
  [new URLSearchParams('a=b'), ' is an instance of URLSearchParams'],
  [new Blob(['a']), ' is an instance of Blob'],
  [new URL('http://a'), ' is an instance of URL'],
  [[1].values(), ' is an instance of Array Iterator'],
  [(function* () {})(), ' is an instance of Generator'],
  [new WeakMap(), ' is an instance of WeakMap'],
  [runInNewContext('new WeakRef({})'), ' is an instance of WeakRef'],
  [new SharedArrayBuffer(1), ' is an instance of SharedArrayBuffer'],
  [Object(5), ' is an instance of Number'],
  [new Money(), ' is an instance of Money'],
  [new (class Purse extends Money {})(), ' is an instance of Purse'],
  [Object.create({ inherited: 1 }), ' is an instance of Object'],
  [Object.defineProperty(new (class {})(), 'id', { value: 1 }), '.id is not enumerable'],
  [Object.assign(new Map(), { limit: 1 }), '.limit is a field'],
  [Object.assign(new Error('no'), { code: 1 }), '.code is a field'],
  [Object.assign(new AggregateError([1]), { name: 'Several' }), '.errors is a field'],
  ['a'.match(/a/), '.index is a field'],
  [new Array(2), '[0] is a hole'],
  [{ [Symbol('a')]: 1 }, '[Symbol(a)] has a symbol'],
  [JSON.parse('{"__proto__":1}'), '.__proto__ is a key'],
  [{ '\ud83d': 1 }, "['\\ud83d'] is a key"],
  ['😀'.slice(0, 1), ' has half of a surrogate pair'],
  [cycle, '.next refers to an object that holds it'],
];

test('what would change is refused wherever it is, and its place is named', () => {
  const wrapper = fc.constantFrom(
    [(value) => ({ before: 1, field: value }), '.field'],
    [(value) => ({ 'two words': value }), "['two words']"],
    [(value) => [0, value], '[1]'],
    [(value) => new Set([0, value]), '[item 1]'],
    [(value) => new Map([[value, 0]]), '[key 0]'],
    [(value) => new Map([[7, value]]), '[value 0]'],
    [(value) => new Error('no', { cause: value }), '.cause'],
  );
  for (const [bad, words] of REFUSED) {
    const property = fc.property(fc.array(wrapper, { maxLength: 4 }), (path) => {
      const value = path.reduceRight((inner, [wrap]) => wrap(inner), bad);
      expect(() => encodePayload(value)).toThrow(refusal(`payload${path.map(([, step]) => step).join('')}${words}`));
    });
    fc.assert(property, { seed: 2, numRuns: 15 });
  }
});

test('a value may be nested 500 deep, and no more', () => {
  const nested = (depth) => Array.from({ length: depth }).reduce((inner) => new Set([inner]), 0);
  expect(carried(nested(500))).toBeInstanceOf(Set);
  expect(() => encodePayload(nested(501))).toThrow(refusal('is nested more than 500 deep'));
});

test('whatever is thrown can be sent, with its chain of causes', () => {
  const refused = new AggregateError([new Error('connect ECONNREFUSED ::1:80')]);
  const failure = new TypeError('fetch failed', { cause: refused });
  expect(explain(failure)).toBe('fetch failed: connect ECONNREFUSED ::1:80');
  const remote = new RemoteError(carried(describeThrown(failure)), { name: 'a' });
  expect(remote.cause.cause.message).toBe('connect ECONNREFUSED ::1:80');

  const endless = new Error(`a${'😀'.repeat(10_000)}`);
  endless.cause = endless;
  expect(carried(describeThrown(endless)).cause.message).toHaveLength(16_384);
});
