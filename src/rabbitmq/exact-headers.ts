// amqplib rounds a 64-bit integer in a header, and reads every string as UTF-8. A copy of the message, such as a dead
// letter, would lose those values. So they are read again from the frame that brought them (AMQP 0-9-1, section 4.2).
import { isUtf8 } from 'node:buffer';
import type { Readable } from 'node:stream';
import type { ChannelModel, Message } from 'amqplib';

// type (1) | channel (2) | size (4) | payload | end (1)
const SIZE_AT = 3;
const PAYLOAD_AT = 7;
const CONTENT_HEADER = 2;
// class (2) | weight (2) | body size (8) | flags (2) | content type | content encoding | headers | others
const FLAGS_AT = 12;
const BEFORE_HEADERS = [0x8000, 0x4000];
/** The bytes that a field of each type takes. Those of the other types begin with their length. */
const WIDTHS = new Map(
  Object.entries({ V: 0, t: 1, b: 1, B: 1, s: 2, u: 2, I: 4, i: 4, f: 4, D: 5, d: 8, l: 8, L: 8, T: 8 }),
);

type Fields = Record<string | number, unknown>;

/** Keeps the properties of the latest message on a connection, as they arrived. */
export class ExactHeaders {
  #unread: Buffer = Buffer.alloc(0);
  #properties: Buffer | undefined;

  /** To be made as soon as the connection is open, when no frame is under way. */
  constructor({ connection }: ChannelModel) {
    // The driver pulls the bytes, so this listener only sees them pass.
    (connection as unknown as { stream: Readable }).stream.on('data', (bytes: Buffer) => this.#read(bytes));
  }

  /** Gives the latest message a `BigInt` for each integer that was rounded, and a `Buffer` for a string that is no text. */
  restore({ properties: { headers } }: Message): void {
    const properties = this.#properties;
    if (!headers || !properties) return;
    let at = FLAGS_AT + 2;
    for (const flag of BEFORE_HEADERS) if (properties.readUInt16BE(FLAGS_AT) & flag) at += 1 + properties.readUInt8(at);
    restoreFields(headers, properties.subarray(at + 4, at + 4 + properties.readUInt32BE(at)));
  }

  #read(bytes: Buffer): void {
    let unread = this.#unread.length > 0 ? Buffer.concat([this.#unread, bytes]) : bytes;
    while (unread.length >= PAYLOAD_AT) {
      const end = PAYLOAD_AT + unread.readUInt32BE(SIZE_AT);
      if (unread.length <= end) break;
      if (unread[0] === CONTENT_HEADER) this.#properties = unread.subarray(PAYLOAD_AT, end);
      unread = unread.subarray(end + 1);
    }
    this.#unread = unread;
  }
}

/** `fields` is the driver's reading of `bytes`, which are a table or an array. */
function restoreFields(fields: Fields, bytes: Buffer): void {
  for (const [key, { type, value }] of fieldsIn(bytes, Array.isArray(fields))) {
    if (!Object.hasOwn(fields, key)) continue;
    if (type === 'F' || type === 'A') restoreFields(fields[key] as Fields, value);
    else if (type === 'S' && !isUtf8(value)) fields[key] = value;
    else if (type === 'l' || type === 'L') fields[key] = narrow(value.readBigInt64BE());
    else if (type === 'T') fields[key] = { '!': 'timestamp', value: narrow(value.readBigUInt64BE()) };
  }
}

/** Of two fields with one name the last counts, as for the driver. */
function fieldsIn(bytes: Buffer, isArray: boolean): Map<string | number, { type: string; value: Buffer }> {
  const fields = new Map<string | number, { type: string; value: Buffer }>();
  let at = 0;
  const take = (length: number) => {
    at += length;
    return bytes.subarray(at - length, at);
  };
  while (at < bytes.length) {
    const key = isArray ? fields.size : take(take(1).readUInt8()).toString();
    const type = take(1).toString();
    fields.set(key, { type, value: take(WIDTHS.get(type) ?? take(4).readUInt32BE()) });
  }
  return fields;
}

const narrow = (integer: bigint) => (Number.isSafeInteger(Number(integer)) ? Number(integer) : integer);

/** Headers in the form in which the driver sends them exactly. It takes a `BigInt` only with its type. */
export function sendable(value: unknown): unknown {
  if (typeof value === 'bigint') return { '!': 'long', value };
  if (Array.isArray(value)) return value.map(sendable);
  if (typeof value !== 'object' || value === null || Buffer.isBuffer(value) || '!' in value) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, sendable(inner)]));
}
