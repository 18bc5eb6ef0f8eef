// Messages as they are in the broker. docs/formats.md describes the formats.
import { createHash } from 'node:crypto';
import type { Message, Options } from 'amqplib';
import { CoterieError } from '../common/errors.ts';
import { decodePayload } from '../common/payload.ts';
import { MESSAGEPACK, readContent } from '../services/processor/content/content.ts';
import { readMessagePack, UnknownExtension } from '../services/processor/content/msgpack.ts';
import type { PutOptions } from '../services/processor/store.ts';
import { REASON_HEADER, shortReason } from '../services/processor/store-rules.ts';
import { sendable } from './exact-headers.ts';
import { encodeStandard } from './standard.ts';

const FORMAT_HEADER = 'x-coterie-format';
const FORMAT = { foreign: 0, records: 1, standard: 2 } as const;
/** Format 1 never had these. A broker may add a timestamp, so that is not among them. */
const SENDERS_PROPERTIES = ['contentEncoding', 'priority', 'correlationId', 'replyTo', 'type', 'appId'] as const;
/** The extension types of msgpackr, which format 1 uses. */
const MSGPACKR_EXTENSIONS = [0x42, 0x65, 0x72, 0x73, 0x74, 0x78];
/** The default limit of RabbitMQ 4. A broker closes the channel on a larger message, and the others with it. */
const MAX_MESSAGE_BYTES = 16 * 2 ** 20;

/** A message that is ready to publish. */
export interface Outgoing {
  content: Buffer;
  properties: Options.Publish;
}

/** The message for one `put`. */
export function toMessage(id: string, payload: unknown, { headers, contentType }: PutOptions): Outgoing {
  const bytes = contentType ? (payload as Uint8Array) : encodeStandard(payload);
  if (bytes.length > MAX_MESSAGE_BYTES) {
    throw new CoterieError('TOO_LARGE', `The message has ${bytes.length} bytes; the limit is ${MAX_MESSAGE_BYTES}`);
  }
  const marked = { ...headers, [FORMAT_HEADER]: contentType ? FORMAT.foreign : FORMAT.standard };
  const properties = { messageId: id, contentType: contentType ?? MESSAGEPACK, headers: marked };
  return { content: Buffer.from(bytes), properties };
}

/** A copy for another queue: with a `reason` it is a dead letter, and without one it goes round again. */
export function toCopy(message: Message, id: string | undefined, reason?: string): Outgoing {
  // The copy must not expire, claim another user's name, or be routed on to the original's other recipients.
  const { expiration, userId, ...properties } = message.properties;
  const { CC, BCC, [REASON_HEADER]: earlier, ...headers } = headersOf(message);
  if (reason !== undefined) headers[REASON_HEADER] = shortReason(reason);
  // With an id, another program's message could pass for one of format 1.
  if (properties.contentType === MESSAGEPACK) headers[FORMAT_HEADER] = formatOf(message);
  const copied = { ...properties, ...(id && { messageId: id }), headers: sendable(headers) };
  return { content: message.content, properties: copied };
}

/** For a message with no id, its content is all that stays the same between deliveries. */
export function fingerprintOf({ properties, content }: Message): string | undefined {
  return properties.messageId ? undefined : createHash('sha256').update(content).digest('hex');
}

/** Only quorum queues count deliveries. */
export function redeliveriesOf({ fields, properties }: Message): number {
  return fields.redelivered ? Math.max(1, Number(properties.headers?.['x-delivery-count']) || 0) : 0;
}

/** The payload, exactly. Throws if that cannot be had. */
export function payloadOf(message: Message): unknown {
  const { content, properties } = message;
  const format = formatOf(message);
  if (format === FORMAT.standard) return readMessagePack(content, true);
  if (format === FORMAT.records) return decodePayload(content);
  if (format !== FORMAT.foreign) throw new Error(`It has format ${format}, which this release does not know`);
  // Spring and Celery name the character set here.
  const charset = /^(utf|iso|latin|windows)/i.test(properties.contentEncoding) ? properties.contentEncoding : undefined;
  try {
    return readContent(content, properties.contentType, charset);
  } catch (error) {
    // Format 1 again, from a route that added properties.
    if (error instanceof UnknownExtension && MSGPACKR_EXTENSIONS.includes(error.type)) return decodePayload(content);
    throw error;
  }
}

/** Format 1 has no mark, and its maps are `Map`s. It is known by having just the properties that 0.1.0 set. */
function formatOf({ properties }: Message): unknown {
  const { contentType, messageId, deliveryMode, headers = {} } = properties;
  if (contentType !== MESSAGEPACK) return FORMAT.foreign;
  const isBare =
    SENDERS_PROPERTIES.every((name) => properties[name] === undefined) &&
    Object.keys(headers).every((name) => name.startsWith('x-') || name === 'timestamp_in_ms');
  return headers[FORMAT_HEADER] ?? (messageId && deliveryMode === 2 && isBare ? FORMAT.records : FORMAT.foreign);
}

/** The headers as their sender set them. */
export function headersOf({ properties }: Message): Record<string, unknown> {
  const headers = { ...properties.headers };
  for (const name of [FORMAT_HEADER, 'x-delivery-count', 'x-acquired-count']) delete headers[name];
  return headers;
}
