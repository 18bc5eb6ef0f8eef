import type { Counters } from '../../protocols/counters.ts';
import { HUNG_DISK_MS } from '../../protocols/sync.ts';
import type { CoterieError } from '../common/errors.ts';
import { Conditions, within } from '../common/wait.ts';
import type { Batch, Command, Delivery, Notice, Setup } from './boundary.ts';
import type { Channel } from './channel.ts';
import { type Handle, Handover } from './handover.ts';
import type { Platform } from './platform.ts';
import type { Member } from './view.ts';

/** In failure time-outs: how long what was sent may take to arrive, and a leave to be heard. */
const DRAIN_TIMEOUTS = 5;
const LEAVE_TIMEOUTS = 0.25;

/** What a connection tells its channel. */
export interface ConnectionListener {
  /** The stack may be in mid-step, so this must run no user code. */
  onPressure(queue: string, full: boolean): void;
  onRevoked(why: string): void;
  onFailure(error: CoterieError): void;
  onDelivery: Handle;
}

/** The application's side of the boundary, from opening a stack to releasing it. */
export class Connection {
  /** Resolves to this member's address. */
  readonly opened: Promise<string>;
  /** The stack's, as of its last probe. */
  counters: Counters | undefined;
  readonly #platform: Platform;
  readonly #timeoutMs: number;
  readonly #listener: ConnectionListener;
  readonly #handover: Handover;
  readonly #post: (command: Command) => void;
  readonly #reached = new Set<Delivery['type']>();
  readonly #steps: Conditions;
  #state: 'opening' | 'running' | 'halted' = 'opening';
  /** The stack learns of it with the next command, as a message of its own would slow the view change. */
  #seenView: number | undefined;
  /** Whoever waits for the stack to open, or to be released. */
  #waiter!: { resolve(address: string): void; reject(error: Error): void };

  constructor(platform: Platform, setup: Setup, channel: Channel, listener: ConnectionListener) {
    this.#platform = platform;
    this.#timeoutMs = setup.config.failureTimeoutMs;
    this.#listener = listener;
    this.#steps = new Conditions(platform.clock);
    this.#handover = new Handover(
      platform,
      (delivery) => this.#onDelivery(delivery),
      (weight) => this.post({ type: 'handed', weight }),
    );
    this.opened = this.#wait();
    this.#post = platform.launch(setup, (batch) => this.#receive(batch), channel);
  }

  /** It does nothing unless the stack runs. */
  readonly post = (command: Command): void => {
    if (this.#state !== 'running') return;
    if (this.#seenView !== undefined) this.#post({ type: 'seen', view: this.#seenView });
    this.#seenView = undefined;
    this.#post(command);
  };

  /** Once it is open: has the stack look for the cluster. */
  start(self: Member): void {
    this.#state = 'running';
    this.post({ type: 'start', self });
  }

  /**
   * Resolves once all that was sent has arrived, and no copy of the registry needs this member. The time allowed starts
   * again whenever such a copy moves. `whenSent` calls back when nothing waits above the stack.
   */
  async drain(whenSent: (callback: () => void) => void): Promise<void> {
    whenSent(() => this.post({ type: 'drain' }));
    while (!this.#reached.has('drained')) {
      this.#reached.delete('copying');
      await this.#reach(['drained', 'copying'], DRAIN_TIMEOUTS);
    }
  }

  /** Tells the others that nothing runs here any more. */
  async leave(): Promise<void> {
    if (this.#state !== 'running') return;
    this.post({ type: 'leave' });
    // Those that do not answer are gone or paused, and will see the exit instead.
    await this.#reach(['left'], LEAVE_TIMEOUTS).catch(() => {});
  }

  /** The stack falls silent, and what it said last is dropped, as that cannot be trusted after a failure. */
  halt(reason: CoterieError): void {
    if (this.#state !== 'halted') this.#post({ type: 'halt' });
    this.#state = 'halted';
    this.#handover.clear();
    this.#steps.close(reason);
  }

  /** Closes the sockets and the disk. */
  async release(): Promise<void> {
    if ((await this.opened.catch(() => undefined)) === undefined) return;
    const released = this.#wait();
    this.#post({ type: 'release' });
    await within(this.#platform.clock, { timeoutMs: HUNG_DISK_MS }, 'closing the disk', released);
  }

  #wait(): Promise<string> {
    return new Promise((resolve, reject) => {
      this.#waiter = { resolve, reject };
    });
  }

  #reach(steps: readonly Delivery['type'][], timeouts: number): Promise<void> {
    const timeoutMs = timeouts * this.#timeoutMs;
    const reached = () => steps.some((step) => this.#reached.has(step));
    return this.#steps.until(reached, { timeoutMs }, 'finishing what was sent');
  }

  #receive({ notices, deliveries }: Batch): void {
    for (const notice of notices) this.#onNotice(notice);
    if (deliveries.length > 0 && this.#state === 'running') this.#handover.add(deliveries);
  }

  #onNotice(notice: Notice): void {
    switch (notice.type) {
      case 'opened':
        this.counters = notice.counters;
        return this.#waiter.resolve(notice.address);
      case 'not-opened':
      case 'released':
        return notice.error ? this.#waiter.reject(notice.error) : this.#waiter.resolve('');
      case 'pressure':
        return this.#listener.onPressure(notice.queue, notice.full);
      case 'revoked':
        return this.#listener.onRevoked(notice.why);
      case 'probe':
        this.counters = notice.counters;
        return this.post({ type: 'answer', behindMs: this.#handover.behindMs });
      case 'failed':
        return this.#listener.onFailure(notice.error);
    }
  }

  #onDelivery(delivery: Delivery): Iterator<void> | void {
    if (delivery.type === 'view') this.#seenView = delivery.view.id;
    if (delivery.type !== 'copying' && delivery.type !== 'drained' && delivery.type !== 'left') {
      return this.#listener.onDelivery(delivery);
    }
    this.#reached.add(delivery.type);
    this.#steps.check();
  }
}
