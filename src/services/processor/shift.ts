import type { Lease } from '../../channel/lease.ts';
import { Scope } from '../../common/scope.ts';
import { sleep } from '../../common/wait.ts';
import { putOwned, releaseOwned, uniqueId } from '../owned.ts';
import { describeThrown } from '../remote-error.ts';
import type { AnyChannel } from '../service.ts';
import type { Stated } from './settings.ts';
import { type Participant, readState, type State, shareOf } from './state.ts';
import type { MessageStore } from './store.ts';
import { type MessageHandler, Task } from './task.ts';

export interface Duties<T> {
  readonly channel: AnyChannel;
  readonly name: string;
  readonly prefix: string;
  readonly stated: Stated;
  readonly store: MessageStore<T> | undefined;
  readonly handler: MessageHandler<T> | undefined;
}

/** How many failure time-outs a member whose store has failed stands aside. */
const FAULT_TIMEOUTS = 5;

/** One member's part in a processor, for as long as one lease lasts: its share of the tasks, and discarding. */
export class Shift<T> {
  /** Resolves when the lease has ended or the processor has closed, and every task has stopped. */
  readonly ended: Promise<void>;
  readonly #duties: Duties<T>;
  readonly #lease: Lease;
  readonly #scope: Scope;
  readonly #key: string;
  readonly #tasks = new Set<Task<T>>();
  #state: State;
  #faulty = false;
  #statedKept = false;
  #discarding = false;

  constructor(duties: Duties<T>, lease: Lease, closing: AbortSignal) {
    this.#duties = duties;
    this.#lease = lease;
    this.#scope = new Scope(lease.signal, closing);
    this.#key = `${duties.prefix}members/${uniqueId(duties.channel)}`;
    this.#state = readState(duties.prefix, []);
    this.ended = this.#run();
  }

  async #run(): Promise<void> {
    const { channel, prefix } = this.#duties;
    const { signal } = this.#scope;
    let known = new Map<string, number>();
    const unwatch = channel.registry.watch(prefix, ({ key, entry, previous }) => {
      // A batch is applied whole before its first change is told, so the rest are known by then.
      if (known.size > 0 && known.get(key) === entry?.version && entry?.version !== previous?.version) return;
      const entries = channel.registry.peekAll(prefix);
      known = new Map(entries.map(({ key, version }) => [key, version]));
      this.#state = readState(prefix, entries);
      this.#adjust();
    });
    signal.addEventListener('abort', () => this.#adjust());
    const onDrain = () => {
      // One that stands aside announces itself when it is back.
      if (!this.#faulty) this.#announce();
      this.#adjust();
    };
    channel.on('drain', onDrain);
    this.#announce();
    await sleep(channel.clock, Infinity, signal);
    channel.off('drain', onDrain);
    const released = releaseOwned(channel, this.#key, this.#lease);
    await Promise.allSettled([...this.#tasks].map(({ ended }) => ended));
    unwatch();
    await released;
  }

  #announce(fault?: string): void {
    const { channel, stated, handler, store } = this.#duties;
    const { name, roles } = channel.self;
    const participant: Participant = { name, roles, stated, hasHandler: !!handler, hasStore: !!store, fault };
    putOwned(channel, this.#key, { ...participant, draining: channel.draining }, this.#scope.signal).catch((error) =>
      this.#standAside(error),
    );
  }

  #adjust(): void {
    const { channel, name, store, handler } = this.#duties;
    const able = !this.#scope.signal.aborted && !this.#faulty;
    const share = able && !channel.draining ? shareOf(this.#state, this.#key) : 0;
    const exclusive = this.#state.settings.tasks === 1;
    let kept = 0;
    for (const task of this.#tasks) {
      if (!task.stopping && task.exclusive === exclusive && kept < share) kept++;
      else task.stop();
    }
    if (!able || !store) return;
    this.#keepStated();
    for (; handler && kept < share; kept++) {
      const task = new Task(
        { ...this.#duties, store, handler, lease: this.#lease, state: () => this.#state },
        exclusive,
      );
      this.#tasks.add(task);
      const untrack = channel.track(`processor ${name}`);
      task.ended.then(untrack, untrack);
      task.ended.catch((error) => this.#standAside(error)).finally(() => this.#tasks.delete(task));
    }
    this.#discardNext(store).catch((error) => this.#standAside(error));
  }

  #keepStated(): void {
    const { channel, prefix, stated } = this.#duties;
    if (this.#statedKept || this.#state.participants.find(({ value }) => value.hasHandler)?.key !== this.#key) return;
    this.#statedKept = true;
    // No task depends on it, and the next shift writes it again.
    channel.registry.put(`${prefix}stated`, stated).catch(() => {});
  }

  /** A store finds a message only when no consumer holds it, so this waits until every task has ended. */
  async #discardNext(store: MessageStore<T>): Promise<void> {
    const { channel, name } = this.#duties;
    const { signal } = this.#scope;
    const { failures, participants, claims } = this.#state;
    const marked = failures.find(({ value }) => value.state === 'discarding');
    const keeper = participants.find(({ value }) => value.hasStore && !value.fault);
    if (!marked || this.#discarding || claims.length > 0 || keeper?.key !== this.#key) return;
    this.#discarding = true;
    try {
      const { id } = marked.value;
      const found = await store.discard(id, { signal, timeoutMs: Infinity });
      const outcome = found ? 'was discarded' : 'was to be discarded, but is not in the store';
      channel.logger.warn({ processor: name, id }, `A failed message of ${name} ${outcome}`);
      await channel.registry.transact({ if: [marked], delete: [marked.key] }, { timeoutMs: Infinity });
    } finally {
      this.#discarding = false;
    }
    this.#adjust();
  }

  /** Leaves the tasks to the others for a while, and shows why. */
  async #standAside(err: unknown): Promise<void> {
    const { channel, name } = this.#duties;
    const { signal } = this.#scope;
    if (signal.aborted || this.#faulty) return;
    const fault = describeThrown(err).message || 'The store failed';
    channel.logger.error({ err, processor: name }, `${channel.self.name} runs no tasks of ${name} for now. ${fault}`);
    this.#faulty = true;
    this.#announce(fault);
    this.#adjust();
    await sleep(channel.clock, FAULT_TIMEOUTS * channel.failureTimeoutMs, signal);
    this.#faulty = false;
    if (!signal.aborted) this.#announce();
  }
}
