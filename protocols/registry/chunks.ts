import { encode } from '../codec.ts';
import { type Entry, type Packed, sizeOf, unpack } from './entry.ts';
import type { Value } from './messages.ts';
import type { UnsavedState } from './unsaved.ts';

const CHUNK_BYTES = 256 * 1024;

/** With no value, it deletes the entry. */
export type Row = Omit<Entry, 'value'> & { readonly value: Packed | undefined };

/** What only the last chunk of a member's snapshot has. */
type Trailer = [unsaved?: UnsavedState | undefined, founding?: string | undefined];

/** A part of a snapshot, as it is stored and sent. */
export type Chunk = [
  version: number,
  rows: [key: string, value: Value | undefined, version: number, owner: string | undefined][],
  ...Trailer,
];

/** Encodes each chunk when it is asked for. There is at least one. */
export function* encodeChunks(version: number, entries: readonly Row[], ...trailer: Trailer): Generator<Uint8Array> {
  let rows: Chunk[1] = [];
  let bytes = 0;
  for (const entry of entries) {
    rows.push([entry.key, entry.value === undefined ? undefined : unpack(entry.value), entry.version, entry.owner]);
    bytes += sizeOf(entry.key, entry.value);
    if (bytes < CHUNK_BYTES) continue;
    yield encode([version, rows]);
    rows = [];
    bytes = 0;
  }
  yield encode([version, rows, ...trailer]);
}
