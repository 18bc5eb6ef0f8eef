// The bytes of a voter's log. Numbers are big-endian, and sizes are in bytes.
//
//   log:    header | mark | mark | batch...
//   frame:  checksum (4) | length of the body (4) | body | zeros up to a multiple of `sectorBytes` (4,096)
//   header: "COTERIE\n" | version (4) | a frame with salt 0 that holds `Header` as JSON. The three are padded together.
//   mark:   a frame that holds syncedEnd (6) | snapshotEnd (6)
//   batch:  a frame that holds entries, each: kind (1) | length (4) | body
//
// The checksum is the CRC-32 of the length and the body. It starts from the salt plus the frame's offset, modulo 2^32,
// so a frame is valid only in its own file and place. A bad batch at or after the highest valid mark is the torn last
// write, and is cut off. If one mark is bad, the other counts. Any other fault is damage.
//
// An entry of kind 1 is a record. One of kind 2 is a note: length of the name (4) | name in UTF-8 | value. The latest
// note of a name counts. Records and values are msgpack, and `VERSION` covers them too: a change to any needs a new
// version, and a migration.
//
//   note `promised`   The highest ballot that the voter answered.
//   note `history`    Its last primary view, its open attempts, and the id of the member that wrote them.
//   ['chunk', bytes]  Part of the committed state: the last version, and rows of key, value, version and owner.
//                     The last also names the state's founding.
//   ['image', { founding, epoch, patch }]
//                     The log is cut at `patch.from`, where its digest is `patch.digest`, and `patch.batches` follow.
//                     After chunks, that is where their state is. It commits nothing.
//   ['batch', bytes, committed]
//                     The next batch of operations, and how far the log was committed then.
//
// Format 1 has no digests, and its `history` has no `builtOn` and names members by id alone. Its batches state no
// `overhead`, and count 128 bytes for each entry. `patch.migrated` marks digests that began at a snapshot of format 1:
// they prove no divergence until a later batch has committed. Its batches and chunks name no founding.
import { crc32 } from 'node:zlib';
import { folderError } from './errors.ts';

const MAGIC = Buffer.from('COTERIE\n');
export const VERSION = 2;
const PREAMBLE_BYTES = MAGIC.length + 4;
const FRAME_HEAD_BYTES = 8;
const ENTRY_HEAD_BYTES = 5;
const OFFSET_BYTES = 6;
const RECORD = 1;
const NOTE = 2;

export interface Header {
  id: string;
  cluster: string;
  name: string;
  /** Frames never share a sector, so a torn write cannot harm an earlier one. */
  sectorBytes: number;
  /** New for each file, so that a leftover of another file never passes a checksum. */
  salt: number;
}

export interface Mark {
  /** Everything before this offset was synced: a fault there is damage, and no torn write. */
  syncedEnd: number;
  /** Where the records of the last rewrite end. */
  snapshotEnd: number;
}

/** Where the next write goes. */
export interface Layout {
  header: Header;
  /** The slot of the older mark, then that of the newer. */
  slots: [number, number];
  snapshotEnd: number;
  end: number;
}

export interface Contents {
  notes: Map<string, Uint8Array>;
  records: Uint8Array[];
}

export function encodeHeader(header: Header): Buffer {
  const frame = encodeFrame({ salt: 0, sectorBytes: 1 }, PREAMBLE_BYTES, [Buffer.from(JSON.stringify(header))]);
  const bytes = Buffer.alloc(roundUp(PREAMBLE_BYTES + frame.length, header.sectorBytes));
  bytes.set(MAGIC);
  bytes.writeUInt32BE(VERSION, MAGIC.length);
  bytes.set(frame, PREAMBLE_BYTES);
  return bytes;
}

export function emptyLayout(header: Header, headerBytes: number): Layout {
  const end = headerBytes + 2 * header.sectorBytes;
  return { header, slots: [headerBytes, headerBytes + header.sectorBytes], snapshotEnd: end, end };
}

export function encodeMark(header: Header, position: number, { syncedEnd, snapshotEnd }: Mark): Buffer {
  const body = Buffer.allocUnsafe(2 * OFFSET_BYTES);
  body.writeUIntBE(syncedEnd, 0, OFFSET_BYTES);
  body.writeUIntBE(snapshotEnd, OFFSET_BYTES, OFFSET_BYTES);
  return encodeFrame(header, position, [body]);
}

export function encodeRecord(record: Uint8Array): Buffer {
  const entry = allocateEntry(RECORD, record.length);
  entry.set(record, ENTRY_HEAD_BYTES);
  return entry;
}

