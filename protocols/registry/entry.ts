import type { Value } from './messages.ts';

/** What an entry takes in memory, beside its key and its value. */
export const ENTRY_OVERHEAD_BYTES = 256;
/** Bytes up to this many are kept as a string, which takes some 200 bytes less than a buffer of its own. */
const PACKED_BYTES = 1024;

/** A value as a store keeps it. A string has one character for each byte. */
export type Packed = Value | string;

/** One key of the registry. It never changes: a write replaces it. */
export interface Entry {
  readonly key: string;
  readonly value: Packed;
  /** Higher than that of every earlier write, to any key. */
  readonly version: number;
  readonly owner: string | undefined;
}

/** The form of a value that takes the least memory. */
export function pack(value: Value): Packed {
  if (typeof value === 'number' || value.length > PACKED_BYTES) return value;
  return Buffer.from(value.buffer, value.byteOffset, value.length).toString('latin1');
}

/** The value as it was written. */
export function unpack(value: Packed): Value {
  return typeof value === 'string' ? Buffer.from(value, 'latin1') : value;
}

/** A decoded string may be a slice of its whole message, which it would keep in memory. */
export function detach(text: string): string {
  return Buffer.from(text).toString();
}

/** What an entry counts for against the limits. */
export function sizeOf(key: string, value: Packed | undefined): number {
  return ENTRY_OVERHEAD_BYTES + 2 * key.length + (value === undefined || typeof value === 'number' ? 0 : value.length);
}

/** Two foundings may have given one version to different writes. */
export function isSame(a: Entry, b: Entry): boolean {
  if (a.version !== b.version || a.owner !== b.owner) return false;
  if (typeof a.value !== 'object' || typeof b.value !== 'object') return Object.is(a.value, b.value);
  return Buffer.compare(a.value, b.value) === 0;
}
