import { inspect } from 'node:util';
import fc from 'fast-check';

const text = fc.oneof(fc.string({ unit: 'binary' }), fc.string({ unit: 'binary', minLength: 60, maxLength: 90 }));
const key = fc
  .oneof(text, fc.constantFrom('constructor', 'toJSON', 'hasOwnProperty', 'then', 'length', '1', ''))
  .filter((name) => name !== '__proto__');
const objectOf = (value) => fc.dictionary(key, value, { maxKeys: 6, noNullPrototype: true });

const plainLeaf = fc.oneof(
  fc.constantFrom(null, true, false, -0, 64, 2 ** 32, '\ufeffa'.repeat(40)),
  text,
  fc.integer(),
  fc.double(),
  fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  fc.date({ noInvalidDate: true }),
  fc.date({ min: new Date(-5000), max: new Date(2 ** 35 * 1000), noInvalidDate: true }),
);

/** What standard MessagePack has a type for. */
export const plainValue = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 4 }, plainLeaf, fc.array(tie('value'), { maxLength: 6 }), objectOf(tie('value'))),
})).value;

/** Whatever a payload may hold. */
export const anyValue = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(
      plainLeaf,
      fc.constantFrom(undefined, new Date(Number.NaN), /a+\//gu, 5n, -(2n ** 63n), 2n ** 63n, 2n ** 64n),
      fc.bigInt(),
      fc.oneof(fc.uint8Array(), fc.int16Array(), fc.bigUint64Array(), fc.uint8ClampedArray()),
      fc.uint8Array().chain(({ buffer }) => fc.constantFrom(buffer, new DataView(buffer))),
    ),
    fc.array(tie('value'), { maxLength: 6 }),
    objectOf(tie('value')),
    fc.array(tie('value'), { maxLength: 4 }).map((items) => new Set(items)),
    fc.array(fc.tuple(fc.oneof(text, tie('value')), tie('value')), { maxLength: 4 }).map((pairs) => new Map(pairs)),
  ),
})).value;

const ALL = { depth: null, maxArrayLength: null, maxStringLength: null, compact: true, breakLength: Infinity };

/** Shows every part of a value and its type, in order. Unlike `toEqual`, it is not misled by a key `constructor`. */
export const exactly = (value: unknown) => inspect(value, ALL);
