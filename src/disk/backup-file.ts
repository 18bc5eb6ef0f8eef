// The bytes of a backup: "COTERIE BACKUP\n" | format (4) | frames, each: kind (1) | length (4) | body. Numbers are
// big-endian. The frames come in the order of their kinds, with these bodies:
//
//   1 head     `BackupHead` as JSON.
//   2 page     A msgpack list of [key, value], oldest write first. A value is a number, or a payload's bytes.
//   3 content  The hash of a piece of content (32), and its next bytes. An empty piece has one such frame.
//   4 end      The SHA-256 of all the bytes before this frame, which is the last.
import { createHash, randomBytes } from 'node:crypto';
import { type FileHandle, open, rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { CoterieError, usageError } from '../common/errors.ts';
import { syncFolder } from './real-files.ts';

const MAGIC = Buffer.from('COTERIE BACKUP\n');
const FORMAT = 1;
const FRAME_HEAD_BYTES = 5;
const MAX_FRAME_BYTES = 8 * 2 ** 20;
const HASH_BYTES = 32;
const KIND = { head: 1, page: 2, content: 3, end: 4 } as const;

/** What a backup says of itself. */
export interface BackupHead {
  readonly cluster: string;
  /** Milliseconds since 1970. */
  readonly takenAtMs: number;
  /** No token above this had been given out. */
  readonly token: number;
  /** How many there are in all its pages. */
  readonly entries: number;
  /** A domain's content. */
  readonly content: readonly { readonly hash: string; readonly size: number }[];
}

/** A backup is its head, the pages of its entries, and then its content. Each piece of that has at least one part. */
export type BackupPart =
  | { readonly type: 'head'; readonly head: BackupHead }
  | { readonly type: 'page'; readonly page: Uint8Array }
  | { readonly type: 'content'; readonly hash: string; readonly bytes: Uint8Array };

/** The file appears whole, or not at all. Only its user can read it. */
export async function writeBackup(path: string, parts: AsyncIterable<BackupPart>): Promise<BackupHead> {
  const draft = `${path}.${randomBytes(4).toString('hex')}.part`;
  const digest = createHash('sha256');
  let head: BackupHead | undefined;
  let handle: FileHandle | undefined;
  const write = (bytes: Buffer) => {
    digest.update(bytes);
    return handle?.appendFile(bytes);
  };
  try {
    handle = await open(draft, 'wx', 0o600);
    await write(Buffer.concat([MAGIC, uint32(FORMAT)]));
    for await (const part of parts) {
      if (part.type === 'head') head = part.head;
      await write(frame(KIND[part.type], bodyOf(part)));
    }
    await handle.appendFile(frame(KIND.end, digest.digest()));
    await handle.sync();
    await handle.close();
    await rename(draft, path);
    await syncFolder(dirname(path));
    return head as BackupHead;
  } catch (cause) {
    await handle?.close();
    await rm(draft, { force: true }).catch(() => {});
    throw fileError(`The backup ${path} cannot be written`, cause);
  }
}

/** Throws at the first sign of damage, which may be at the very end. So read it through before you use any part. */
export async function* readBackup(path: string): AsyncGenerator<BackupPart> {
  const damaged = () => new CoterieError('DISK', `The backup ${path} is damaged or cut short. Nothing was restored`);
  let handle: FileHandle | undefined;
  const read = async (length: number) => {
    const { buffer, bytesRead } = await (handle as FileHandle).read(Buffer.alloc(length), 0, length, null);
    return buffer.subarray(0, bytesRead);
  };
  try {
    handle = await open(path);
    const preamble = await read(MAGIC.length + 4);
    checkPreamble(path, preamble);
    const digest = createHash('sha256').update(preamble);
    for (;;) {
      const start = await read(FRAME_HEAD_BYTES);
      const length = start.length === FRAME_HEAD_BYTES ? start.readUInt32BE(1) : Infinity;
      const body = length <= MAX_FRAME_BYTES ? await read(length) : undefined;
      if (body?.length !== length) throw damaged();
      if (start[0] === KIND.end) {
        if (!digest.digest().equals(body) || (await read(1)).length > 0) throw damaged();
        return;
      }
      digest.update(start).update(body);
      const part = partOf(start[0], body);
      if (!part) throw damaged();
      yield part;
    }
  } catch (cause) {
    throw cause instanceof SyntaxError ? damaged() : fileError(`The backup ${path} cannot be read`, cause);
  } finally {
    await handle?.close();
  }
}

function checkPreamble(path: string, preamble: Buffer): void {
  if (preamble.length <= MAGIC.length + 3 || !MAGIC.equals(preamble.subarray(0, MAGIC.length))) {
    throw usageError(`${path} is not a file that \`coterie backup\` made`);
  }
  const format = preamble.readUInt32BE(MAGIC.length);
  if (format <= FORMAT) return;
  const problem = `has the newer format ${format}, and this release reads ${FORMAT}. Upgrade Coterie`;
  throw new CoterieError('DISK', `The backup ${path} ${problem}`);
}

function bodyOf(part: BackupPart): Uint8Array {
  if (part.type === 'head') return Buffer.from(JSON.stringify(part.head));
  return part.type === 'page' ? part.page : Buffer.concat([Buffer.from(part.hash, 'hex'), part.bytes]);
}

function partOf(kind: number | undefined, body: Buffer): BackupPart | undefined {
  if (kind === KIND.head) return { type: 'head', head: JSON.parse(body.toString()) };
  if (kind === KIND.page) return { type: 'page', page: body };
  if (kind !== KIND.content) return undefined;
  return { type: 'content', hash: body.toString('hex', 0, HASH_BYTES), bytes: body.subarray(HASH_BYTES) };
}

const frame = (kind: number, body: Uint8Array) => Buffer.concat([Buffer.of(kind), uint32(body.length), body]);

function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

function fileError(what: string, cause: unknown): CoterieError {
  if (cause instanceof CoterieError) return cause;
  return new CoterieError('DISK', `${what}: ${(cause as Error).message}`, { cause });
}
