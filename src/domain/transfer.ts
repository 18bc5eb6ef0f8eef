import { CoterieError } from '../errors.ts';
import { Rpc } from '../services/rpc/rpc.ts';
import type { Board } from './board.ts';
import { type ContentStore, verified } from './content-store.ts';

type Calls = {
  read(place: [hash: string, offset: number]): Promise<Uint8Array | undefined>;
  check(hash: string): Promise<void>;
};

/** Moves content between hosts. The reader pulls one chunk at a time, so neither memory nor the network fills up. */
export class Transfer {
  readonly #board: Board;
  readonly #store: ContentStore | undefined;
  readonly #rpc: Rpc<Calls>;

  constructor(board: Board, store: ContentStore | undefined) {
    this.#board = board;
    this.#store = store;
    this.#rpc = new Rpc<Calls>(board.channel, 'coterie.domain', {
      read: async ([hash, offset]) => store?.chunk(hash, offset),
      check: async (hash) => (store?.has(hash) ? store.check(hash) : undefined),
    });
  }

  /** From this host's disk, or else from others. It is verified, and a damaged source is told to check its file. */
  read(hash: string, signal: AbortSignal): AsyncGenerator<Uint8Array> {
    const store = this.#store;
    if (store?.has(hash)) return verified(store.read(hash), hash, () => store.check(hash));
    const sources = new Set<string>();
    const complain = () => Promise.all([...sources].map((id) => this.#complain(id, hash)));
    return verified(this.#download(hash, sources, signal), hash, complain);
  }

  close(): Promise<void> {
    return this.#rpc.close();
  }

  async *#download(hash: string, sources: Set<string>, signal: AbortSignal): AsyncGenerator<Uint8Array> {
    const item = this.#board.latest.catalogue.get(hash);
    if (!item) throw unknownContent(hash);
    let source: string | undefined;
    for (let offset = 0; offset < item.size; ) {
      signal.throwIfAborted();
      source ??= this.#pick(hash, item.stamp, sources);
      const chunk = await this.#rpc.call(source, 'read', [hash, offset], { signal }).catch(() => undefined);
      if (chunk?.length) {
        offset += chunk.length;
        yield chunk;
      } else if (!signal.aborted) {
        void this.#complain(source, hash);
        source = undefined;
      }
    }
  }

  /** At random, which spreads a fleet's downloads over all who hold the content. */
  #pick(hash: string, stamp: number, tried: Set<string>): string {
    const { latest, channel } = this.#board;
    const holders = latest.hosts.filter(
      ({ id, holds }) => id !== channel.self.id && !tried.has(id) && holds?.includes(stamp),
    );
    const holder = holders[Math.floor(channel.random() * holders.length)];
    if (!holder) throw unheldContent(hash);
    tried.add(holder.id);
    return holder.id;
  }

  /** A host that cannot be asked is no longer a source anyway. */
  #complain(id: string, hash: string): Promise<void> {
    return this.#rpc.call(id, 'check', hash).catch(() => {});
  }
}

export const unknownContent = (hash: string) =>
  new CoterieError('NO_CONTENT', `The domain has no content ${hash}. Upload it first`);

export const unheldContent = (hash: string) =>
  new CoterieError('NO_CONTENT', `No running host can supply the content ${hash}`);
