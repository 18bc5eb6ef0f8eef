import { CoterieError } from '../../common/errors.ts';
import { CHUNK_BYTES } from './content-store.ts';

/** What `upload()` takes: bytes, text, or a stream of either. */
export type ContentSource = Uint8Array | string | AsyncIterable<Uint8Array | string> | Iterable<Uint8Array | string>;

/** In small pieces, so that hashing a large buffer does not stall the process. `wait` can give up on a silent source. */
export async function* chunksOf(source: ContentSource, maxBytes: number, wait: <T>(next: Promise<T>) => Promise<T>) {
  const parts = partsOf(source);
  let size = 0;
  try {
    for (let part = await wait(parts.next()); !part.done; part = await wait(parts.next())) {
      size += part.value.length;
      if (size > maxBytes) throw contentTooLarge(maxBytes);
      for (let at = 0; at < part.value.length; at += CHUNK_BYTES) yield part.value.subarray(at, at + CHUNK_BYTES);
    }
  } finally {
    // Not awaited: a source that has stalled would never answer.
    parts.return().catch(() => {});
  }
}

async function* partsOf(source: ContentSource): AsyncGenerator<Uint8Array, void> {
  const isStream =
    !(source instanceof Uint8Array) &&
    typeof source === 'object' &&
    source !== null &&
    (Symbol.asyncIterator in source || Symbol.iterator in source);
  for await (const part of isStream ? source : [source]) {
    if (typeof part === 'string') yield Buffer.from(part);
    else if (part instanceof Uint8Array) yield part;
    else throw new CoterieError('INVALID_ARGUMENT', 'upload() takes bytes, text, or a stream of them');
  }
}

/** The error for an upload past its limit. */
export const contentTooLarge = (maxBytes: number) =>
  new CoterieError('TOO_LARGE', `Content may take ${maxBytes} bytes (the option maxContentBytes)`);
