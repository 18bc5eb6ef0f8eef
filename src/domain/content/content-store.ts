import { createHash } from 'node:crypto';
import { CoterieError } from '../../common/errors.ts';
import { readHash } from '../config/config.ts';
import type { Chunks, DomainFolder } from '../copy/folder.ts';

/** Small enough that other messages never wait long behind one. All hosts of a domain must agree on it. */
export const CHUNK_BYTES = 256 * 1024;

/** One piece of content. */
export interface Content {
  /** SHA-256, in hex. */
  readonly hash: string;
  /** In bytes. */
  readonly size: number;
}

/** One host's content: files named by their hash. Only a file that was seen to match its name counts as held. */
export class ContentStore {
  readonly #folder: DomainFolder;
  readonly #onChange: (damaged?: string) => void;
  readonly #sizes = new Map<string, number>();
  readonly #pins = new Set<{ hash: string }>();
  /** Names are given, checked and removed one at a time. */
  #naming: Promise<unknown> = Promise.resolve();
  #drafts = 0;

  constructor(folder: DomainFolder, onChange: (damaged?: string) => void) {
    this.#folder = folder;
    this.#onChange = onChange;
  }

  /** Removes what a crash left half written, and verifies the rest. */
  async open(signal: AbortSignal): Promise<void> {
    for (const name of await this.#folder.list('incoming')) await this.#folder.remove(`incoming/${name}`);
    for (const name of await this.#folder.list('content')) {
      signal.throwIfAborted();
      if (readHash(name) === name) await this.check(name);
    }
  }

  /** Undefined unless it is held. */
  sizeOf(hash: string): number | undefined {
    return this.#sizes.get(hash);
  }

  /** Whether it is on disk, and was seen to match its hash. */
  has(hash: string): boolean {
    return this.#sizes.has(hash);
  }

  /** Those that are held, and that nobody is still adding. */
  removable(): string[] {
    const pinned = new Set([...this.#pins].map(({ hash }) => hash));
    return [...this.#sizes.keys()].filter((hash) => !pinned.has(hash));
  }

  /** The content is not removable until `keep` fires. */
  async add(source: Chunks, keep: AbortSignal): Promise<Content> {
    const draft = `incoming/${this.#drafts++}`;
    const hasher = new Hasher();
    try {
      await this.#folder.writeDraft(draft, hasher.measure(source));
      keep.throwIfAborted();
      const content = hasher.result();
      this.#pins.add(content);
      keep.addEventListener('abort', () => this.#pins.delete(content), { once: true });
      await this.#inTurn(async () => {
        await this.#folder.rename(draft, `content/${content.hash}`);
        this.#sizes.set(content.hash, content.size);
      });
      this.#onChange();
      return content;
    } finally {
      await this.#folder.remove(draft);
    }
  }

  /** One piece, for another host. Undefined unless the content is held. */
  async chunk(hash: string, offset: number): Promise<Uint8Array | undefined> {
    return this.has(hash) ? this.#folder.read(`content/${hash}`, offset, CHUNK_BYTES) : undefined;
  }

  /** As it is on disk: not verified. */
  async *read(hash: string): AsyncGenerator<Uint8Array> {
    for (let offset = 0; ; offset += CHUNK_BYTES) {
      const chunk = await this.#folder.read(`content/${hash}`, offset, CHUNK_BYTES);
      if (!chunk?.length) return;
      yield chunk;
    }
  }

  /** Reads the file through, and drops it unless it matches its name. */
  check(hash: string): Promise<void> {
    return this.#inTurn(async () => {
      const hasher = new Hasher();
      for await (const _ of hasher.measure(this.read(hash)));
      const found = hasher.result();
      if (found.hash === hash) return void this.#sizes.set(hash, found.size);
      this.#sizes.delete(hash);
      await this.#folder.remove(`content/${hash}`);
      this.#onChange(hash);
    });
  }

  /** It no longer counts as held from this call on. */
  remove(hash: string): Promise<void> {
    this.#sizes.delete(hash);
    return this.#inTurn(() => {
      this.#sizes.delete(hash);
      return this.#folder.remove(`content/${hash}`);
    });
  }

  #inTurn(work: () => Promise<void>): Promise<void> {
    const done = this.#naming.then(work);
    this.#naming = done.catch(() => {});
    return done;
  }
}

/** Passes chunks on, but the last only if all of them match the hash: whoever gets every byte got the right ones. */
export async function* verified(source: Chunks, hash: string, onMismatch: () => unknown): AsyncGenerator<Uint8Array> {
  const hasher = new Hasher();
  let last: Uint8Array | undefined;
  for await (const chunk of hasher.measure(source)) {
    if (last) yield last;
    last = chunk;
  }
  if (hasher.result().hash !== hash) {
    await onMismatch();
    throw new CoterieError('NO_CONTENT', `What was read does not match the hash ${hash}. Try again`);
  }
  if (last) yield last;
}

class Hasher {
  readonly #hash = createHash('sha256');
  #size = 0;

  async *measure(source: Chunks): AsyncGenerator<Uint8Array> {
    for await (const chunk of source) {
      this.#hash.update(chunk);
      this.#size += chunk.length;
      yield chunk;
    }
  }

  result(): Content {
    return { hash: this.#hash.digest('hex'), size: this.#size };
  }
}
