import { systemClock } from '../common/clock.ts';
import type { Logger } from '../common/logger.ts';
import { sleep, type WaitOptions, within } from '../common/wait.ts';
import type { StoreStatus } from '../services/processor/store.ts';
import { explain } from '../services/remote-error.ts';
import { codeOf, QueueInUse, REPLY, refusal } from './errors.ts';
import { Link } from './link.ts';

const CONNECT_TIMEOUT_MS = 10_000;
const FIRST_RETRY_MS = 10;
const LONGEST_RETRY_MS = 1000;
/** If a deleted quorum queue is replaced at once, RabbitMQ 3 moves its consumers to the new one, where they stall. */
const REDECLARE_AFTER_MS = 500;

/** What a queue that does not exist is declared with. */
export const QUEUE_ARGUMENTS = {
  // RabbitMQ 4 drops a message after 20 deliveries by default. With no limit, 3 sends a returned one to the back.
  quorum: { 'x-queue-type': 'quorum', 'x-delivery-limit': 2 ** 31 - 1 },
  classic: { 'x-queue-type': 'classic' },
};

/** The kinds of queue that a store can declare. */
export type QueueType = keyof typeof QUEUE_ARGUMENTS;

type Prepare = (link: Link) => Promise<void>;

/** Makes one store's links, and knows what is wrong with them. */
export class Broker {
  readonly #url: string;
  readonly #queueType: QueueType;
  readonly #logger: Logger;
  /** By the link, or the call of `connect`, that has the trouble. */
  readonly #troubles = new Map<object, StoreStatus>();
  /** The queues that have existed. */
  readonly #seen = new Set<string>();
  #inOutage = false;
  #everConnected = false;

  constructor(url: string, queueType: QueueType, logger: Logger) {
    this.#url = url;
    this.#queueType = queueType;
    this.#logger = logger;
  }

  /** What keeps a put or a consumer from working now, if anything does. */
  get trouble(): StoreStatus | undefined {
    return this.#troubles.values().next().value;
  }

  /** As `connectOnce`, until it succeeds or is refused. Resolves to nothing if the signal fires. */
  async connect(queue: string, signal: AbortSignal, prepare?: Prepare): Promise<Link | undefined> {
    const call = {};
    try {
      for (let pauseMs = FIRST_RETRY_MS; !signal.aborted; pauseMs = Math.min(pauseMs * 2, LONGEST_RETRY_MS)) {
        try {
          return await this.connectOnce(queue, { signal, timeoutMs: CONNECT_TIMEOUT_MS }, prepare);
        } catch (cause) {
          const error = refusal(cause, this.#everConnected);
          if (error) throw error;
          const inUse = cause instanceof QueueInUse;
          this.#troubles.set(call, { connection: inUse ? 'waiting' : 'disconnected', error: explain(cause) });
          if (!signal.aborted && !inUse) this.#noteOutage(queue, cause);
        }
        await sleep(systemClock, pauseMs, signal);
      }
      return undefined;
    } finally {
      this.#troubles.delete(call);
    }
  }

  /** A link on which `queue` exists and `prepare` is done. */
  async connectOnce(queue: string, wait: WaitOptions, prepare?: Prepare): Promise<Link> {
    const life = new AbortController();
    const open = async () => {
      const link = await Link.open(this.#url, life);
      this.#everConnected = true;
      this.#followBlocking(link, queue);
      await this.ensureQueue(link, queue);
      await prepare?.(link).catch(async (error) => {
        // The broker logs a warning for a connection that just drops, and this one is tried again and again.
        if (error instanceof QueueInUse) await link.close();
        throw error;
      });
      return link;
    };
    try {
      const link = await within(systemClock, wait, 'the broker', open());
      this.#inOutage = false;
      return link;
    } catch (cause) {
      life.abort(cause);
      throw cause;
    }
  }

  /** Uses a queue that exists as it is: to declare it again would take all of its arguments, and more permission. */
  async ensureQueue(link: Link, queue: string): Promise<void> {
    const isAbsent = () => link.probe((channel) => channel.checkQueue(queue), REPLY.notFound);
    if (!(await isAbsent())) return void this.#seen.add(queue);
    if (this.#seen.has(queue)) await sleep(systemClock, REDECLARE_AFTER_MS, link.broken);
    const options = { durable: true, arguments: QUEUE_ARGUMENTS[this.#queueType] };
    try {
      await link.probe((channel) => channel.assertQueue(queue, options));
    } catch (cause) {
      // Another program may have just declared it otherwise.
      if (codeOf(cause) !== REPLY.preconditionFailed || (await isAbsent())) throw cause;
    }
    this.#seen.add(queue);
  }

  /** Whether the queue has the delivery limit that a store declares. AMQP shows arguments only by refusing others. */
  async hasOwnLimit(link: Link, queue: string): Promise<boolean> {
    const options = { durable: true, arguments: QUEUE_ARGUMENTS.quorum };
    const refusals = [REPLY.preconditionFailed, REPLY.accessRefused];
    return (await link.probe((channel) => channel.assertQueue(queue, options), ...refusals)) === undefined;
  }

  /** Says why `cause` ended a try at connecting. */
  explain(cause: unknown): string {
    return explain(refusal(cause, this.#everConnected)?.message ?? cause);
  }

  #followBlocking(link: Link, queue: string): void {
    const unblock = () => void this.#troubles.delete(link);
    link.broken.addEventListener('abort', unblock);
    link.connection.on('unblocked', unblock).on('blocked', (why) => {
      const error = `The broker takes no messages: ${why}`;
      this.#troubles.set(link, { connection: 'blocked', error });
      this.#logger.warn({ queue }, error);
    });
  }

  #noteOutage(queue: string, cause: unknown): void {
    if (!this.#inOutage) this.#logger.warn({ queue, err: cause }, 'Waiting for the broker');
    this.#inOutage = true;
  }
}
