import { type FileHandle, link, mkdir, open, readdir, rename, rm, statfs } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { hasCode } from '../common/errors.ts';
import { whenNotBusy } from './busy.ts';
import type { Done, Files } from './files.ts';

/** A file that is written stays open until it is renamed or removed, or until `close`. */
export class RealFiles implements Files {
  readonly #path: string;
  readonly #handles = new Map<string, FileHandle>();
  readonly #running = new Set<Promise<unknown>>();

  constructor(path: string) {
    this.#path = path;
  }

  create(name: string, done: Done): void {
    const created = this.#handle(name, 'w').then(() => {});
    this.#report(created, done);
  }

  write(name: string, position: number, bytes: Uint8Array, done: Done): void {
    const writeAll = async (handle: FileHandle) => {
      for (let written = 0; written < bytes.length; ) {
        written += (await handle.write(bytes, written, bytes.length - written, position + written)).bytesWritten;
      }
    };
    this.#use(name, writeAll, done);
  }

  truncate(name: string, length: number, done: Done): void {
    this.#use(name, (handle) => handle.truncate(length), done);
  }

  sync(name: string, done: Done): void {
    this.#use(name, (handle) => handle.datasync(), done);
  }

  rename(from: string, to: string, done: Done): void {
    const renamed = this.#release([from, to]).then(() =>
      whenNotBusy(() => rename(join(this.#path, from), join(this.#path, to))),
    );
    this.#report(renamed, done);
  }

  link(from: string, to: string, done: Done): void {
    this.#report(link(join(this.#path, from), join(this.#path, to)), done);
  }

  remove(name: string, done: Done): void {
    const removed = this.#release([name]).then(() => whenNotBusy(() => rm(join(this.#path, name), { force: true })));
    this.#report(removed, done);
  }

  makeFolder(folder: string, done: Done): void {
    this.#report(makeFolder(join(this.#path, folder)), done);
  }

  syncFolder(folder: string, done: Done): void {
    this.#report(syncFolder(join(this.#path, folder)), done);
  }

  list(folder: string, done: Done<string[]>): void {
    const names = readdir(join(this.#path, folder)).catch((error) => unlessMissing(error) ?? []);
    this.#report(names, done);
  }

  readAt(name: string, position: number, length: number, done: Done<Uint8Array | undefined>): void {
    const read = async (handle: FileHandle) => {
      const reading = handle.read(Buffer.allocUnsafe(length), 0, length, position);
      const { buffer, bytesRead } = await reading.finally(() => handle.close());
      return buffer.subarray(0, bytesRead);
    };
    this.#report(open(join(this.#path, name)).then(read, unlessMissing), done);
  }

  freeBytes(done: Done<number>): void {
    const free = statfs(this.#path).then(({ bavail, bsize }) => bavail * bsize);
    this.#report(free, done);
  }

  soon(callback: () => void): void {
    setImmediate(callback);
  }

  /** Waits for operations under way, so that none lands after the folder is unlocked. */
  async close(): Promise<void> {
    await Promise.all(this.#running);
    await this.#release([...this.#handles.keys()]);
  }

  async #handle(name: string, flags: string): Promise<FileHandle> {
    const handle = this.#handles.get(name) ?? (await open(join(this.#path, name), flags, 0o600));
    this.#handles.set(name, handle);
    return handle;
  }

  async #release(names: string[]): Promise<void> {
    for (const name of names) {
      await this.#handles.get(name)?.close();
      this.#handles.delete(name);
    }
  }

  #use(name: string, operation: (handle: FileHandle) => Promise<void>, done: Done): void {
    this.#report(this.#handle(name, 'r+').then(operation), done);
  }

  #report<Result>(operation: Promise<Result>, done: Done<Result>): void {
    const outcome = operation.then(
      (result): Parameters<Done<Result>> => [undefined, result],
      (error: unknown): Parameters<Done<Result>> => [error],
    );
    this.#running.add(outcome);
    void outcome.then(([error, result]) => {
      this.#running.delete(outcome);
      done(error, result);
    });
  }
}

/** For a `catch`: a file that does not exist gives undefined, and any other error is thrown again. */
export function unlessMissing(error: unknown): undefined {
  if (!hasCode(error, 'ENOENT')) throw error;
}

/** Makes a private folder and its parents, so that they are there after a crash. The path is absolute. */
export async function makeFolder(path: string): Promise<void> {
  const firstMade = await mkdir(path, { recursive: true, mode: 0o700 });
  for (let made = path; firstMade && made.length >= firstMade.length; made = dirname(made)) {
    await syncFolder(dirname(made));
  }
}

/** Makes the names in a folder durable. */
export async function syncFolder(path: string): Promise<void> {
  if (process.platform !== 'win32') return syncOpened(path, 'r');
  // Windows syncs only what is open for writing, which not every file system allows for a folder.
  await syncOpened(path, 'r+').catch((error) => {
    if (hasCode(error, 'EIO', 'ENOSPC')) throw error;
  });
}

async function syncOpened(path: string, flags: string): Promise<void> {
  const handle = await open(path, flags);
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}
