// The global is a getter, which shows in the cost of a small message.
import { Buffer } from 'node:buffer';
import { Packr } from 'msgpackr';
import { CoterieError } from './errors.ts';

// Decoded bytes are copied, or a listener could alter a packet that is still kept for repair.
const packr = new Packr({ moreTypes: true, structuredClone: false, copyBuffers: true });

/** The result is a view into a shared buffer: copy it before keeping it for long. */
export function encodePayload(payload: unknown): Uint8Array {
  try {
    checkCarried(payload);
    return packr.pack(payload);
  } catch (cause) {
    throw new CoterieError('INVALID_ARGUMENT', `The payload cannot be encoded: ${cause}`, { cause });
  }
}

/** msgpackr would turn a function into undefined, and a promise into an empty object. */
function checkCarried(value: unknown): void {
  if (typeof value === 'function') throw new TypeError('It holds a function');
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return;
  if (Array.isArray(value) || value instanceof Set || value instanceof Map) {
    for (const item of value) checkCarried(item);
  } else if (value instanceof Promise) throw new TypeError('It holds a promise. Await that first');
  else if (value.constructor === Object || !(value instanceof Error || 'toJSON' in value)) {
    for (const item of Object.values(value)) checkCarried(item);
  }
}

export function decodePayload<T>(bytes: Uint8Array): T {
  // A Buffer within comes back as one only if it is read from one.
  return packr.unpack(Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length));
}

/** Twice as fast as `Buffer.from`, which first works out what it was given. */
export function copyOf(bytes: Uint8Array): Buffer {
  const copy = Buffer.allocUnsafe(bytes.length);
  copy.set(bytes);
  return copy;
}
