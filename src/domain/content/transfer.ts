import { CoterieError } from '../../common/errors.ts';
import { Rpc } from '../../services/rpc/rpc.ts';
import type { DomainWatcher } from '../watcher.ts';
import { CHUNK_BYTES, type ContentStore, verified } from './content-store.ts';

const CHUNKS_IN_FLIGHT = 4;

type Calls = {
  read(place: [hash: string, offset: number]): Promise<Uint8Array | undefined>;
  check(hash: string): Promise<void>;
};

/** Moves content between hosts. The reader pulls a few chunks at a time, so neither memory nor the network fills up. */
export class Transfer {
  readonly #watcher: DomainWatcher;
  readonly #store: ContentStore | undefined;
  readonly #rpc: Rpc<Calls>;

  constructor(watcher: DomainWatcher, store: ContentStore | undefined) {
    this.#watcher = watcher;
    this.#store = store;
    this.#rpc = new Rpc<Calls>(watcher.channel, 'coterie.domain', {
      read: async ([hash, offset]) => store?.chunk(hash, offset),
      check: async (hash) => (store?.has(hash) ? store.check(hash) : undefined),
    });
  }

  /** From this host's disk, or else from others. It is verified, and a damaged source is told to check its file. */
  read(hash: string, signal: AbortSignal): AsyncGenerator<Uint8Array> {
    const store = this.#store;
    if (store?.has(hash)) return verified(store.read(hash), hash, () => store.check(hash));
    const sources = new Set<string>();
    const askToCheck = () => Promise.all([...sources].map((id) => this.#askToCheck(id, hash)));
    return verified(this.#download(hash, sources, signal), hash, askToCheck);
  }

  /** Stops serving other hosts. */
  close(): Promise<void> {
    return this.#rpc.close();
  }

  async *#download(hash: string, sources: Set<string>, signal: AbortSignal): AsyncGenerator<Uint8Array> {
    const item = this.#watcher.latest.catalogue.get(hash);
    if (!item) throw unknownContent(hash);
    for (let offset = 0; offset < item.size; ) {
      const source = this.#pick(hash, item.stamp, sources);
      for await (const chunk of this.#pull(source, hash, offset, item.size, signal)) {
        offset += chunk.length;
        yield chunk;
      }
      signal.throwIfAborted();
      if (offset < item.size) void this.#askToCheck(source, hash);
    }
  }

  /** Ends early if the source fails. */
  async *#pull(source: string, hash: string, from: number, size: number, signal: AbortSignal) {
    const asked: Promise<Uint8Array | undefined>[] = [];
    for (let offset = from, next = from; offset < size; offset += CHUNK_BYTES) {
      for (; next < size && asked.length < CHUNKS_IN_FLIGHT; next += CHUNK_BYTES) {
        asked.push(this.#rpc.call(source, 'read', [hash, next], { signal }).catch(() => undefined));
      }
      const chunk = await asked.shift();
      if (chunk?.length !== Math.min(CHUNK_BYTES, size - offset)) return;
      yield chunk;
    }
  }

  /** At random, which spreads a fleet's downloads over all who hold the content. */
  #pick(hash: string, stamp: number, tried: Set<string>): string {
    const { latest, channel } = this.#watcher;
    const holders = latest.hosts.filter(
      ({ id, holds }) => id !== channel.self.id && !tried.has(id) && holds?.includes(stamp),
    );
    const holder = holders[Math.floor(channel.random() * holders.length)];
    if (!holder) throw unheldContent(hash);
    tried.add(holder.id);
    return holder.id;
  }

  /** A host that cannot be asked is no longer a source anyway. */
  #askToCheck(id: string, hash: string): Promise<void> {
    return this.#rpc.call(id, 'check', hash).catch(() => {});
  }
}

/** The error for content that is not in the catalogue. */
export const unknownContent = (hash: string) =>
  new CoterieError('NO_CONTENT', `The domain has no content ${hash}. Upload it first`);

/** The error for content that is in the catalogue, but on no running host. */
export const unheldContent = (hash: string) =>
  new CoterieError('NO_CONTENT', `No running host can supply the content ${hash}`);
