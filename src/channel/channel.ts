import { zeroCounters } from '../../protocols/counters.ts';
import type { Installed } from '../../protocols/events.ts';
import type { Clock } from '../../protocols/host.ts';
import { NO_QUORUM_SETTING } from '../../protocols/primary/rules.ts';
import { Emitter } from '../common/emitter.ts';
import { CoterieError } from '../common/errors.ts';
import type { Logger } from '../common/logger.ts';
import { A_NAME, readName } from '../common/names.ts';
import { Conditions, type WaitOptions, within } from '../common/wait.ts';
import { Admin } from './admin.ts';
import { Blocking } from './blocking.ts';
import type { Delivery } from './boundary.ts';
import { type Config, configure } from './config.ts';
import { Drain, type DrainOptions, type DrainState } from './drain.ts';
import type { ChannelEvents } from './events.ts';
import { strayVariables } from './fields.ts';
import { type Health, healthOf } from './health.ts';
import { type Lease, LeaseKeeper } from './lease.ts';
import { Life } from './life.ts';
import { Operations } from './operations.ts';
import { Operator } from './operator.ts';
import type { ChannelOptions } from './options.ts';
import type { Platform } from './platform.ts';
import { Post } from './post.ts';
import { Registry } from './registry.ts';
import { RegistryCopy } from './registry-copy.ts';
import { RESTORE_KEY, RESTORING } from './restoring.ts';
import { Sender, type SendOptions } from './sender.ts';
import { type State, type Status, storageOf, votersOf, whyNotPrimary } from './status.ts';
import type { Topic } from './topics.ts';
import type { Member, View } from './view.ts';
import { Views } from './views.ts';

/** A registry operation waits this many failure time-outs by default, and for an arbiter's lease to lapse. */
const OPERATION_TIMEOUTS = 5;

/** One member of a cluster, on any platform. The package exports its subclass that runs on Node. */
export class Channel<T = unknown> extends Emitter<ChannelEvents<T>> implements AsyncDisposable {
  /** The key-value store that all members share, and in which services keep their state. */
  readonly registry: Registry;
  /** What operators do to the cluster as a whole. */
  readonly admin: Admin;
  /** What this member tells the `coterie` command. */
  readonly operator = new Operator();
  /** Where the channel and its services log. */
  readonly logger: Logger;
  /** Services take time and randomness from the channel, and so run in the simulator unchanged. */
  readonly clock: Clock;
  /** A random number from 0 up to 1. In the simulator it follows the seed. */
  readonly random: () => number;
  /** How long a member may be silent. All other timing derives from it. */
  readonly failureTimeoutMs: number;
  /** The options of these names. `status().voters` has the list as the cluster now has it. */
  readonly voters: readonly string[] | undefined;
  /** The folder in which this member keeps its data, if it was given one. */
  readonly dataDir: string | undefined;
  /** Whether the registry outlives a restart of all members. */
  readonly durable: boolean;

  readonly #platform: Platform;
  readonly #config: Config;
  readonly #copy = new RegistryCopy();
  readonly #conditions: Conditions;
  readonly #leases: LeaseKeeper;
  readonly #sender: Sender;
  readonly #post: Post;
  readonly #views: Views;
  readonly #operations: Operations;
  readonly #drain: Drain;
  readonly #blocking: Blocking;
  readonly #life: Life;

