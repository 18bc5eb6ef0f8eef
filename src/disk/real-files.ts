import { type FileHandle, mkdir, open, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Done, Files } from './files.ts';

export class RealFiles implements Files {
  readonly #path: string;
  readonly #handles = new Map<string, FileHandle>();
  readonly #running = new Set<Promise<unknown>>();

  constructor(path: string) {
    this.#path = path;
  }

  create(name: string, done: Done): void {
    this.#report(this.#handle(name, 'w'), done);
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
    const renamed = this.#release([from, to]).then(() => rename(join(this.#path, from), join(this.#path, to)));
    this.#report(renamed, done);
  }

  remove(name: string, done: Done): void {
    this.#report(rm(join(this.#path, name), { force: true }), done);
  }

  syncFolder(done: Done): void {
    this.#report(syncFolder(this.#path), done);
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

  #report(operation: Promise<unknown>, done: Done): void {
    const outcome = operation.then(
      () => undefined,
      (error: unknown) => error,
    );
    this.#running.add(outcome);
    void outcome.then((error) => {
      this.#running.delete(outcome);
      done(error);
    });
  }
}

/** Makes a private folder and its parents, so that they are there after a crash. The path is absolute. */
export async function makeFolder(path: string): Promise<void> {
  const firstMade = await mkdir(path, { recursive: true, mode: 0o700 });
  for (let made = path; firstMade && made.length >= firstMade.length; made = dirname(made)) {
    await syncFolder(dirname(made));
  }
}

/** Makes the names in a folder durable. Windows has no such call. */
export async function syncFolder(path: string): Promise<void> {
  if (process.platform === 'win32') return;
  const handle = await open(path, 'r');
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}
