import { Buffer } from 'node:buffer';
import { MIMEType } from 'node:util';
import { CoterieError } from '../../../common/errors.ts';
import { readJson } from './json.ts';
import { readMessagePack } from './msgpack.ts';

/** The content type of a message that is put without one. */
export const MESSAGEPACK = 'application/vnd.msgpack';

/** The Encoding Standard reads these as Windows-1252, which differs from 0x80 to 0x9F. */
const LATIN_1 = /^(iso[-_]?8859[-_]1|latin-?1)$/i;

/** Parses JSON and MessagePack exactly, and leaves all else as bytes. `charset` counts if the type names none. */
export function readContent(bytes: Buffer, contentType = '', charset = 'utf-8'): unknown {
  const essence = contentType.split(';')[0]?.trim().toLowerCase();
  if (essence === MESSAGEPACK) return readMessagePack(bytes);
  if (essence !== 'application/json') return Buffer.from(bytes);
  return readJson(textOf(bytes, (new MIMEType(contentType).params.get('charset') ?? charset).trim()));
}

function textOf(bytes: Buffer, charset: string): string {
  if (LATIN_1.test(charset)) return bytes.toString('latin1');
  const decoder = new TextDecoder(/^(us-)?ascii$/i.test(charset) ? 'utf-8' : charset, { fatal: true });
  // In one call, Node 20 reads Windows-1252 as Latin-1.
  return decoder.decode(bytes, { stream: true }) + decoder.decode();
}

/** Runs `read`, and turns what it throws into the error that `Delivery.read` promises. */
export function decoding<T>(id: string, read: () => unknown): T {
  try {
    return read() as T;
  } catch (cause) {
    throw new CoterieError('STORE', `Message ${id} cannot be decoded: ${cause}`, { cause });
  }
}