  protected constructor(options: ChannelOptions, platform: Platform) {
    const config = configure(options, platform.environment, platform.isContainerMain);
    super(config.logger);
    platform.prepare?.(config);
    const { clock } = platform;
    this.#platform = platform;
    this.#config = config;
    this.logger = config.logger;
    this.clock = clock;
    this.random = platform.random;
    this.failureTimeoutMs = config.failureTimeoutMs;
    this.voters = config.quorum.kind === 'voters' ? Object.freeze(config.quorum.names) : undefined;
    this.dataDir = config.dataDir;
    this.durable = config.quorum.kind === 'voters' || config.quorum.kind === 'host' || !!config.database;
    this.#views = new Views(this.logger);
    this.#conditions = new Conditions(clock);
    this.#leases = new LeaseKeeper(clock, (lease, lapsed) => this.#onLease(lease, lapsed));
    this.#sender = new Sender(clock, (event) => this.#life.connection?.post(event), this.#views);
    this.#post = new Post({
      logger: this.logger,
      views: this.#views,
      sender: this.#sender,
      check: () => this.#checkConnected(),
      awaited: (sent) => this.awaited(sent),
      deliver: (message) => this.emit('message', message),
    });
    const takeoverMs = config.quorum.kind === 'arbiter' ? config.arbiterLeaseMs : 0;
    this.#operations = new Operations({
      clock,
      defaultTimeoutMs: OPERATION_TIMEOUTS * config.failureTimeoutMs + takeoverMs,
      check: () => this.requireQuorum(),
      whyNot: () => this.status().why ?? '',
      awaited: (promise) => this.awaited(promise),
    });
    this.#life = new Life({
      channel: this,
      platform,
      config,
      views: this.#views,
      conditions: this.#conditions,
      leases: this.#leases,
      sender: this.#sender,
      operations: this.#operations,
      onDelivery: (delivery) => this.#onDelivery(delivery),
    });
    for (const message of strayVariables(platform.environment)) this.#warn(message);
    this.registry = new Registry(
      (operation, wait) => this.#operations.run(operation, wait),
      this.#copy,
      () => this.awaited(new Promise((resolve) => platform.defer(resolve))),
      this.logger,
    );
    this.registry.watch(RESTORE_KEY, ({ key, entry }) => {
      if (key !== RESTORE_KEY) return;
      if (entry) this.#warn(RESTORING);
      this.#operations.setRestoring(entry !== undefined);
    });
    this.admin = new Admin(this, (petition) => this.#life.connection?.post({ type: 'petition', petition }));
    this.#drain = new Drain(this);
    this.#blocking = new Blocking(this, (command) => this.#life.connection?.post(command));
  }

  /** Its address is empty until `connect()` has bound one. */
  get self(): Member {
    return this.#life.self;
  }

  /** Who is in the cluster now. It has no members until `connect()` resolves. */
  get view(): View {
    return this.#views.current;
  }

  /** Where the channel is in its life, from `new` to `closed`. */
  get state(): State {
    return this.#life.state;
  }

  /** The lease that this member holds at this instant, if any. */
  get lease(): Lease | undefined {
    return this.#leases.lease;
  }

  /** The member of the current view that has this id. */
  member(id: string | undefined): Member | undefined {
    return this.#views.members.get(id ?? '');
  }

  /** Resolves once this member has joined the cluster, or is alone because nobody answers. */
  async connect(cluster: string, options: WaitOptions = {}): Promise<void> {
    const name = readName(cluster);
    if (name === undefined) {
      throw new CoterieError('INVALID_ARGUMENT', `connect() takes the cluster's name: ${A_NAME}`);
    }
    await this.#life.connect(name, options);
  }

  /** Resolves once this member is in a primary view, and holds a lease there. */
  async ready(options: WaitOptions = {}): Promise<void> {
    this.requireQuorum();
    // The call may come later. Without this, a program that forgot it would end or hang with no word.
    const remind = () =>
      this.#life.state === 'new' && this.#warn('Something waits for a primary view, but connect() has not been called');
    const cancel = this.#life.state === 'new' ? this.clock.after(this.failureTimeoutMs, remind) : undefined;
    try {
      await this.until(() => this.lease !== undefined, options, 'waiting for a primary view');
    } catch (error) {
      if (!(error instanceof CoterieError) || error.code !== 'TIMEOUT') throw error;
      const { why, help } = this.status();
      throw new CoterieError('TIMEOUT', `${error.message}. ${why} ${help}`);
    } finally {
      cancel?.();
    }
  }

  /** Resolves once the message is on its way. It waits while the window is full. */
  send(payload: T, options?: SendOptions): Promise<void> {
    return this.#post.send(payload, options);
  }

  /** How this member stands now: whether it may act, and if not, why. */
  status(): Status {
    const primary = this.lease !== undefined;
    const { installed, founding } = this.#views;
    const verdict = installed?.verdict;
    const counters = this.#life.connection?.counters ?? zeroCounters();
    return {
      state: this.#life.state,
      cluster: this.#life.cluster,
      self: this.#life.self,
      view: this.view,
      primary,
      ...(primary ? {} : whyNotPrimary(this.#life.state, verdict, this.#config.quorum.kind !== 'unset')),
      founding,
      voters: votersOf(verdict),
      lastVoters: this.#views.acquaintances.voters ?? this.voters,
      storage: storageOf(this.#config, this.#life.stateFolder),
      departed: this.#views.acquaintances.departed,
      lastViewChangeMs: installed?.tookMs ?? 0,
      counters: { ...counters, dropped: { ...counters.dropped } },
    };
  }

  /** For a liveness and a readiness probe. */
  health(): Health {
    const needsLease = this.#config.quorum.kind !== 'unset';
    return healthOf(this.status(), { draining: this.draining, needsLease, failure: this.#life.failure });
  }

  /** True from `drain()` until `undrain()`. */
  get draining(): boolean {
    return this.#drain.on;
  }

  /** Hands over all that this member runs, and resolves once that has stopped. It takes nothing new, and stays. */
  drain(options?: DrainOptions): Promise<void> {
    return this.#drain.set(true, options);
  }

  /** Takes work again. */
  undrain(options?: DrainOptions): Promise<void> {
    return this.#drain.set(false, options);
  }

  /** How far a member of the view has drained. Undefined for one that takes work. */
  drainStateOf(member: Member): DrainState | undefined {
    return this.#drain.stateOf(member);
  }

  /** For services: `drain()` waits until the returned function is called. `what` names the work in its time-out. */
  track(what: string): () => void {
    return this.#drain.track(what);
  }

  /** The ids of the members whose application is blocked, and is passed over. It is a new set after each change. */
  get blocked(): ReadonlySet<string> {
    return this.#blocking.members;
  }

  /**
   * For services: an owned entry that is deleted if this application blocks, so that nobody waits behind it. Call the
   * returned function once, before acting on the entry: if it says true, the entry was not deleted, and will not be.
   */
  yieldIfBlocked(key: string): () => boolean {
    return this.#blocking.offer(key);
  }

  /** Stops this channel's services, finishes what it has sent, and leaves. Each step is bounded in time. */
  close(): Promise<void> {
    return this.#life.close();
  }

  /** Calls `close()`, for `await using`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** For services: orders foundings, as their tokens do. It is that of the last primary view here, or else 0. */
  get foundingStamp(): number {
    return this.#views.stamp;
  }

  /** For services: messages of their own. */
  topic<M>(name: string): Topic<M> {
    return this.#post.topics.open(name);
  }

  /** For services: `close()` closes the service before it leaves. Returns a function that undoes this. */
  attach(service: { close(): Promise<void> }): () => void {
    return this.#life.attach(service);
  }

  /** For services: throws if nothing exclusive can ever run on this channel. */
  requireQuorum(): void {
    this.#life.checkOpen();
    if (this.#config.quorum.kind !== 'unset') return;
    throw new CoterieError('NO_QUORUM_SETTING', `${NO_QUORUM_SETTING.why} ${NO_QUORUM_SETTING.help}`);
  }

  /** For services: settles as `work` does, unless the time is up or the signal fires first. */
  within<R>(options: WaitOptions, what: string, work: Promise<R>): Promise<R> {
    return this.awaited(within(this.clock, options, what, work));
  }

  /** For services: returns `promise`, and has a simulation's time pass until it settles. `within` does this too. */
  awaited<R>(promise: Promise<R>): Promise<R> {
    this.#platform.awaited?.(promise);
    return promise;
  }

  /** For services: resolves once `holds` does. It is asked after each view, lease and change to the registry. */
  until(holds: () => boolean, options: WaitOptions, what: string): Promise<void> {
    return this.awaited(this.#conditions.until(holds, options, what));
  }

  #checkConnected(): void {
    this.#life.checkOpen();
    if (!this.#views.installed) throw new CoterieError('NOT_CONNECTED', 'Await connect() before sending');
  }

  #onDelivery(delivery: Delivery): Iterator<void> | void {
    switch (delivery.type) {
      case 'messages':
        return this.#post.receive(delivery);
      case 'taken':
        return this.#sender.onTaken(delivery.weight);
      case 'resume':
        return this.#sender.resume(delivery.queue);
      case 'lease':
        return this.#leases.begin(delivery.cell);
      case 'refused':
        return this.#life.fail(new CoterieError('JOIN_REFUSED', `The cluster refused this member: ${delivery.reason}`));
      case 'view':
        return this.#onView(delivery);
      case 'staged':
        return this.#copy.stage(delivery.rows);
      case 'listed':
        return this.#operations.addListed(delivery.id, delivery.entries);
      case 'applied':
        return this.#onApplied(delivery);
    }
  }

  *#onApplied({ rows, outcomes }: Extract<Delivery, { type: 'applied' }>): Generator<void> {
    yield* this.registry.announce(this.#copy.commit(rows));
    for (const outcome of outcomes) this.#operations.settle(outcome);
    this.#conditions.check();
  }

  #onView(event: Installed): void {
    const founding = this.#views.install(event, this.#life.self);
    const { view } = this;
    this.#life.onView();
    this.operator.record(view, this.clock.wallMs());
    for (const member of view.left) this.#sender.onLeft(member);
    this.emit('view', view);
    if (founding !== undefined) this.emit('reset', founding);
    this.#conditions.check();
  }

  #onLease(lease: Lease | undefined, lapsed: boolean): void {
    if (lapsed) this.#warn('The lease ran out, so this member stops all that it ran alone');
    if (lease) this.emit('lease', lease);
    this.#conditions.check();
  }

  #warn(message: string): void {
    this.logger.warn({ member: this.#life.self.name }, message);
  }
}
