import type { Message } from 'amqplib';
import { Scope } from '../common/scope.ts';
import type { Broker } from './broker.ts';
import type { Link } from './link.ts';
import { redeliveriesOf, toCopy } from './message.ts';
import type { Publisher } from './publisher.ts';

/** RabbitMQ 4 drops a message after 20 returns by default. Some go unseen, as when a consumer dies. */
const RENEW_AFTER_RETURNS = 15;

/**
 * Puts a fresh copy at the back of the publisher's queue, in place of a message which that queue may soon drop.
 * Resolves to whether it did. It cannot if the queue is full, or this user may not write to it.
 */
export async function renew(broker: Broker, publisher: Publisher, link: Link, message: Message, stop: AbortSignal) {
  if (redeliveriesOf(message) < RENEW_AFTER_RETURNS) return false;
  const scope = new Scope(link.broken, stop);
  try {
    if (await broker.hasOwnLimit(link, publisher.queue)) return false;
    await publisher.publish(toCopy(message, undefined), { signal: scope.signal });
    link.channel.ack(message);
    return true;
  } catch {
    return false;
  } finally {
    scope.end();
  }
}
