import { Packr } from 'msgpackr';
import type { Shape } from './shape.ts';

// Messages outlive their packets, so their bytes are copied out.
const packr = new Packr({ useRecords: false, copyBuffers: true });

/** The result is a view into a shared buffer: copy it before keeping it for long. */
export function encode(value: unknown): Uint8Array {
  return packr.pack(value);
}

/** For what a member of the view, or our own disk, has written. */
export function decode<T>(encoded: Uint8Array): T {
  return packr.unpack(encoded);
}

/** For what a stranger may have written. */
export function decodeAs<T>(shape: Shape<T>, encoded: Uint8Array): T | undefined {
  try {
    const value: unknown = packr.unpack(encoded);
    return shape(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
