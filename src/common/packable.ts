// msgpackr changes without a word what it does not know, and it knows only the classes of its own realm. This walk
// refuses what would not arrive whole, and copies only those parts that msgpackr would get wrong.
import { Buffer } from 'node:buffer';
import { types } from 'node:util';
import { pack, unpack } from 'msgpackr';
import { ancestryOf } from './classes.ts';
import { Inexact, type Step } from './place.ts';
import { Verbatim } from './verbatim.ts';

/** Decoding is recursive, and must fit the receiver's stack. */
export const MAX_DEPTH = 500;

const BYTES_EXTENSION = 0x74;
/** In the order of their codes in that extension. An `ArrayBuffer` is 16 and a `DataView` 17. */
const TYPED_ARRAYS = 'Int8 Uint8 Uint8Clamped Int16 Uint16 Int32 Uint32 Float32 Float64 BigInt64 BigUint64'.split(' ');

type Fields = Record<string, unknown>;

/** The value, or a copy of it, that msgpackr encodes exactly. Throws `Inexact` if there is none. */
export function packable(value: unknown, ancestors: object[] = []): unknown {
  if (typeof value === 'string') return checkText(value);
  if (typeof value === 'number') return Object.is(value, -0) ? Verbatim.NEGATIVE_ZERO : value;
  if (typeof value === 'function' || typeof value === 'symbol') throw new Inexact(`is a ${typeof value}`);
  if (typeof value !== 'object' || value === null) return value;
  if (ArrayBuffer.isView(value)) return packableView(value);
  if (ancestors.includes(value)) throw new Inexact('refers to an object that holds it, which is a cycle');
  if (ancestors.push(value) > MAX_DEPTH) throw new Inexact(`is nested more than ${MAX_DEPTH} deep`);
  const result = packableObject(value, ancestors);
  ancestors.pop();
  return result;
}

function checkText(text: string): string {
  if (!text.isWellFormed()) throw new Inexact('has half of a surrogate pair. Call toWellFormed() on it');
  // Without its native part, msgpackr reads long strings with a TextDecoder, which drops the mark.
  if (text.startsWith('\ufeff') && !keepsByteOrderMark()) throw new Inexact('starts with a byte order mark');
  return text;
}

function packableObject(value: object, ancestors: object[]): unknown {
  const prototype = Object.getPrototypeOf(value);
  if (prototype === Object.prototype) return packableFields(value as Fields, ancestors);
  if (prototype === Array.prototype) return packableItems(value as unknown[], ancestors);
  if (types.isPromise(value)) throw new Inexact('is a promise. Await it first');
  const ancestry = ancestryOf(prototype);
  if ('fault' in ancestry) throw new Inexact(`is ${nameOf(value)}, which ${ancestry.fault}`);
  if (Array.isArray(value)) return packableItems(value, ancestors);
  if (types.isNativeError(value)) return packableError(value, ancestors);
  if (ancestry.builtIn === 'Object') {
    const hidden = Object.getOwnPropertyNames(value).find((key) => !isEnumerable(value, key));
    if (hidden !== undefined && !ancestry.direct) throw new Inexact('is not enumerable', hidden);
    // The copy has this realm's prototype.
    return packableFields({ ...value }, ancestors);
  }
  const copy = copyOfBuiltIn(value, ancestors);
  refuseFields(value, Object.keys(value));
  return copy;
}

function packableFields(object: Fields, ancestors: object[]): Fields {
  let result = object;
  for (const key of Object.keys(object)) {
    if (key === '__proto__' || !key.isWellFormed()) throw new Inexact('is a key that cannot be carried', key);
    const field = object[key];
    const packed = packableAt(key, field, ancestors);
    if (Object.is(packed, field)) continue;
    if (result === object) result = { ...object };
    result[key] = packed;
  }
  refuseSymbols(object);
  return result;
}

