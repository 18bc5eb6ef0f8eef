import { type DownOf, GROUP_QUEUE, TOTAL_QUEUE } from '../../protocols/events.ts';
import type { Clock } from '../../protocols/host.ts';
import { MAX_MESSAGE_BYTES } from '../../protocols/settings.ts';
import { CoterieError } from '../common/errors.ts';
import { checkWait, onGiveUp, type WaitOptions } from '../common/wait.ts';
import { OVERHEAD_WEIGHT, WINDOW_WEIGHT } from './boundary.ts';
import { type Member, recipient } from './view.ts';
import type { Views } from './views.ts';

/** To whom a message goes, and in which order. */
export interface SendOptions extends WaitOptions {
  /** One member, or its id. By default all, this one included. */
  to?: Member | string;
  /** With `'total'`, all members get the message at the same place among other such messages. */
  order?: 'sender' | 'total' | undefined;
}

/** What sends that are not awaited may pile up, each counted with an allowance for its bookkeeping. */
const MAX_WAITING_BYTES = 2 * MAX_MESSAGE_BYTES;
const WAITING_OVERHEAD_BYTES = 1000;

type Send = DownOf<'send' | 'send-total'>;

interface Waiting {
  readonly event: Send;
  settle(error?: CoterieError): void;
}

const SENT = Promise.resolve();

/** Flow control as the application sees it: while a queue in the stack is full, sends to it wait here in order. */
export class Sender {
  readonly #clock: Clock;
  readonly #post: (event: Send) => void;
  readonly #views: Views;
  readonly #full = new Set<string>();
  readonly #waiting = new Map<string, Set<Waiting>>();
  #waitingBytes = 0;
  /** The weight of the sends that the stack has yet to take. Until it has, it cannot say that they fill a queue. */
  #inTransit = 0;
  #onIdle: (() => void) | undefined;

  constructor(clock: Clock, post: (event: Send) => void, views: Views) {
    this.#clock = clock;
    this.#post = post;
    this.#views = views;
  }

  send(topic: number, body: Uint8Array, options: SendOptions | undefined): Promise<void> {
    if (body.length > MAX_MESSAGE_BYTES) {
      throw new CoterieError(
        'TOO_LARGE',
        `A message may take ${MAX_MESSAGE_BYTES} bytes, and this one takes ${body.length}`,
      );
    }
    const queue = options !== undefined ? this.#queueFor(options) : GROUP_QUEUE;
    const to = queue === GROUP_QUEUE ? undefined : queue;
    const event: Send = queue === TOTAL_QUEUE ? { type: 'send-total', topic, body } : { type: 'send', to, topic, body };
    if (this.#isFull(queue) || this.#waiting.has(queue)) return this.#wait(queue, event, body.length, options ?? {});
    this.#down(event);
    return SENT;
  }

  setFull(queue: string, full: boolean): void {
    if (full) this.#full.add(queue);
    else this.#full.delete(queue);
  }

  resume(queue: string): void {
    for (const waiting of this.#waiting.get(queue) ?? []) {
      if (this.#isFull(queue)) return;
      this.#down(waiting.event);
      waiting.settle();
    }
  }

  /** The stack has taken sends of this weight. */
  onTaken(weight: number): void {
    this.#inTransit -= weight;
    for (const queue of [...this.#waiting.keys()]) this.resume(queue);
  }

  onLeft({ id, name }: Member): void {
    for (const waiting of this.#waiting.get(id) ?? []) {
      waiting.settle(new CoterieError('MEMBER_LEFT', `${name} left before the message could be sent`));
    }
  }

  whenIdle(callback: () => void): void {
    if (this.#waiting.size === 0) callback();
    else this.#onIdle = callback;
  }

  close(error: CoterieError): void {
    this.#onIdle = undefined;
    for (const queue of this.#waiting.values()) for (const waiting of queue) waiting.settle(error);
  }

  #isFull(queue: string): boolean {
    return this.#inTransit >= WINDOW_WEIGHT || this.#full.has(queue);
  }

  #down(event: Send): void {
    this.#inTransit += OVERHEAD_WEIGHT + event.body.length;
    this.#post(event);
  }

  #queueFor(options: SendOptions): string {
    checkWait(options, 'sending', 'to', 'order');
    const { to, order = 'sender' } = options;
    if (order !== 'sender' && (order !== 'total' || to !== undefined)) {
      throw new CoterieError('INVALID_ARGUMENT', "order takes 'sender', or for a message to all, 'total'");
    }
    // A search that found no member must not turn a private message into one for all.
    if ('to' in options) return recipient(to, this.#views.current, (id) => this.#views.members.get(id)).id;
    return order === 'total' ? TOTAL_QUEUE : GROUP_QUEUE;
  }

  #wait(name: string, event: Send, length: number, options: WaitOptions): Promise<void> {
    const bytes = length + WAITING_OVERHEAD_BYTES;
    if (this.#waitingBytes + bytes > MAX_WAITING_BYTES) {
      throw new CoterieError(
        'QUEUE_FULL',
        `${MAX_WAITING_BYTES} bytes are waiting to be sent. Await send(), so that it can slow you down`,
      );
    }
    const queue = this.#waiting.get(name) ?? new Set();
    this.#waiting.set(name, queue);
    this.#waitingBytes += bytes;
    return new Promise((resolve, reject) => {
      const settle = (error?: CoterieError) => {
        disarm();
        this.#waitingBytes -= bytes;
        queue.delete(waiting);
        if (queue.size === 0) this.#waiting.delete(name);
        if (error) reject(error);
        else resolve();
        if (this.#waiting.size === 0) this.#onIdle?.();
      };
      const waiting = { event, settle };
      const disarm = onGiveUp(this.#clock, options, 'sending', settle);
      queue.add(waiting);
    });
  }
}
