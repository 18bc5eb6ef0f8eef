import type { Lease } from '../../channel/lease.ts';
import { Pacer } from '../../channel/pacer.ts';
import { onAbort } from '../../common/abort.ts';
import { CoterieError, hasCode } from '../../common/errors.ts';
import { Scope } from '../../common/scope.ts';
import type { Term } from '../../common/term.ts';
import type { WaitOptions } from '../../common/wait.ts';
import { waitOf, withDeadline } from '../../common/wait.ts';
import { release, releaseOwned, uniqueId } from '../owned.ts';
import { type AnyChannel, Service } from '../service.ts';
import { Queue } from './queue.ts';

/** One caller's hold on a lock, or on one permit of a semaphore. */
export interface Hold extends Term {
  /** Reads the clock, so it is right even on the first read after a pause. */
  readonly held: boolean;
}

interface Ticket {
  readonly key: string;
  readonly token: number;
  readonly lease: Lease;
}

/**
 * What a lock and a semaphore share. The queue is a set of owned entries in the order of their versions, so a member
 * that goes loses its places, and the version of a place is its token.
 */
export abstract class Permits extends Service {
  readonly #label: string;
  readonly #permits: number;
  readonly #running = new Set<Promise<unknown>>();

  protected constructor(channel: AnyChannel, kind: 'lock' | 'semaphore', name: string, permits: number) {
    super(channel, kind, name);
    channel.requireQuorum();
    this.#label = `${kind} ${this.name}`;
    this.#permits = permits;
  }

  /**
   * Waits for its turn, runs `callback`, and lets go. With `timeoutMs: 0` it tries once. It rejects with LOCK_LOST if
   * the hold ended before the callback did.
   */
  async run<R>(callback: (hold: Hold) => R | Promise<R>, options: WaitOptions = {}): Promise<R> {
    this.checkOpen();
    if (typeof callback !== 'function') throw new CoterieError('INVALID_ARGUMENT', 'run() takes a function');
    const wait = waitOf(options);
    this.attach();
    const running = this.#acquire(wait).then((ticket) => this.#hold(ticket, callback));
    this.#running.add(running);
    try {
      return await this.channel.within({}, `the ${this.#label}`, running);
    } finally {
      this.#running.delete(running);
      if (this.#running.size === 0) this.detach();
    }
  }

  protected override async stop(): Promise<void> {
    await Promise.allSettled(this.#running);
  }

  async #acquire({ signal, timeoutMs }: WaitOptions): Promise<Ticket> {
    const { channel } = this;
    const once = timeoutMs === 0;
    // Even one try needs an answer from the cluster.
    const limit = { signal, timeoutMs: once ? 2 * channel.failureTimeoutMs : timeoutMs };
    const queueUp = async (wait: { signal: AbortSignal }) => {
      for (;;) {
        const ticket = await this.#queueUp(wait.signal, once);
        if (ticket) return ticket;
      }
    };
    // Thousands may wait when it closes, so they give up in turns.
    const closed = new AbortController();
    const giveUp = () => closed.abort(this.closing.reason);
    const unlisten = onAbort(this.closing, () => Pacer.of(channel).add(giveUp));
    return withDeadline(channel, limit, `the ${this.#label}`, queueUp, closed.signal).finally(unlisten);
  }

  /** Undefined if the place in the queue was lost, and another must be taken. */
  async #queueUp(signal: AbortSignal, once: boolean): Promise<Ticket | undefined> {
    const { channel, prefix } = this;
    const { registry } = channel;
    await channel.ready({ signal });
    await Pacer.of(channel).turn();
    signal.throwIfAborted();
    this.closing.throwIfAborted();
    const { founding } = channel.status();
    const key = prefix + uniqueId(channel);
    const queue = Queue.join(channel, prefix);
    const keep = channel.yieldIfBlocked(key);
    let ticket: Ticket | undefined;
    try {
      const token = await registry.put(key, this.#permits, { owned: true, signal, timeoutMs: Infinity });
      if (once && queue.isBehind(key)) throw new CoterieError('TIMEOUT', `The ${this.#label} is taken`);
      // Waiting needs no lease, so a place outlasts one. It does not outlast a founding, whose tokens must be higher.
      await queue.turn(key, signal);
      signal.throwIfAborted();
      this.closing.throwIfAborted();
      const { lease } = channel;
      const kept = registry.peek(key)?.version === token && channel.status().founding === founding;
      if (lease && kept) ticket = { key, token, lease };
    } catch (error) {
      if (signal.aborted || !hasCode(error, 'OUTCOME_UNKNOWN')) throw error;
    } finally {
      queue.leave();
      // A waiter that was blocked has lost its place, whatever this member's copy shows.
      if (!keep()) ticket = undefined;
      if (!ticket) void release(channel, key);
    }
    return ticket;
  }

  async #hold<R>({ key, token, lease }: Ticket, callback: (hold: Hold) => R | Promise<R>): Promise<R> {
    const scope = new Scope(lease.signal, this.closing);
    const lost = (cause: unknown) =>
      new CoterieError('LOCK_LOST', `The hold on the ${this.#label} was lost`, { cause });
    const hold = {
      token,
      signal: scope.signal,
      get held() {
        return lease.valid && !scope.signal.aborted;
      },
    };
    try {
      if (!hold.held) throw lost(scope.signal.reason);
      const result = await (async () => callback(hold))().catch((error) => {
        throw lease.valid ? error : lost(error);
      });
      if (!lease.valid) throw lost(lease.signal.reason);
      return result;
    } finally {
      scope.end();
      // The caller may go on to tell another member, whose one try must then find the lock free.
      await releaseOwned(this.channel, key, lease);
    }
  }
}
