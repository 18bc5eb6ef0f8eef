import { posix } from 'node:path';
import type { Done, Files } from '../disk/files.ts';

export const SECTOR_BYTES = 32;

export type After = (delayMs: number, callback: () => void) => unknown;

class SimulatedFile {
  /** What is durable: the first `length` bytes. The rest are zero. */
  #bytes = Buffer.alloc(0);
  #length = 0;
  /** A change without bytes cuts the file at its position. */
  readonly unsynced: { position: number; bytes?: Uint8Array }[] = [];

  read(position = 0, length = Infinity): Buffer {
    return Buffer.from(this.#bytes.subarray(position, Math.min(this.#length, position + length)));
  }

  copy(): SimulatedFile {
    const copy = new SimulatedFile();
    copy.#put(0, this.read());
    return copy;
  }

  sync(): void {
    for (const { position, bytes } of this.unsynced.splice(0)) {
      if (bytes) this.#put(position, bytes);
      else this.#resize(position);
    }
  }

  crash(random: () => number): void {
    for (const { position, bytes } of this.unsynced.splice(0)) {
      const fate = random();
      if (fate < 0.3) continue;
      if (!bytes) this.#resize(position);
      else if (fate < 0.6) this.#put(position, bytes);
      else this.#tear(position, bytes, random);
    }
  }

  /** The write may stop short, and each of its sectors is missing, zero, garbage or whole. */
  #tear(position: number, bytes: Uint8Array, random: () => number): void {
    const reached = random() < 0.5 ? bytes : bytes.subarray(0, Math.floor(random() * bytes.length));
    for (let start = 0; start < reached.length; start += SECTOR_BYTES) {
      const sector = new Uint8Array(reached.subarray(start, start + SECTOR_BYTES));
      const fate = random();
      if (fate < 0.15) continue;
      if (fate < 0.3) sector.fill(0);
      else if (fate < 0.45) for (const index of sector.keys()) sector[index] = random() * 256;
      this.#put(position + start, sector);
    }
  }

  #put(position: number, bytes: Uint8Array): void {
    this.#resize(Math.max(this.#length, position + bytes.length));
    this.#bytes.set(bytes, position);
  }

  #resize(length: number): void {
    if (length > this.#bytes.length) this.#bytes = Buffer.concat([this.#bytes], 2 * length);
    if (length < this.#length) this.#bytes.fill(0, length, this.#length);
    this.#length = length;
  }
}

/** A folder in memory that keeps no more through a crash than a real disk has to. */
export class SimulatedFiles implements Files {
  /** The timer of the process that has the folder open. */
  after: After;
  /** Each sync takes this much longer than its usual few milliseconds. */
  slowMs = 0;
  readonly #random: () => number;
  #names = new Map<string, SimulatedFile>();
  #durableNames = new Map<string, SimulatedFile>();
  #crashes = 0;

  constructor(random: () => number, after: After) {
    this.#random = random;
    this.after = after;
  }

  /** The durable bytes of a file. */
  read(name: string): Buffer | undefined {
    return this.#names.get(name)?.read();
  }

  /** Of all files, in any folder. */
  get names(): string[] {
    return [...this.#names.keys()];
  }

  /** Copies all that is durable. The result puts that copy back, and is for a folder that nobody has open. */
  backUp(): () => void {
    const copyOf = (files: Map<string, SimulatedFile>) =>
      new Map([...files].map(([name, file]) => [name, file.copy()]));
    const copy = copyOf(this.#durableNames);
    return () => {
      this.#names = copyOf(copy);
      this.#durableNames = new Map(this.#names);
    };
  }

  /** Operations under way never end. */
  crash(): void {
    this.#crashes++;
    if (this.#random() < 0.5) this.#names = new Map(this.#durableNames);
    else this.#durableNames = new Map(this.#names);
    for (const file of new Set(this.#names.values())) file.crash(this.#random);
  }

  create(name: string, done: Done): void {
    this.#names.set(name, new SimulatedFile());
    this.soon(done);
  }

  write(name: string, position: number, bytes: Uint8Array, done: Done): void {
    this.#file(name).unsynced.push({ position, bytes: new Uint8Array(bytes) });
    this.soon(done);
  }

  truncate(name: string, length: number, done: Done): void {
    this.#file(name).unsynced.push({ position: length });
    this.soon(done);
  }

  sync(name: string, done: Done): void {
    this.#later(this.#syncMs(), () => {
      this.#file(name).sync();
      done();
    });
  }

  rename(from: string, to: string, done: Done): void {
    this.#names.set(to, this.#file(from));
    this.remove(from, done);
  }

  link(from: string, to: string, done: Done): void {
    this.#names.set(to, this.#file(from));
    this.soon(done);
  }

  remove(name: string, done: Done): void {
    this.#names.delete(name);
    this.soon(done);
  }

  makeFolder(_folder: string, done: Done): void {
    this.soon(done);
  }

  syncFolder(folder: string, done: Done): void {
    this.#later(this.#syncMs(), () => {
      const elsewhere = [...this.#durableNames].filter(([name]) => posix.dirname(name) !== folder);
      const here = [...this.#names].filter(([name]) => posix.dirname(name) === folder);
      this.#durableNames = new Map([...elsewhere, ...here]);
      done();
    });
  }

  list(folder: string, done: Done<string[]>): void {
    const names = this.names.flatMap((name) => (posix.dirname(name) === folder ? posix.basename(name) : []));
    this.soon(() => done(undefined, names));
  }

  readAt(name: string, position: number, length: number, done: Done<Uint8Array | undefined>): void {
    const bytes = this.#names.get(name)?.read(position, length);
    this.soon(() => done(undefined, bytes));
  }

  freeBytes(done: Done<number>): void {
    this.soon(() => done(undefined, Infinity));
  }

  soon(callback: () => void): void {
    this.#later(0, callback);
  }

  #later(delayMs: number, callback: () => void): void {
    const crashes = this.#crashes;
    this.after(delayMs, () => {
      if (crashes === this.#crashes) callback();
    });
  }

  #syncMs(): number {
    return this.slowMs + 0.5 + 4 * this.#random();
  }

  #file(name: string): SimulatedFile {
    const file = this.#names.get(name);
    if (!file) throw new Error(`There is no file ${name}`);
    return file;
  }
}
