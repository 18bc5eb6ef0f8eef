import { systemClock } from '../common/clock.ts';
import { Scope } from '../common/scope.ts';
import { type WaitOptions, within } from '../common/wait.ts';
import type { StoreStatus } from '../services/processor/store.ts';
import type { Broker } from './broker.ts';
import type { Link } from './link.ts';

/** A link that nobody asks on is closed, so that it does not keep the process alive. */
const IDLE_MS = 2000;

/** Asks the broker for a queue's depth, on a link of its own: the broker stops reading one that it has blocked. */
export class Monitor {
  readonly #broker: Broker;
  readonly #queue: string;
  readonly #subscriptions: () => Link[];
  readonly #closing = new Scope();
  /** A link is taken out while it is in use. */
  #idle: { link: Link; cancelTimer(): void } | undefined;

  /** `subscriptions` gives the links on which the store consumes now. */
  constructor(broker: Broker, queue: string, subscriptions: () => Link[]) {
    this.#subscriptions = subscriptions;
    this.#broker = broker;
    this.#queue = queue;
  }

  /** One try. Any failure is an answer. */
  async status({ signal, timeoutMs }: WaitOptions, deadQueue: string | undefined): Promise<StoreStatus> {
    const scope = new Scope(signal, this.#closing.signal);
    let link = this.#take();
    const ask = async () => {
      link ??= await this.#broker.connectOnce(this.#queue, { signal: scope.signal });
      const before = this.#subscriptions();
      const { messageCount: depth, consumerCount } = await link.channel.checkQueue(this.#queue);
      // For a quorum queue that has no leader, the broker answers with zeros.
      if (consumerCount === 0 && this.#subscriptions().some((one) => before.includes(one))) {
        throw new Error(`The broker is up, but "${this.#queue}" does not answer. Most of its replicas may be down`);
      }
      return { depth, deadLetters: deadQueue === undefined ? undefined : await this.#count(link, deadQueue) };
    };
    try {
      const counts = await within(systemClock, { signal: scope.signal, timeoutMs }, 'the broker', ask());
      this.#keep(link as Link);
      return { connection: 'connected', ...this.#broker.trouble, ...counts };
    } catch (cause) {
      link?.cut(cause);
      return { connection: 'disconnected', error: this.#broker.explain(cause) };
    } finally {
      scope.end();
    }
  }

  /** Ends the questions that are under way, and the idle link. */
  async close(): Promise<void> {
    this.#closing.end();
    await this.#take()?.close();
  }

  /** To ask for a queue that is absent would put an error in the broker's log each time, so it is declared. */
  async #count(link: Link, queue: string): Promise<number> {
    await this.#broker.ensureQueue(link, queue);
    return (await link.channel.checkQueue(queue)).messageCount;
  }

  #take(): Link | undefined {
    const idle = this.#idle;
    this.#idle = undefined;
    idle?.cancelTimer();
    return idle?.link.broken.aborted ? undefined : idle?.link;
  }

  #keep(link: Link): void {
    if (this.#idle || this.#closing.signal.aborted) return void link.close();
    this.#idle = { link, cancelTimer: systemClock.after(IDLE_MS, () => void this.#take()?.close()) };
  }
}
