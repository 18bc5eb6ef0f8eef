import type { Lease } from '../../channel/lease.ts';
import { Scope } from '../../common/scope.ts';
import { sleep } from '../../common/wait.ts';
import { putOwned, releaseOwned, uniqueId } from '../owned.ts';
import { explain } from '../remote-error.ts';
import type { AnyChannel } from '../service.ts';
import type { MessageHandler } from './attempt.ts';
import { serveRedrive } from './redrive.ts';
import { reportHealth } from './reporter.ts';
import type { Stated } from './settings.ts';
import { type Participant, readState, type State, shareOf } from './state.ts';
import type { MessageStore } from './store.ts';
import { Task } from './task.ts';

/** A processor as one member's code gave it. */
export interface ProcessorDefinition<T> {
  readonly channel: AnyChannel;
  readonly name: string;
  readonly prefix: string;
  readonly stated: Stated;
  readonly store: MessageStore<T> | undefined;
  readonly handler: MessageHandler<T> | undefined;
}

/** How many failure time-outs a member whose store has failed runs no tasks. */
const FAULT_TIMEOUTS = 5;

/** One member's part in a processor, for as long as one lease lasts: its share of the tasks, and the store's chores. */
export class Participation<T> {
  /** Resolves when the lease has ended or the processor has closed, and every task has stopped. */
  readonly ended: Promise<void>;
  readonly #definition: ProcessorDefinition<T>;
  readonly #lease: Lease;
  readonly #scope: Scope;
  readonly #key: string;
  readonly #tasks = new Set<Task<T>>();
  #state: State;
  #faulty = false;
  #statedKept = false;
  #discarding = false;
  #redriving = false;

  constructor(definition: ProcessorDefinition<T>, lease: Lease, closing: AbortSignal) {
    this.#definition = definition;
    this.#lease = lease;
    this.#scope = new Scope(lease.signal, closing);
    this.#key = `${definition.prefix}members/${uniqueId(definition.channel)}`;
    this.#state = readState(definition.prefix, []);
    this.ended = this.#run();
  }

  async #run(): Promise<void> {
    const { channel, prefix, store } = this.#definition;
    const { signal } = this.#scope;
    // A member's entries go in one batch with its block, and the shares must not be worked out from only one of them.
    const onChange = () => {
      this.#state = readState(prefix, channel.registry.peekAll(prefix));
      this.#adjust();
    };
    const unwatch = channel.registry.watchBatches(prefix, onChange);
    signal.addEventListener('abort', () => this.#adjust());
    const onDrain = () => {
      // A suspended member announces itself when it is back.
      if (!this.#faulty) this.#announce();
      this.#adjust();
    };
    channel.on('drain', onDrain).on('blocked', onChange);
    this.#announce();
    const hanging = () => [...this.#tasks].flatMap(({ attempt }) => attempt?.hanging ?? []);
    const reporting = store && reportHealth(this.#contextWith(store), hanging, signal);
    await sleep(channel.clock, Infinity, signal);
    channel.off('drain', onDrain).off('blocked', onChange);
    const released = releaseOwned(channel, this.#key, this.#lease);
    await Promise.allSettled([...this.#tasks].map(({ ended }) => ended));
    unwatch();
    await Promise.all([released, reporting]);
  }

  #contextWith(store: MessageStore<T>) {
    return { ...this.#definition, store, lease: this.#lease, state: () => this.#state };
  }

  #announce(fault?: string): void {
    const { channel, stated, handler, store } = this.#definition;
    const { name, roles } = channel.self;
    const participant: Participant = { name, roles, stated, hasHandler: !!handler, hasStore: !!store, fault };
    putOwned(channel, this.#key, { ...participant, draining: channel.draining }, this.#scope.signal).catch((error) =>
      this.#suspend(error),
    );
  }

  #adjust(): void {
    const { channel, name, store, handler } = this.#definition;
    const able = !this.#scope.signal.aborted && !this.#faulty;
    const share = able && !channel.draining ? shareOf(this.#state, channel.blocked, this.#key) : 0;
    const exclusive = this.#state.settings.tasks === 1;
    let kept = 0;
    for (const task of this.#tasks) {
      if (!task.stopping && task.exclusive === exclusive && kept < share) kept++;
      else task.stop();
      task.attempt?.applyTimeLimit();
    }
    if (!able || !store) return;
    this.#keepStated();
    for (; handler && kept < share; kept++) {
      const task = new Task({ ...this.#contextWith(store), handler }, exclusive);
      this.#tasks.add(task);
      const untrack = channel.track(`processor ${name}`);
      task.ended.then(untrack, untrack);
      task.ended.catch((error) => this.#suspend(error)).finally(() => this.#tasks.delete(task));
    }
    const oldestWithStore = this.#state.participants.find(({ value }) => value.hasStore && !value.fault);
    if (oldestWithStore?.key !== this.#key) return;
    this.#discardNext(store).catch((error) => this.#suspend(error));
    this.#redriveNext(store).catch((error) => this.#suspend(error));
  }

  #keepStated(): void {
    const { channel, prefix, stated } = this.#definition;
    if (this.#statedKept || this.#state.participants.find(({ value }) => value.hasHandler)?.key !== this.#key) return;
    this.#statedKept = true;
    // No task depends on it, and it is written again under the next lease.
    channel.registry.put(`${prefix}stated`, stated).catch(() => {});
  }

  /** A store finds a message only when no consumer holds it, so this waits until every task has ended. */
  async #discardNext(store: MessageStore<T>): Promise<void> {
    const { channel, name } = this.#definition;
    const { signal } = this.#scope;
    const { failures, claims } = this.#state;
    const marked = failures.find(({ value }) => value.state === 'discarding');
    if (!marked || this.#discarding || claims.length > 0) return;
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

  async #redriveNext(store: MessageStore<T>): Promise<void> {
    const [request] = this.#state.redrives;
    if (!request || this.#redriving) return;
    this.#redriving = true;
    try {
      await serveRedrive(this.#contextWith(store), request, this.#scope.signal);
    } finally {
      this.#redriving = false;
    }
    this.#adjust();
  }

  /** Leaves the tasks to the others for a while, and shows why. */
  async #suspend(err: unknown): Promise<void> {
    const { channel, name } = this.#definition;
    const { signal } = this.#scope;
    if (signal.aborted || this.#faulty) return;
    const fault = explain(err);
    channel.logger.error({ err, processor: name }, `${channel.self.name} runs no tasks of ${name} for now. ${fault}`);
    this.#faulty = true;
    this.#announce(fault);
    this.#adjust();
    await sleep(channel.clock, FAULT_TIMEOUTS * channel.failureTimeoutMs, signal);
    this.#faulty = false;
    if (!signal.aborted) this.#announce();
  }
}
