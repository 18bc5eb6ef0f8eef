import { Buffer } from 'node:buffer';
import { Packr } from 'msgpackr';
import { encodeWith, packChecked } from '../common/payload.ts';
import { Verbatim } from '../common/verbatim.ts';
import { PAYLOAD_EXTENSION } from '../services/processor/content/msgpack.ts';

const packr = new Packr({ useRecords: false, variableMapSize: true, useToJSON: false });

/** As `encodePayload`, but as standard MessagePack, which any program reads. `readMessagePack` undoes it. */
export function encodeStandard(payload: unknown): Uint8Array {
  return encodeWith((checked) => packr.pack(standardized(checked)), payload);
}

/** A copy in which whatever the standard has no type for is inside an extension. */
function standardized(value: unknown): unknown {
  if (typeof value === 'number')
    return Number.isSafeInteger(value) && value >= 2 ** 32 ? Verbatim.unsigned(value) : value;
  if (typeof value === 'bigint') return value >= -(2n ** 63n) && value < 2n ** 64n ? value : extension(value);
  if (typeof value !== 'object' || value === null || Buffer.isBuffer(value)) return value;
  if (Array.isArray(value)) return Array.from(value, standardized);
  if (Object.getPrototypeOf(value) === Object.prototype) {
    return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, standardized(field)]));
  }
  // A map whose keys are all strings would be read as an object.
  if (value instanceof Map && [...value.keys()].some((key) => typeof key !== 'string')) {
    return new Map(Array.from(value, ([key, item]) => [standardized(key), standardized(item)]));
  }
  if (value instanceof Date && !Number.isNaN(value.getTime())) return value;
  return value instanceof Verbatim && value.standard ? value : extension(value);
}

const extension = (value: unknown) => Verbatim.extension(PAYLOAD_EXTENSION, Buffer.from(packChecked(value)));
