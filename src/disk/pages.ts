// What a backup holds of the registry, whether it is taken from a member or from a folder.
import { decode, encode } from '../../protocols/codec.ts';
import { type Entry, sizeOf, unpack } from '../../protocols/registry/entry.ts';
import type { Value } from '../../protocols/registry/messages.ts';
import { RESTORE_KEY } from '../channel/restoring.ts';
import { CoterieError } from '../common/errors.ts';

const PAGE_BYTES = 2 ** 20;

/** A lasting entry, with its value as the registry stores it. */
export type Row = readonly [key: string, value: Value];

/** The lasting ones, oldest first, as the order of their versions is the order of a store's messages. */
export function lastingOf(entries: readonly Entry[]): Entry[] {
  if (entries.some(({ key }) => key === RESTORE_KEY)) {
    throw new CoterieError('NOT_APPLIED', 'A restore into this state is unfinished, so it cannot be backed up');
  }
  return entries.filter(({ owner }) => owner === undefined).sort((a, b) => a.version - b.version);
}

/** Encodes the entries bit by bit. */
export function* encodePages(entries: readonly Pick<Entry, 'key' | 'value'>[]): Generator<Uint8Array, void> {
  let rows: Row[] = [];
  let bytes = 0;
  for (const [index, { key, value }] of entries.entries()) {
    rows.push([key, unpack(value)]);
    bytes += sizeOf(key, value);
    if (bytes < PAGE_BYTES && index < entries.length - 1) continue;
    yield new Uint8Array(encode(rows));
    [rows, bytes] = [[], 0];
  }
}

/** Throws unless it is a list of rows. */
export function decodePage(page: Uint8Array): Row[] {
  const isRow = (row: Row) =>
    typeof row?.[0] === 'string' && (typeof row[1] === 'number' || row[1] instanceof Uint8Array);
  const rows = decode<Row[]>(page);
  if (Array.isArray(rows) && rows.every(isRow)) return rows;
  throw new CoterieError('INVALID_ARGUMENT', 'That is not a page of a backup');
}