function packableItems(array: unknown[], ancestors: object[]): unknown[] {
  let result = array;
  for (let index = 0; index < array.length; index++) {
    const item = array[index];
    if (item === undefined && !(index in array)) throw new Inexact('is a hole in its array', index);
    const packed = packableAt(index, item, ancestors);
    if (Object.is(packed, item)) continue;
    if (result === array) result = Array.from(array);
    result[index] = packed;
  }
  // Counting values is much cheaper than listing keys, which makes a string of each index.
  if (Object.values(array).length > array.length) refuseFields(array, Object.keys(array).slice(array.length));
  return result;
}

function packableAt(step: Step, value: unknown, ancestors: object[]): unknown {
  try {
    return packable(value, ancestors);
  } catch (error) {
    throw Inexact.under(step, error);
  }
}

function copyOfBuiltIn(value: object, ancestors: object[]): unknown {
  const at = (what: string, index: number, item: unknown) => packableAt({ words: `${what} ${index}` }, item, ancestors);
  if (types.isDate(value)) return new Date(value.getTime());
  if (types.isSet(value)) return new Set(Array.from(value, (item, index) => at('item', index, item)));
  if (types.isMap(value)) {
    return new Map(
      Array.from(value, ([key, item], index) => [
        at('key', index, key),
        typeof key === 'string' ? packableAt(key, item, ancestors) : at('value', index, item),
      ]),
    );
  }
  if (types.isRegExp(value)) {
    if (value.lastIndex !== 0) throw new Inexact('would arrive as 0', 'lastIndex');
    return new RegExp(checkText(value.source), value.flags);
  }
  if (types.isArrayBuffer(value)) return Verbatim.extension(BYTES_EXTENSION, new Uint8Array(value), 16);
  throw new Inexact(`is ${nameOf(value)}, which cannot be carried`);
}

/** An error arrives with its name, message and cause, and an `AggregateError` with its errors. */
function packableError(error: Error, ancestors: object[]): Error {
  const fields = ['name', 'message', 'cause', ...(error.name === 'AggregateError' ? ['errors'] : [])];
  refuseFields(
    error,
    Object.getOwnPropertyNames(error).filter((key) => key !== 'stack' && !fields.includes(key)),
  );
  const copy = Object.create(fields.includes('errors') ? AggregateError.prototype : Error.prototype);
  for (const key of fields) copy[key] = packableAt(key, Reflect.get(error, key), ancestors);
  return copy;
}

function packableView(view: ArrayBufferView): unknown {
  if (view.constructor === Buffer && view instanceof Uint8Array) return view;
  const bytes = new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
  if (Buffer.isBuffer(view)) return Verbatim.binary(bytes);
  const kind = String(Reflect.get(view, Symbol.toStringTag)).replace(/Array$/, '');
  const code = types.isDataView(view) ? 17 : TYPED_ARRAYS.indexOf(kind);
  if (code < 0) throw new Inexact(`is ${nameOf(view)}, which cannot be carried`);
  return Verbatim.extension(BYTES_EXTENSION, bytes, code);
}

/** Only plain objects carry named fields. */
function refuseFields(value: object, [key]: string[]): void {
  if (key !== undefined) throw new Inexact(`is a field of ${nameOf(value)}, and would be lost`, key);
  refuseSymbols(value);
}

function refuseSymbols(value: object): void {
  for (const key of Object.getOwnPropertySymbols(value)) {
    if (isEnumerable(value, key)) throw new Inexact('has a symbol for its key', { words: String(key) });
  }
}

const isEnumerable = (value: object, key: PropertyKey) => Object.prototype.propertyIsEnumerable.call(value, key);

function nameOf(value: object): string {
  return `an instance of ${Reflect.get(value, Symbol.toStringTag) ?? (value.constructor?.name || 'a class')}`;
}

/** msgpackr drops it from a long string, unless it has its addon or is the package's bundled copy. */
function keepsByteOrderMark(): boolean {
  const text = '\ufeff'.repeat(100);
  return unpack(pack(text)) === text;
}
