// Quorum queues ignore AMQP's flag for an exclusive consumer, and their single active consumer is fixed when they are
// declared. So an exclusive consumer holds a lock, which is an empty queue that lasts as long as its connection.
import { systemClock } from '../common/clock.ts';
import { sleep } from '../common/wait.ts';
import { QueueInUse, REPLY } from './errors.ts';
import type { Link } from './link.ts';

const LOCK_SUFFIX = '.lock';
const LOCK_OPTIONS = { exclusive: true, durable: false, arguments: { 'x-queue-type': 'classic' } };
const POLL_EVERY_MS = 10;
const MAX_POLLS = 50;

/** Throws `QueueInUse` unless a consumer on this link may start. */
export async function enterQueue(link: Link, queue: string, exclusive: boolean): Promise<void> {
  const lock = queue + LOCK_SUFFIX;
  // A user who may not declare the lock goes without. The count below still keeps the order across a failover.
  const reply = await link.probe(
    (channel) => (exclusive ? channel.assertQueue(lock, LOCK_OPTIONS) : channel.checkQueue(lock)),
    REPLY.resourceLocked,
    REPLY.accessRefused,
    REPLY.notFound,
  );
  if (reply === REPLY.resourceLocked) throw new QueueInUse(queue);
  // A queue forgets a consumer and takes back its message in one step, which may come after the lock has gone.
  if (exclusive && (await link.channel.checkQueue(queue)).consumerCount > 0) throw new QueueInUse(queue);
}

/** A quorum queue learns of a closed channel only after the broker has confirmed the close. This waits briefly. */
export async function awaitFewerConsumers(link: Link, queue: string, than: number): Promise<void> {
  await link.probe(async (channel) => {
    for (let polls = 0; polls < MAX_POLLS && (await channel.checkQueue(queue)).consumerCount >= than; polls++) {
      await sleep(systemClock, POLL_EVERY_MS);
    }
  });
}
