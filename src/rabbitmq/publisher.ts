import { once } from 'node:events';
import { systemClock } from '../common/clock.ts';
import { CoterieError } from '../common/errors.ts';
import { checkWait, sleep, type WaitOptions, within } from '../common/wait.ts';
import { headerBytes } from '../services/processor/store-rules.ts';
import type { Broker } from './broker.ts';
import { refusal } from './errors.ts';
import { CLOSE_TIMEOUT_MS, type Link } from './link.ts';
import type { Outgoing } from './message.ts';

const MAX_UNCONFIRMED = 100_000;
const MAX_UNCONFIRMED_BYTES = 256 * 2 ** 20;
/** A full queue rejects messages, but so does a quorum queue that has yet to elect a leader. Only time tells which. */
const REJECTED_FOR_MS = 10_000;
const RESEND_AFTER_MS = 500;

interface Pending extends Outgoing {
  readonly bytes: number;
  /** The `publish` call is one user, and each link that has yet to hear of the message is another. */
  users: number;
  /** When the broker first rejected it. */
  rejectedAt?: number;
  resolve(): void;
  reject(error: unknown): void;
}

/** Publishes to one queue. Whatever a broken link leaves unconfirmed is sent again, in order, on the next. */
export class Publisher {
  readonly queue: string;
  readonly #broker: Broker;
  readonly #unconfirmed = new Map<Pending, Promise<void>>();
  readonly #stop = new AbortController();
  /** With the puts that gave up: amqplib buffers those until the broker reads again, or the link breaks. */
  readonly #backlog = { count: 0, bytes: 0 };
  /** The messages that wait to be sent again after a rejection, and those that were put behind them. */
  readonly #delayed = new Set<Pending>();
  #link: Link | undefined;
  #running: Promise<void> | undefined;

  constructor(broker: Broker, queue: string) {
    this.#broker = broker;
    this.queue = queue;
  }

  /** Resolves when the broker has confirmed the message. */
  async publish(message: Outgoing, options: WaitOptions): Promise<void> {
    const what = `the broker's confirmation for "${this.queue}"`;
    checkWait(options, what);
    const bytes = message.content.length + headerBytes(message.properties.headers);
    if (this.#backlog.count >= MAX_UNCONFIRMED || this.#backlog.bytes + bytes > MAX_UNCONFIRMED_BYTES) {
      throw new CoterieError('QUEUE_FULL', `Too many messages are waiting for ${what}`);
    }
    let pending!: Pending;
    const confirmed = new Promise<void>((resolve, reject) => {
      pending = { ...message, bytes, users: 1, resolve, reject };
    });
    this.#unconfirmed.set(pending, confirmed);
    this.#backlog.count++;
    this.#backlog.bytes += bytes;
    if (this.#delayed.size > 0) this.#delayed.add(pending);
    else if (this.#link) this.#send(this.#link, pending);
    this.#running ??= this.#run();
    try {
      await within(systemClock, options, what, confirmed);
    } finally {
      this.#forget(pending);
    }
  }

  /** Gives the puts that are under way a short while to be confirmed. */
  async close(): Promise<void> {
    const settled = Promise.allSettled(this.#unconfirmed.values());
    await within(systemClock, { timeoutMs: CLOSE_TIMEOUT_MS }, 'the broker', settled).catch(() => {});
    this.#failAll(new CoterieError('CLOSED', 'The store was closed before the broker confirmed the message'));
    this.#stop.abort();
    await this.#link?.close();
    await this.#running;
  }

  async #run(): Promise<void> {
    do {
      try {
        const link = await this.#broker.connect(this.queue, this.#stop.signal);
        if (!link || this.#stop.signal.aborted) {
          await link?.close();
          break;
        }
        // The queue was deleted. The broker would confirm the message all the same, so start again and declare it.
        link.channel.on('return', () => link.cut(new Error('The queue is gone')));
        this.#link = link;
        this.#delayed.clear();
        for (const pending of this.#unconfirmed.keys()) this.#send(link, pending);
        if (!link.broken.aborted) await once(link.broken, 'abort');
        this.#link = undefined;
        const error = refusal(link.broken.reason);
        if (error) this.#failAll(error);
      } catch (error) {
        this.#failAll(error);
      }
    } while (this.#unconfirmed.size > 0);
    this.#running = undefined;
  }

  #send(link: Link, pending: Pending): void {
    if (link.broken.aborted) return;
    const properties = { ...pending.properties, persistent: true, mandatory: true };
    try {
      link.channel.sendToQueue(this.queue, pending.content, properties, (failure) => {
        this.#release(pending);
        if (link.broken.aborted) return;
        if (!failure) pending.resolve();
        else if (failure.message !== 'message nacked') link.cut(failure);
        else this.#onRejected(link, pending);
      });
      // amqplib calls back exactly once, with an error if the channel closes first.
      pending.users++;
    } catch (cause) {
      if ((cause as Error).name === 'IllegalOperationError') link.cut(cause);
      else pending.reject(new CoterieError('STORE', `The message cannot be sent: ${cause}`, { cause }));
    }
  }

  #onRejected(link: Link, pending: Pending): void {
    if (!this.#unconfirmed.has(pending)) return;
    pending.rejectedAt ??= systemClock.now();
    if (systemClock.now() - pending.rejectedAt >= REJECTED_FOR_MS) {
      return pending.reject(new CoterieError('STORE', `The broker rejects the message: "${this.queue}" may be full`));
    }
    if (this.#delayed.size === 0) void this.#resendDelayed(link);
    this.#delayed.add(pending);
  }

  async #resendDelayed(link: Link): Promise<void> {
    await sleep(systemClock, RESEND_AFTER_MS, link.broken);
    // The next link sends them all.
    if (link.broken.aborted) return;
    for (const pending of this.#unconfirmed.keys()) if (this.#delayed.delete(pending)) this.#send(link, pending);
  }

  #forget(pending: Pending): void {
    this.#delayed.delete(pending);
    if (this.#unconfirmed.delete(pending)) this.#release(pending);
  }

  #release(pending: Pending): void {
    if (--pending.users > 0) return;
    this.#backlog.count--;
    this.#backlog.bytes -= pending.bytes;
  }

  #failAll(error: unknown): void {
    for (const pending of this.#unconfirmed.keys()) {
      pending.reject(error);
      this.#forget(pending);
    }
  }
}
