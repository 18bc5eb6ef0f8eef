// A strict reader of standard MessagePack. msgpackr's is lenient: it mends bad text, renames keys, drops repeated
// ones and rounds times, all without a word.
import { Buffer, isUtf8 } from 'node:buffer';
import { MAX_DEPTH } from '../../../common/packable.ts';
import { decodePayload } from '../../../common/payload.ts';
import { Inexact, type Step } from '../../../common/place.ts';

/** Holds, as a cluster's payload, a value for which the standard has no type. */
export const PAYLOAD_EXTENSION = 0x43;
const TIMESTAMP_EXTENSION = -1;

/** An extension whose meaning only its writer knows. */
export class UnknownExtension extends Inexact {
  readonly type: number;

  constructor(type: number) {
    super(`is of the unknown extension type ${type}`);
    this.type = type;
  }
}

/**
 * Reads one value exactly, or throws `Inexact`. A map is an object if all its keys are strings, and an integer is a
 * number if one can hold it. In Coterie's `own` messages an `int 64` is always a BigInt.
 */
export function readMessagePack(bytes: Buffer, own = false): unknown {
  const reader = new Reader(bytes, own);
  const value = reader.value(0);
  if (!reader.atEnd) throw new Inexact('is followed by more bytes');
  return value;
}

class Reader {
  readonly #bytes: Buffer;
  readonly #own: boolean;
  #offset = 0;

  constructor(bytes: Buffer, own: boolean) {
    this.#bytes = bytes;
    this.#own = own;
  }

  get atEnd(): boolean {
    return this.#offset === this.#bytes.length;
  }

  /** The ranges are those of the specification's table of formats. */
  value(depth: number): unknown {
    if (depth > MAX_DEPTH) throw new Inexact(`is nested more than ${MAX_DEPTH} deep`);
    const first = this.#unsigned(1);
    const widthFrom = (narrowest: number, bytes = 1) => bytes << (first - narrowest);
    if (first <= 0x7f) return first;
    if (first <= 0x8f) return this.#map(first - 0x80, depth);
    if (first <= 0x9f) return this.#array(first - 0x90, depth);
    if (first <= 0xbf) return this.#text(first - 0xa0);
    if (first === 0xc0) return null;
    if (first === 0xc1) throw new Inexact('starts with a byte that MessagePack never uses');
    if (first <= 0xc3) return first === 0xc3;
    if (first <= 0xc6) return Buffer.from(this.#take(this.#unsigned(widthFrom(0xc4))));
    if (first <= 0xc9) return this.#extension(this.#unsigned(widthFrom(0xc7)));
    if (first === 0xca) return this.#take(4).readFloatBE();
    if (first === 0xcb) return this.#take(8).readDoubleBE();
    if (first <= 0xce) return this.#unsigned(widthFrom(0xcc));
    if (first === 0xcf) return narrowed(this.#take(8).readBigUInt64BE());
    if (first <= 0xd2) return this.#take(widthFrom(0xd0)).readIntBE(0, widthFrom(0xd0));
    if (first === 0xd3) return (this.#own ? BigInt : narrowed)(this.#take(8).readBigInt64BE());
    if (first <= 0xd8) return this.#extension(widthFrom(0xd4));
    if (first <= 0xdb) return this.#text(this.#unsigned(widthFrom(0xd9)));
    if (first <= 0xdd) return this.#array(this.#unsigned(widthFrom(0xdc, 2)), depth);
    if (first <= 0xdf) return this.#map(this.#unsigned(widthFrom(0xde, 2)), depth);
    return first - 0x100;
  }

  #array(length: number, depth: number): unknown[] {
    const items = [];
    for (let index = 0; index < length; index++) items.push(this.#under(index, depth));
    return items;
  }

  #map(size: number, depth: number): unknown {
    const map = new Map<unknown, unknown>();
    for (let index = 0; index < size; index++) {
      const key = this.#under({ words: `key ${index}` }, depth);
      const step = typeof key === 'string' ? key : { words: `value ${index}` };
      if (map.has(key)) throw new Inexact('is given twice', step);
      map.set(key, this.#under(step, depth));
    }
    return [...map.keys()].every((key) => typeof key === 'string') ? Object.fromEntries(map) : map;
  }

  #under(step: Step, depth: number): unknown {
    try {
      return this.value(depth + 1);
    } catch (error) {
      throw Inexact.under(step, error);
    }
  }

  #text(length: number): string {
    const bytes = this.#take(length);
    if (!isUtf8(bytes)) throw new Inexact('is a string that is not UTF-8');
    return bytes.toString();
  }

  #extension(length: number): unknown {
    const type = this.#take(1).readInt8();
    const data = this.#take(length);
    if (type === TIMESTAMP_EXTENSION) return dateOf(data);
    // JavaScript's encoders agree on this.
    if (type === 0 && length === 1 && data[0] === 0) return undefined;
    if (type === PAYLOAD_EXTENSION && this.#own) return decodePayload(data);
    throw new UnknownExtension(type);
  }

  #unsigned(width: number): number {
    return this.#bytes.readUIntBE(this.#skip(width), width);
  }

  #take(length: number): Buffer {
    return this.#bytes.subarray(this.#skip(length), this.#offset);
  }

  /** Returns where the skipped bytes begin. */
  #skip(length: number): number {
    if (length > this.#bytes.length - this.#offset) throw new Inexact('is cut short');
    this.#offset += length;
    return this.#offset - length;
  }
}

const narrowed = (integer: bigint) => (Number.isSafeInteger(Number(integer)) ? Number(integer) : integer);

function dateOf(data: Buffer): Date {
  let [seconds, nanoseconds] = [Number.NaN, 0];
  if (data.length === 4) seconds = data.readUInt32BE();
  if (data.length === 8) [seconds, nanoseconds] = [data.readUIntBE(3, 5) % 2 ** 34, data.readUInt32BE() >>> 2];
  if (data.length === 12) [seconds, nanoseconds] = [Number(data.readBigInt64BE(4)), data.readUInt32BE()];
  const date = new Date(seconds * 1000 + nanoseconds / 1e6);
  if (nanoseconds % 1e6 === 0 && !Number.isNaN(date.getTime())) return date;
  throw new Inexact('is a time that a Date cannot hold: it takes whole milliseconds');
}
