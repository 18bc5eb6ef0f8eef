import { join, posix } from 'node:path';
import { asDiskError, folderError } from '../../disk/errors.ts';
import type { Done, Files } from '../../disk/files.ts';

/** The bytes of a file, piece by piece. */
export type Chunks = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

/** One sync at the end of a large file would hold up the journal's, which shares the disk. */
const SYNC_EVERY_BYTES = 8 * 2 ** 20;
/** Left for the journal, since a voter stops on a full disk. */
const RESERVE_BYTES = 64 * 2 ** 20;

/** The domain's part of a data folder, with the syncs that make each change to it safe against a crash. */
export class DomainFolder {
  /** For messages. */
  readonly path: string;
  readonly #files: Files;
  readonly #subfolder: string;

  /** `files` are those of the folder at `path`. */
  constructor(files: Files, path: string, subfolder = 'domain') {
    this.path = join(path, subfolder);
    this.#files = files;
    this.#subfolder = subfolder;
  }

  /** The names in a folder, which need not exist. */
  async list(folder: string): Promise<string[]> {
    return (await this.#io<string[]>((done) => this.#files.list(this.#at(folder), done))) ?? [];
  }

  /** Fewer bytes at the end of the file, and undefined if there is no file. */
  read(name: string, position: number, length: number): Promise<Uint8Array | undefined> {
    return this.#io<Uint8Array | undefined>((done) => this.#files.readAt(this.#at(name), position, length, done));
  }

  /** Writes and syncs a new file, which must then be renamed or removed. */
  async writeDraft(name: string, chunks: Chunks): Promise<void> {
    const [files, file] = [this.#files, this.#at(name)];
    await this.#io((done) => files.makeFolder(posix.dirname(file), done));
    await this.#io((done) => files.create(file, done));
    let [size, synced] = [0, 0];
    for await (const chunk of chunks) {
      await this.#io((done) => files.write(file, size, chunk, done));
      size += chunk.length;
      if (size - synced < SYNC_EVERY_BYTES) continue;
      synced = size;
      await this.#io((done) => files.sync(file, done));
      const free = (await this.#io<number>((done) => files.freeBytes(done))) ?? 0;
      if (free < RESERVE_BYTES) throw folderError(this.path, 'is on a disk that is nearly full');
    }
    await this.#io((done) => files.sync(file, done));
  }

  /** The new name is durable once this resolves. */
  rename(from: string, to: string): Promise<void> {
    return this.#name('rename', from, to);
  }

  /** The second name is durable once this resolves. */
  link(from: string, to: string): Promise<void> {
    return this.#name('link', from, to);
  }

  /** The file need not exist, and a crash may bring it back. */
  async remove(name: string): Promise<void> {
    await this.#io((done) => this.#files.remove(this.#at(name), done));
  }

  async #name(operation: 'rename' | 'link', from: string, to: string): Promise<void> {
    const parent = posix.dirname(this.#at(to));
    await this.#io((done) => this.#files.makeFolder(parent, done));
    await this.#io((done) => this.#files[operation](this.#at(from), this.#at(to), done));
    await this.#io((done) => this.#files.syncFolder(parent, done));
  }

  #at(name: string): string {
    return posix.join(this.#subfolder, name);
  }

  #io<Result>(operation: (done: Done<Result>) => void): Promise<Result | undefined> {
    return new Promise((resolve, reject) => {
      operation((error, result) => (error ? reject(asDiskError(this.path, error)) : resolve(result)));
    });
  }
}
