import { zeroCounters } from '../../protocols/counters.ts';
import type { Installed } from '../../protocols/events.ts';
import type { Clock } from '../../protocols/host.ts';
import { NO_QUORUM_SETTING } from '../../protocols/primary/rules.ts';
import { Emitter } from '../common/emitter.ts';
import { CoterieError } from '../common/errors.ts';
import type { Logger } from '../common/logger.ts';
import { A_NAME, readName } from '../common/names.ts';
import { Conditions, checkWait, type WaitOptions, within } from '../common/wait.ts';
import { Admin } from './admin.ts';
import { Blocking } from './blocking.ts';
import type { Delivery } from './boundary.ts';
import { type Config, configure } from './config.ts';
import { Connection } from './connection.ts';
import { Drain, type DrainOptions, type DrainState } from './drain.ts';
import type { ChannelEvents } from './events.ts';
import { strayVariables } from './fields.ts';
import { findHosts } from './guest.ts';
import { type Health, healthOf } from './health.ts';
import { type Lease, LeaseKeeper } from './lease.ts';
import { channelClosed, Operations } from './operations.ts';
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
import { freezeMember, type Member, type View } from './view.ts';
import { Views } from './views.ts';

const STOP_SERVICES_MS = 30_000;
/** The time that a term has to stop after its lease, as a share of the failure time-out. */
const MARGIN_TIMEOUTS = 0.25;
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
  readonly #services = new Set<{ close(): Promise<void> }>();
  readonly #conditions: Conditions;
  readonly #leases: LeaseKeeper;
  readonly #sender: Sender;
  readonly #post: Post;
  readonly #views: Views;
  readonly #operations: Operations;
  readonly #drain: Drain;
  readonly #blocking: Blocking;
  #state: State = 'new';
  #cluster: string | undefined;
  #stateFolder: string | undefined;
  #self: Member;
  #connection: Connection | undefined;
  /** It stays true in `close()` until the services have stopped, as they need the channel for that. */
  #serving = true;
  #closed: Promise<void> | undefined;
  #failure: CoterieError | undefined;

  protected constructor(options: ChannelOptions, platform: Platform) {
    const config = configure(options, platform.environment, platform.isContainerMain);
    super(config.logger);
    const { clock } = platform;
    const id = platform.newId();
    const name = config.name ?? `${platform.hostName}-${id.slice(0, 4)}`;
    this.#platform = platform;
    this.#config = config;
    this.#self = freezeMember({ id, name, address: '', roles: config.roles, meta: config.meta });
    this.logger = config.logger;
    this.clock = clock;
    this.random = platform.random;
    this.failureTimeoutMs = config.failureTimeoutMs;
    this.voters = config.quorum.kind === 'voters' ? Object.freeze(config.quorum.names) : undefined;
    this.dataDir = config.dataDir;
    this.durable = config.quorum.kind === 'voters' || config.quorum.kind === 'host' || !!config.database;
    for (const message of strayVariables(platform.environment)) this.#warn(message);
    this.#views = new Views(this.logger);
    this.#conditions = new Conditions(clock);
    this.#leases = new LeaseKeeper(clock, (lease, lapsed) => this.#onLease(lease, lapsed));
    this.#sender = new Sender(clock, (event) => this.#connection?.post(event), this.#views);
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
    this.admin = new Admin(this, (petition) => this.#connection?.post({ type: 'petition', petition }));
    this.#drain = new Drain(this);
    this.#blocking = new Blocking(this, (command) => this.#connection?.post(command));
  }

  /** Its address is empty until `connect()` has bound one. */
  get self(): Member {
    return this.#self;
  }

  /** Who is in the cluster now. It has no members until `connect()` resolves. */
  get view(): View {
    return this.#views.current;
  }

  /** Where the channel is in its life, from `new` to `closed`. */
  get state(): State {
    return this.#state;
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
    this.#checkOpen();
    if (this.#state !== 'new') throw new CoterieError('INVALID_ARGUMENT', 'connect() has been called already');
    checkWait(options, 'connecting');
    if (this.#config.quorum.kind === 'host') this.#stateFolder = this.#platform.stateFolder?.(name);
    this.#state = 'connecting';
    this.#cluster = name;
    try {
      await this.within(options, 'connecting', this.#start(name));
    } catch (error) {
      if (this.#connection) await this.close();
      throw error;
    }
  }

  /** Resolves once this member is in a primary view, and holds a lease there. */
  async ready(options: WaitOptions = {}): Promise<void> {
    this.requireQuorum();
    // The call may come later. Without this, a program that forgot it would end or hang with no word.
    const remind = () =>
      this.#state === 'new' && this.#warn('Something waits for a primary view, but connect() has not been called');
    const cancel = this.#state === 'new' ? this.clock.after(this.failureTimeoutMs, remind) : undefined;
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
    const counters = this.#connection?.counters ?? zeroCounters();
    return {
      state: this.#state,
      cluster: this.#cluster,
      self: this.#self,
      view: this.view,
      primary,
      ...(primary ? {} : whyNotPrimary(this.#state, verdict, this.#config.quorum.kind !== 'unset')),
      founding,
      voters: votersOf(verdict),
      lastVoters: this.#views.acquaintances.voters ?? this.voters,
      storage: storageOf(this.#config, this.#stateFolder),
      departed: this.#views.acquaintances.departed,
      lastViewChangeMs: installed?.tookMs ?? 0,
      counters: { ...counters, dropped: { ...counters.dropped } },
    };
  }

  /** For a liveness and a readiness probe. */
  health(): Health {
    const needsLease = this.#config.quorum.kind !== 'unset';
    return healthOf(this.status(), { draining: this.draining, needsLease, failure: this.#failure });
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
    if (!this.#closed) {
      this.#state = 'closing';
      // Set first, since what the services' signals wake may call close() again.
      let follow!: (done: Promise<void>) => void;
      this.#closed = new Promise((resolve) => {
        follow = resolve;
      });
      follow(this.awaited(this.#shutDown()));
    }
    return this.#closed;
  }

  /** Calls `close()`, for `await using`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** For services: messages of their own. */
  topic<M>(name: string): Topic<M> {
    return this.#post.topics.open(name);
  }

  /** For services: `close()` closes the service before it leaves. Returns a function that undoes this. */
  attach(service: { close(): Promise<void> }): () => void {
    if (this.#state === 'closing') throw new CoterieError('CLOSED', 'The channel is closing');
    this.#checkOpen();
    this.#services.add(service);
    return () => void this.#services.delete(service);
  }

  /** For services: throws if nothing exclusive can ever run on this channel. */
  requireQuorum(): void {
    this.#checkOpen();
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

  async #start(cluster: string): Promise<void> {
    const { id, name } = this.#self;
    const startedAt = this.clock.now();
    const connection = new Connection(this.#platform, { config: this.#config, cluster, id, name }, this, {
      onPressure: (queue, full) => this.#sender.setFull(queue, full),
      onRevoked: (why) => this.#leases.revoke(why),
      onFailure: (error) => this.#fail(error),
      onDelivery: (delivery) => this.#onDelivery(delivery),
    });
    this.#connection = connection;
    const address = await connection.opened.catch((error) => {
      // Nothing has started, so the caller may try again.
      this.#connection = undefined;
      if (this.#state === 'connecting') this.#state = 'new';
      throw error;
    });
    if (this.#state === 'connecting') {
      this.#self = freezeMember({ ...this.#self, address });
      this.logger.info({ member: name, cluster, address }, `${name} starts in ${cluster} at ${address}`);
      connection.start(this.#self);
      this.#operations.start(connection.post);
    }
    await this.#conditions.until(() => this.#views.installed !== undefined, {}, 'connecting');
    if (this.#config.guest) await findHosts(this, this.#config, startedAt);
  }

  #checkOpen(): void {
    if (!this.#serving) throw this.#failure ?? new CoterieError('CLOSED', 'The channel is closed');
  }

  #checkConnected(): void {
    this.#checkOpen();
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
        return this.#fail(new CoterieError('JOIN_REFUSED', `The cluster refused this member: ${delivery.reason}`));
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
    const founding = this.#views.install(event, this.#self);
    const { view } = this;
    if (this.#state === 'connecting') this.#state = 'connected';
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

  /** Falls silent, as a crashed member would, since nothing that it would say can be trusted. */
  #fail(error: CoterieError): void {
    if (this.#failure) return;
    this.#failure = error;
    if (this.#views.installed) this.logger.error({ err: error }, 'The channel has failed, and closes');
    this.#halt();
    void this.close();
  }

  async #shutDown(): Promise<void> {
    const report = (error: Error) => {
      if (!this.#failure) this.#warn(`close(): ${error.message}`);
    };
    const stopped = Promise.allSettled([...this.#services].map(async (service) => service.close()));
    const stopping = (timeoutMs: number) => within(this.clock, { timeoutMs }, 'waiting for services to stop', stopped);
    await stopping(STOP_SERVICES_MS).catch(report);
    const connection = this.#connection;
    this.#serving = false;
    if (this.#views.installed) await connection?.drain((callback) => this.#sender.whenIdle(callback)).catch(report);
    this.#leases.close();
    this.#operations.withdrawAll();
    // The others start as soon as they hear of the leave. What still runs here has only now lost its lease.
    await stopping(MARGIN_TIMEOUTS * this.failureTimeoutMs).catch(() => {});
    await connection?.leave();
    this.#halt();
    await connection?.release().catch(report);
    this.#state = 'closed';
    this.emit('close', this.#failure);
  }

  #halt(): void {
    const error = this.#failure ?? channelClosed();
    this.#serving = false;
    this.#connection?.halt(error);
    this.#leases.close();
    this.#sender.close(error);
    this.#operations.close();
    this.#conditions.close(error);
  }

  #warn(message: string): void {
    this.logger.warn({ member: this.#self.name }, message);
  }
}
