// The lasting state of the members on one host. Each file is one record, and is synced with its folder.
//
// Its first line is a CRC-32 in hex, a space, and the JSON that this covers: the `RecordHead` and its `format`. Parts
// follow, each: length (4) | CRC-32 (4) | a `chunk` as in format.ts, where a row with no value is a deletion. Numbers
// are big-endian. Eight bytes of 0xff end the file.
//
// The state is the last record with `snapshot`, and all after it. A snapshot is due when those outweigh both the state
// and 1 MiB, and it removes the files before it.
import { readFile } from 'node:fs/promises';
import { callbackify } from 'node:util';
import { crc32 } from 'node:zlib';
import type { RecordHead, Storage } from '../../protocols/host.ts';
import { CoterieError } from '../common/errors.ts';
import { newId } from '../common/ids.ts';
import { type LastFile, NumberedFiles } from './numbered-files.ts';
import { syncFolder } from './real-files.ts';

const FORMAT = 1;
const PART_HEAD_BYTES = 8;
const NEWLINE = 0x0a;

/** A log with one file for each record. */
export class FolderStorage implements Storage {
  readonly head: Storage['head'] = callbackify(async () => {
    const head = await this.peek();
    // Its writer may have been killed before it synced the folder, and the caller acknowledges what the record holds.
    if (head) await syncFolder(this.#files.path);
    return head;
  });
  readonly load: Storage['load'] = callbackify(() => this.#load());
  readonly append: Storage['append'] = callbackify(
    (last: RecordHead | undefined, head: RecordHead, parts: Iterable<Uint8Array>) => this.#append(last, head, parts),
  );
  readonly #files: NumberedFiles;
  readonly #onUnusable: (error: CoterieError) => void;
  /** The record that this process last read or wrote. */
  #last: LastFile | undefined;

  /** `onUnusable` is for what no retry will mend. */
  constructor(path: string, onUnusable: (error: CoterieError) => void) {
    this.#files = new NumberedFiles(path, { durable: true });
    this.#onUnusable = onUnusable;
  }

  /** As `head`, but it needs no right to write, and the record may not be durable yet. */
  async peek(): Promise<RecordHead | undefined> {
    const last = await this.#files.last();
    this.#last = last;
    return last && this.#parse(last.number, last.line);
  }

  async #append(last: RecordHead | undefined, head: RecordHead, parts: Iterable<Uint8Array>): Promise<boolean> {
    const before = this.#last?.number === last?.seq ? this.#last : await this.#files.last();
    if (before?.number !== last?.seq) return false;
    if (before && this.#parse(before.number, before.line).founding !== last?.founding) return false;
    const line = encodeLine(head);
    if (!(await this.#files.add(head.seq, (found) => found === before?.line, encodeRecord(line, parts)))) return false;
    this.#last = { number: head.seq, line };
    if (head.snapshot) await this.#files.prune(head.seq);
    return true;
  }

  async #load(): Promise<Uint8Array[]> {
    const numbers = await this.#files.numbers();
    const records: Uint8Array[][] = [];
    for (let seq = numbers.pop(); seq !== undefined; seq--) {
      const file = await readFile(this.#files.pathOf(seq));
      const start = file.indexOf(NEWLINE) + 1;
      const { snapshot } = this.#parse(seq, file.toString('utf8', 0, Math.max(0, start - 1)));
      records.push(decodeParts(file.subarray(start)) ?? this.#refuse(seq, 'is damaged'));
      if (snapshot) break;
      if (numbers.pop() !== seq - 1) this.#refuse(seq - 1, 'is missing');
    }
    return records.reverse().flat();
  }

  #parse(seq: number, line: string): RecordHead {
    const [, checksum, json = ''] = /^([0-9a-f]{8}) (.*)$/.exec(line) ?? [];
    if (checksum !== checksumOf(json)) this.#refuse(seq, 'is damaged');
    const { format, id: _, ...head } = JSON.parse(json);
    if (format !== FORMAT)
      this.#refuse(seq, `has the format ${format}, and this release reads ${FORMAT}`, 'Upgrade Coterie');
    return head.seq === seq ? head : this.#refuse(seq, 'has been renamed');
  }

  #refuse(
    seq: number,
    fault: string,
    help = 'Run `coterie state clear`, and then `coterie restore` with a backup, or start with no state',
  ): never {
    const error = new CoterieError(
      'DISK',
      `The state file ${this.#files.pathOf(seq)} ${fault}. Nothing was changed. ${help}`,
    );
    this.#onUnusable(error);
    throw error;
  }
}

const checksumOf = (json: string) => crc32(json).toString(16).padStart(8, '0');

function encodeLine(head: RecordHead): string {
  const json = JSON.stringify({ format: FORMAT, id: newId(), ...head });
  return `${checksumOf(json)} ${json}`;
}

function* encodeRecord(line: string, parts: Iterable<Uint8Array>): Generator<Uint8Array> {
  let pending = Buffer.from(`${line}\n`);
  // A small record is one write.
  for (const part of parts) {
    if (pending.length > 65_536) {
      yield pending;
      pending = Buffer.alloc(0);
    }
    const partHead = Buffer.allocUnsafe(PART_HEAD_BYTES);
    partHead.writeUInt32BE(crc32(part), partHead.writeUInt32BE(part.length));
    pending = Buffer.concat([pending, partHead, part]);
  }
  yield Buffer.concat([pending, Buffer.alloc(PART_HEAD_BYTES, 0xff)]);
}

/** Undefined unless every part is sound and the end mark follows. */
function decodeParts(bytes: Buffer): Uint8Array[] | undefined {
  const parts: Uint8Array[] = [];
  let at = 0;
  while (at + PART_HEAD_BYTES < bytes.length) {
    const part = bytes.subarray(at + PART_HEAD_BYTES, at + PART_HEAD_BYTES + bytes.readUInt32BE(at));
    if (crc32(part) !== bytes.readUInt32BE(at + 4)) return undefined;
    parts.push(part);
    at += PART_HEAD_BYTES + part.length;
  }
  return bytes.subarray(at).equals(Buffer.alloc(PART_HEAD_BYTES, 0xff)) ? parts : undefined;
}
