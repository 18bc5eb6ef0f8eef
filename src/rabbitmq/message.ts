import { createHash } from 'node:crypto';
import type { Message, Options } from 'amqplib';
import { CoterieError } from '../common/errors.ts';
import { decodePayload, encodePayload } from '../common/payload.ts';
import { shortReason } from '../services/processor/store-rules.ts';

const CONTENT_TYPE = 'application/vnd.msgpack';
/** The default limit of RabbitMQ 4. A broker closes the channel on a larger message, and the others with it. */
const MAX_MESSAGE_BYTES = 16 * 2 ** 20;

export interface Outgoing {
  content: Buffer;
  properties: Options.Publish;
}

export function toMessage(id: string, payload: unknown): Outgoing {
  const bytes = encodePayload(payload);
  if (bytes.length > MAX_MESSAGE_BYTES) {
    throw new CoterieError('TOO_LARGE', `The message has ${bytes.length} bytes; the limit is ${MAX_MESSAGE_BYTES}`);
  }
  return { content: Buffer.from(bytes), properties: { messageId: id, contentType: CONTENT_TYPE } };
}

export function toDeadLetter(message: Message, reason: string): Outgoing {
  // The copy must not expire, claim another user's name, or be routed on to the original's other recipients.
  const { expiration, userId, headers: { CC, BCC, ...headers } = {}, ...properties } = message.properties;
  headers['x-coterie-reason'] = shortReason(reason);
  return { content: message.content, properties: { ...properties, messageId: idOf(message), headers } };
}

/** Another program's message may have no id. Its content is then all that stays the same between deliveries. */
export function idOf({ properties, content }: Message): string {
  return properties.messageId || createHash('sha256').update(content).digest('hex');
}

/** Other programs' messages are parsed if they say that they are JSON, and are bytes otherwise. */
export function payloadOf<T>(message: Message): T {
  const { content, properties } = message;
  try {
    if (properties.contentType === CONTENT_TYPE) return decodePayload(content);
    if (/^application\/json\b/i.test(properties.contentType)) return JSON.parse(content.toString());
    return Buffer.from(content) as T;
  } catch (cause) {
    throw new CoterieError('STORE', `Message ${idOf(message)} cannot be decoded: ${cause}`, { cause });
  }
}
