// A domain's part in `coterie backup` and `coterie restore`: its content is in files, and not in the registry.
import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { type Entry, unpack } from '../../../protocols/registry/entry.ts';
import { CoterieError, usageError } from '../../common/errors.ts';
import { decodePayload } from '../../common/payload.ts';
import type { AnyChannel } from '../../services/service.ts';
import { KEYS } from '../keys.ts';
import type { HostRecord } from '../watcher.ts';
import type { Content, ContentStore } from './content-store.ts';

/** An upload whose next part has not come by then is dropped. */
const UPLOAD_IDLE_MS = 60_000;

/** The input of the request `domain.content`. With `check`, the host drops its file if that is damaged. */
export interface ContentRead {
  readonly hash: string;
  readonly offset: number;
  readonly check?: boolean;
}

/** The input of the request `domain.upload`: the next part of one piece of content. */
export interface ContentWrite extends Content {
  readonly offset: number;
  readonly bytes: Uint8Array;
}

/** Splits the domain's catalogue from the other entries, since a restore makes it anew by uploading. */
export function catalogueIn(entries: readonly Entry[]) {
  const prefix = KEYS.content('');
  const decoded = <T>({ value }: Entry) => decodePayload<T>(unpack(value) as Uint8Array);
  const config = entries.find(({ key }) => key === KEYS.config);
  const text = config ? decoded<{ text: string }>(config).text : '';
  const catalogue = entries
    .filter(({ key }) => key.startsWith(prefix))
    .map((entry) => {
      const hash = entry.key.slice(prefix.length);
      return { hash, size: decoded<Content>(entry).size, stamp: entry.version, inUse: text.includes(hash) };
    });
  return { catalogue, others: entries.filter(({ key }) => !key.startsWith(prefix)) };
}

/** The addresses of the hosts that hold the content with this stamp. */
export function holdersOf({ registry, view }: AnyChannel, stamp: number): string[] {
  const holds = (id: string) => registry.peek<HostRecord>(KEYS.host(id))?.value.holds?.includes(stamp);
  return view.members.flatMap(({ id, address }) => (holds(id) ? [address] : []));
}

/** Has a host answer both requests. Returns a function that undoes this. */
export function answerBackups(
  { operator, clock }: AnyChannel,
  store: ContentStore | undefined,
  upload: (source: AsyncIterable<Uint8Array>) => Promise<Content>,
): () => void {
  let current: { hash: string; offset: number; stream: PassThrough; done: Promise<Content> } | undefined;
  let cancelTimer = () => {};
  const drop = () => {
    cancelTimer();
    current?.stream.destroy();
    current = undefined;
  };

  const write = async ({ hash, size, offset, bytes }: ContentWrite) => {
    if (!(bytes instanceof Uint8Array)) throw usageError('That is not a part of content');
    if (offset === 0) {
      drop();
      const stream = new PassThrough();
      current = { hash, offset, stream, done: upload(stream) };
      current.done.catch(() => {});
    }
    if (current?.hash !== hash || current.offset !== offset) {
      throw new CoterieError('NOT_APPLIED', 'The upload was dropped, or another has replaced it. Restore again');
    }
    const { stream, done } = current;
    cancelTimer();
    current.offset += bytes.length;
    if (current.offset >= size) {
      current = undefined;
      stream.end(bytes);
      return done;
    }
    cancelTimer = clock.after(UPLOAD_IDLE_MS, drop);
    return stream.write(bytes) ? undefined : void (await Promise.race([once(stream, 'drain'), done]));
  };

  const read = async ({ hash, offset, check }: ContentRead) => {
    if (check && store?.has(hash)) await store.check(hash);
    return store?.chunk(hash, offset);
  };

  const undo = [operator.answer('domain.content', read), operator.answer('domain.upload', write), drop];
  return () => {
    for (const step of undo) step();
  };
}