export function encodeNote(name: string, value: Uint8Array): Buffer {
  const nameBytes = Buffer.byteLength(name);
  const entry = allocateEntry(NOTE, 4 + nameBytes + value.length);
  const nameStart = entry.writeUInt32BE(nameBytes, ENTRY_HEAD_BYTES);
  entry.write(name, nameStart);
  entry.set(value, nameStart + nameBytes);
  return entry;
}

export function encodeFrame(
  { salt, sectorBytes }: Pick<Header, 'salt' | 'sectorBytes'>,
  position: number,
  parts: Uint8Array[],
): Buffer {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  const frame = Buffer.allocUnsafe(roundUp(FRAME_HEAD_BYTES + length, sectorBytes));
  let end = frame.writeUInt32BE(length, 4);
  for (const part of parts) {
    frame.set(part, end);
    end += part.length;
  }
  frame.fill(0, end);
  frame.writeUInt32BE(checksum(frame.subarray(4, end), salt, position));
  return frame;
}

/** Reads a log up to a torn last write, and throws on any other fault. The records are views of `log`. */
export function decodeLog(log: Buffer, path: string): Contents & { layout: Layout; version: number } {
  const damaged = (position: number) =>
    folderError(
      path,
      `has a log that is damaged at byte ${position}. Nothing was changed. ` +
        'Move the folder away, and this voter catches up from the others',
    );

  if (log.length < PREAMBLE_BYTES || !MAGIC.equals(log.subarray(0, MAGIC.length))) throw damaged(0);
  const version = log.readUInt32BE(MAGIC.length);
  if (version > VERSION) {
    throw folderError(path, `has the newer format ${version}, and this release reads ${VERSION}. Upgrade Coterie`);
  }
  const headerBody = version > 0 && decodeFrame(log, 0, PREAMBLE_BYTES);
  if (!headerBody) throw damaged(MAGIC.length);
  const header: Header = JSON.parse(headerBody.toString());
  const padded = (bodyBytes: number) => roundUp(FRAME_HEAD_BYTES + bodyBytes, header.sectorBytes);
  const layout = emptyLayout(header, padded(PREAMBLE_BYTES + headerBody.length));

  const [first, second] = layout.slots.map((slot) => decodeMark(log, header.salt, slot));
  const mark = (first?.syncedEnd ?? 0) > (second?.syncedEnd ?? 0) ? first : second;
  if (!mark) throw damaged(layout.slots[0]);
  if (mark === first) layout.slots.reverse();
  layout.snapshotEnd = mark.snapshotEnd;

  const contents: Contents = { notes: new Map(), records: [] };
  for (;;) {
    const batch = decodeFrame(log, header.salt, layout.end);
    if (!batch) break;
    decodeEntries(batch, contents);
    layout.end += padded(batch.length);
  }
  if (layout.end < mark.syncedEnd) throw damaged(layout.end);
  return { ...contents, layout, version };
}

function decodeFrame(log: Buffer, salt: number, position: number): Buffer | undefined {
  const start = position + FRAME_HEAD_BYTES;
  if (start > log.length) return undefined;
  const end = start + log.readUInt32BE(position + 4);
  if (end === start || end > log.length) return undefined;
  const sound = log.readUInt32BE(position) === checksum(log.subarray(position + 4, end), salt, position);
  return sound ? log.subarray(start, end) : undefined;
}

function decodeMark(log: Buffer, salt: number, position: number): Mark | undefined {
  const body = decodeFrame(log, salt, position);
  if (!body) return undefined;
  return { syncedEnd: body.readUIntBE(0, OFFSET_BYTES), snapshotEnd: body.readUIntBE(OFFSET_BYTES, OFFSET_BYTES) };
}

function decodeEntries(batch: Buffer, { notes, records }: Contents): void {
  for (let position = 0; position < batch.length; ) {
    const start = position + ENTRY_HEAD_BYTES;
    const end = start + batch.readUInt32BE(position + 1);
    if (batch[position] === RECORD) {
      records.push(batch.subarray(start, end));
    } else {
      const nameEnd = start + 4 + batch.readUInt32BE(start);
      notes.set(batch.toString('utf8', start + 4, nameEnd), new Uint8Array(batch.subarray(nameEnd, end)));
    }
    position = end;
  }
}

function allocateEntry(kind: number, length: number): Buffer {
  const entry = Buffer.allocUnsafe(ENTRY_HEAD_BYTES + length);
  entry[0] = kind;
  entry.writeUInt32BE(length, 1);
  return entry;
}

function checksum(bytes: Uint8Array, salt: number, position: number): number {
  return crc32(bytes, (salt + position) >>> 0);
}

function roundUp(length: number, unit: number): number {
  return Math.ceil(length / unit) * unit;
}
