import type { Chunks, Storage } from './storage.ts';

/** For the simulator, whose virtual time would race past real files. */
export class MemoryStorage implements Storage {
  readonly path = 'simulated';
  readonly #files: Map<string, Uint8Array>;

  constructor(files: Map<string, Uint8Array>) {
    this.#files = files;
  }

  async list(folder: string): Promise<string[]> {
    const inside = [...this.#files.keys()].filter((name) => name.startsWith(`${folder}/`));
    return inside.map((name) => name.slice(folder.length + 1));
  }

  async read(name: string, offset: number, length: number): Promise<Uint8Array | undefined> {
    const part = this.#files.get(name)?.subarray(offset, offset + length);
    return part && Buffer.from(part);
  }

  async write(name: string, chunks: Chunks): Promise<void> {
    const parts: Uint8Array[] = [];
    for await (const chunk of chunks) parts.push(Buffer.from(chunk));
    this.#files.set(name, Buffer.concat(parts));
  }

  async rename(from: string, to: string): Promise<void> {
    await this.link(from, to);
    await this.remove(from);
  }

  async link(from: string, to: string): Promise<void> {
    const bytes = this.#files.get(from);
    if (bytes) this.#files.set(to, bytes);
  }

  async remove(name: string): Promise<void> {
    this.#files.delete(name);
  }
}
