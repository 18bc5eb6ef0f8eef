import { link, open, readdir, rename, rm, statfs } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { hasCode } from '../../common/errors.ts';
import { asDiskError, folderError } from '../../disk/errors.ts';
import { makeFolder, syncFolder } from '../../disk/real-files.ts';

export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** The files under one folder. A change is durable once it resolves. Names have slashes, and folders make themselves. */
export interface Storage {
  readonly path: string;
  list(folder: string): Promise<string[]>;
  /** Fewer bytes at the end of the file, and undefined if there is no file. */
  read(name: string, offset: number, length: number): Promise<Uint8Array | undefined>;
  write(name: string, chunks: Chunks): Promise<void>;
  rename(from: string, to: string): Promise<void>;
  link(from: string, to: string): Promise<void>;
  remove(name: string): Promise<void>;
}

/** One sync at the end of a large file would hold up the journal's, which shares the disk. */
const SYNC_EVERY_BYTES = 8 * 2 ** 20;
/** Left for the journal, since a voter stops on a full disk. */
const RESERVE_BYTES = 64 * 2 ** 20;

export class DiskStorage implements Storage {
  readonly path: string;

  constructor(path: string) {
    this.path = resolve(path);
  }

  async list(folder: string): Promise<string[]> {
    return (await this.#io(readdir(join(this.path, folder)).catch(unlessMissing))) ?? [];
  }

  async read(name: string, offset: number, length: number): Promise<Uint8Array | undefined> {
    const file = await this.#io(open(join(this.path, name)).catch(unlessMissing));
    if (!file) return undefined;
    const { buffer, bytesRead } = await this.#io(
      file.read(Buffer.allocUnsafe(length), 0, length, offset).finally(() => file.close()),
    );
    return buffer.subarray(0, bytesRead);
  }

  async write(name: string, chunks: Chunks): Promise<void> {
    const file = await this.#io(this.#place(name).then((path) => open(path, 'w', 0o600)));
    try {
      let unsyncedBytes = 0;
      for await (const chunk of chunks) {
        await this.#io(file.writeFile(chunk));
        unsyncedBytes += chunk.length;
        if (unsyncedBytes < SYNC_EVERY_BYTES) continue;
        unsyncedBytes = 0;
        await this.#io(file.datasync());
        const { bavail, bsize } = await this.#io(statfs(this.path));
        if (bavail * bsize < RESERVE_BYTES) throw folderError(this.path, 'is on a disk that is nearly full');
      }
      await this.#io(file.datasync());
    } finally {
      await this.#io(file.close());
    }
  }

  rename(from: string, to: string): Promise<void> {
    return this.#io(this.#name(rename, from, to));
  }

  link(from: string, to: string): Promise<void> {
    return this.#io(this.#name(link, from, to));
  }

  remove(name: string): Promise<void> {
    return this.#io(rm(join(this.path, name), { force: true }));
  }

  async #name(operation: typeof rename, from: string, to: string): Promise<void> {
    const target = await this.#place(to);
    await operation(join(this.path, from), target);
    await syncFolder(dirname(target));
  }

  /** The path for a new file, in a folder that is sure to be there after a crash. */
  async #place(name: string): Promise<string> {
    const path = join(this.path, name);
    await makeFolder(dirname(path));
    return path;
  }

  #io<T>(operation: Promise<T>): Promise<T> {
    return operation.catch((error) => Promise.reject(asDiskError(this.path, error)));
  }
}

function unlessMissing(error: unknown): undefined {
  if (!hasCode(error, 'ENOENT')) throw error;
}
