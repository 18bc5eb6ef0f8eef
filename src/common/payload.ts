// The global is a getter, which shows in the cost of a small message.
import { Buffer } from 'node:buffer';
import { Packr } from 'msgpackr';
import { CoterieError } from './errors.ts';
import { packable } from './packable.ts';

// Decoded bytes are copied, or a listener could alter a packet that is still kept for repair.
const packr = new Packr({ moreTypes: true, structuredClone: false, copyBuffers: true, useToJSON: false });

/**
 * Encodes a value exactly, or throws `INVALID_ARGUMENT` with the place of what would change. The result is a view
 * into a shared buffer: copy it before keeping it for long. These are refused:
 * - an instance with private fields, getters or `toJSON()`, or an `Error` with more than a name, message and cause;
 * - a function, symbol, promise, iterator or cycle, or over 500 levels;
 * - a key `__proto__`, a hole in an array, or a named field on an array or `Map`;
 * - half of a surrogate pair, or under Jest without msgpackr's native part, a leading byte order mark.
 */
export function encodePayload(payload: unknown): Uint8Array {
  return encodeWith(packChecked, payload);
}

/** As `encodePayload`, in another format. `pack` gets the value once it is checked. */
export function encodeWith(pack: (checked: unknown) => Uint8Array, payload: unknown): Uint8Array {
  try {
    return pack(packable(payload));
  } catch (cause) {
    throw new CoterieError('INVALID_ARGUMENT', `The payload cannot be encoded: ${cause}`, { cause });
  }
}

/** Encodes a value that `encodeWith` has checked, or a part of one. */
export function packChecked(checked: unknown): Uint8Array {
  return packr.pack(checked);
}

/** Reads what `encodePayload` wrote, in this release or an earlier one. */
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
