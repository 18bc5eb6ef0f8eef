import { HUNG_DISK_MS, zeroCounters } from '../../protocols/context.ts';
import { type Installed, Topic as Kind, type Up, type UpOf } from '../../protocols/events.ts';
import type { Clock } from '../../protocols/host.ts';
import type { Petition, Verdict } from '../../protocols/primary/messages.ts';
import { NO_QUORUM_SETTING } from '../../protocols/primary/rules.ts';
import { Emitter } from '../emitter.ts';
import { CoterieError } from '../errors.ts';
import type { Logger } from '../logger.ts';
import { nodePlatform } from '../node/platform.ts';
import type { SealedStream } from '../node/sealed-stream.ts';
import { Operator } from '../operator/operator.ts';
import { copyOf, decodePayload, encodePayload } from '../payload.ts';
import { Conditions, checkWait, type WaitOptions, within } from '../wait.ts';
import { Admin } from './admin.ts';
import { type Config, configure } from './config.ts';
import { Connection } from './connection.ts';
import { FIELDS, readName } from './fields.ts';
import { type Lease, LeaseKeeper } from './lease.ts';
import { Operations } from './operations.ts';
import type { ChannelOptions } from './options.ts';
import type { Endpoint, Platform } from './platform.ts';
import { Registry } from './registry.ts';
import { Sender, type SendOptions } from './sender.ts';
import { type State, type Status, votersOf, whyNotPrimary } from './status.ts';
import { type Message, type Topic, Topics } from './topics.ts';
import { freezeMember, type Member, View } from './view.ts';

export interface ChannelEvents<T> {
  view: [view: View];
  message: [message: Message<T>];
  /** This member may act from now on, until the lease's signal fires. */
  lease: [lease: Lease];
  /** A new founding began: the registry may have lost acknowledged writes. */
  reset: [founding: string];
  /** With an error if the channel closed by itself, as it does when its disk fails. */
  close: [error: CoterieError | undefined];
}

/** What `close()` waits for at most: services to stop; then, in failure time-outs, sends to finish and the leave to be heard. */
const STOP_SERVICES_MS = 30_000;
const DRAIN_TIMEOUTS = 5;
const LEAVE_TIMEOUTS = 0.25;
const OPERATION_TIMEOUTS = 5;

/** One member of a cluster: its views, its messages, its lease and the registry. */
export class Channel<T = unknown> extends Emitter<ChannelEvents<T>> implements AsyncDisposable {
  readonly registry: Registry;
  /** What operators do to the cluster as a whole. */
  readonly admin: Admin;
  /** What this member tells the `coterie` command. */
  readonly operator = new Operator();
  readonly logger: Logger;
  /** Services take time and randomness from the channel, and so run in the simulator unchanged. */
  readonly clock: Clock;
  readonly random: () => number;
  readonly failureTimeoutMs: number;
  /** The options of these names. `status().voters` has the list as the cluster now has it. */
  readonly voters: readonly string[] | undefined;
  readonly dataDir: string | undefined;
  /** Whether the registry outlives a restart of all members. */
  readonly durable: boolean;

  readonly #platform: Platform;
  readonly #config: Config;
  readonly #counters = zeroCounters();
  readonly #services = new Set<{ close(): Promise<void> }>();
  readonly #conditions: Conditions;
  readonly #leases: LeaseKeeper;
  readonly #sender: Sender;
  readonly #topics: Topics;
  readonly #operations: Operations;
  #state: State = 'new';
  #cluster: string | undefined;
  #self: Member;
  #view = View.none;
  #members = new Map<string, Member>();
  #installed: Installed | undefined;
  #founding: string | undefined;
  #endpoint: Promise<Endpoint> | undefined;
  #connection: Connection | undefined;
  #progress: 'serving' | 'draining' | 'drained' | 'left' = 'serving';
  #closed: Promise<void> | undefined;
  #failure: CoterieError | undefined;

  constructor(options?: ChannelOptions);
  /** @internal */
  constructor(options: ChannelOptions, platform: Platform);
  constructor(options: ChannelOptions = {}, platform: Platform = nodePlatform) {
    const config = configure(options, platform.environment);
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
    this.durable = this.voters !== undefined;
    this.#conditions = new Conditions(clock);
    this.#leases = new LeaseKeeper(clock, (lease, lapsed) => this.#onLease(lease, lapsed));
    this.#sender = new Sender(
      clock,
      (event) => this.#connection?.down(event),
      (member) => this.#members.has(member),
    );
    this.#topics = new Topics((kind, payload, sendOptions) => this.#send(kind, payload, sendOptions), this.logger);
    this.#operations = new Operations({
      clock,
      defaultTimeoutMs: OPERATION_TIMEOUTS * config.failureTimeoutMs,
      check: () => this.requireQuorum(),
      whyNot: () => this.status().why ?? '',
      awaited: (promise) => platform.awaited?.(promise),
    });
    this.registry = new Registry((operation, wait) => this.#operations.run(operation, wait), this.logger);
    this.admin = new Admin(this, (petition: Petition) => this.#connection?.down({ type: 'petition', petition }));
  }

  /** Its address is empty until `connect()` has bound one. */
  get self(): Member {
    return this.#self;
  }

  get view(): View {
    return this.#view;
  }

  get state(): State {
    return this.#state;
  }

  /** The lease that this member holds at this instant, if any. */
  get lease(): Lease | undefined {
    return this.#leases.lease;
  }

  /** @internal */
  get simulatedFiles(): Map<string, Uint8Array> | undefined {
    return this.dataDir === undefined ? undefined : this.#platform.filesIn?.(this.dataDir);
  }

  /** The member of the current view that has this id. */
  member(id: string | undefined): Member | undefined {
    return this.#members.get(id ?? '');
  }

  /** Resolves once this member has joined the cluster, or is alone because nobody answers. */
  async connect(cluster: string, options: WaitOptions = {}): Promise<void> {
    const name = readName(cluster);
    if (name === undefined)
      throw new CoterieError('INVALID_ARGUMENT', `connect() takes the cluster's name: ${FIELDS.name.takes}`);
    this.#checkOpen();
    if (this.#state !== 'new') throw new CoterieError('INVALID_ARGUMENT', 'connect() has been called already');
    checkWait(options, 'connecting');
    this.#state = 'connecting';
    this.#cluster = name;
    try {
      await this.within(options, 'connecting', this.#start(name));
    } catch (error) {
      if (this.#endpoint) await this.close();
      throw error;
    }
  }

  /** Resolves once this member is in a primary view, and holds a lease there. */
  async ready(options: WaitOptions = {}): Promise<void> {
    this.requireQuorum();
    try {
      await this.until(() => this.lease !== undefined, options, 'waiting for a primary view');
    } catch (error) {
      if (!(error instanceof CoterieError) || error.code !== 'TIMEOUT') throw error;
      const { why, help } = this.status();
      throw new CoterieError('TIMEOUT', `${error.message}. ${why} ${help}`);
    }
  }

  /** Resolves once the message is on its way. It waits while the window is full. */
  send(payload: T, options?: SendOptions): Promise<void> {
    // Bytes are their own encoding, and msgpack would triple what a small message costs.
    return this.#send(Buffer.isBuffer(payload) ? Kind.bytes : Kind.application, payload, options);
  }

  status(): Status {
    const primary = this.lease !== undefined;
    const verdict: Verdict | undefined = this.#installed?.verdict;
    return {
      state: this.#state,
      cluster: this.#cluster,
      self: this.#self,
      view: this.#view,
      primary,
      ...(primary ? {} : whyNotPrimary(this.#state, verdict, this.#config.quorum.kind !== 'unset')),
      founding: this.#founding,
      voters: votersOf(verdict),
      lastViewChangeMs: this.#installed?.tookMs ?? 0,
      counters: { ...this.#counters, dropped: { ...this.#counters.dropped } },
    };
  }

  /** Stops this channel's services, finishes what it has sent, and leaves. Each step is bounded in time. */
  close(): Promise<void> {
    if (!this.#closed) {
      this.#state = 'closing';
      this.#closed = this.#shutDown();
      this.#platform.awaited?.(this.#closed);
    }
    return this.#closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** For services: messages of their own. */
  topic<M>(name: string): Topic<M> {
    return this.#topics.open(name);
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
    const promise = within(this.clock, options, what, work);
    this.#platform.awaited?.(promise);
    return promise;
  }

  /** For services: returns `promise`, and has a simulation's time pass until it settles. `within` does this too. */
  awaited<R>(promise: Promise<R>): Promise<R> {
    this.#platform.awaited?.(promise);
    return promise;
  }

  /** For services: resolves once `holds` does. It is asked after each view, lease and change to the registry. */
  until(holds: () => boolean, options: WaitOptions, what: string): Promise<void> {
    const promise = this.#conditions.until(holds, options, what);
    this.#platform.awaited?.(promise);
    return promise;
  }

  async #start(cluster: string): Promise<void> {
    const { id, name } = this.#self;
    const config = this.#config;
    const receive = (packet: Uint8Array, address: string, multicast: boolean) =>
      this.#connection?.stack.receive(packet, address, multicast);
    const fail = (error: CoterieError) => this.#fail(error);
    const operate = (stream: SealedStream) =>
      import('../operator/serve.ts')
        .then(({ serve }) => serve(this, stream))
        .catch((err) => {
          this.logger.error({ err }, 'An operator could not be served');
          stream.reset();
        });
    this.#endpoint = this.#platform.open({ config, cluster, id, name, receive, fail, operate });
    const endpoint = await this.#endpoint.catch((error) => {
      // Nothing has started, so the caller may try again.
      this.#endpoint = undefined;
      if (this.#state === 'connecting') this.#state = 'new';
      throw error;
    });
    if (this.#state === 'connecting') {
      this.#self = freezeMember({ ...this.#self, address: endpoint.address });
      this.logger.info(
        { member: name, cluster, address: endpoint.address },
        `${name} starts in ${cluster} at ${endpoint.address}`,
      );
      this.#connection = new Connection(this.#self, config, endpoint, this.#counters, {
        onPressure: (queue, full) => this.#sender.setFull(queue, full),
        onEvent: (event) => this.#onEvent(event),
        onFailure: (error) => this.#fail(error),
      });
      this.#connection.down({ type: 'start' });
      this.#operations.start(this.#connection.down);
    }
    await this.#conditions.until(() => this.#installed !== undefined, {}, 'connecting');
  }

  #send(kind: number, payload: unknown, options: SendOptions | undefined): Promise<void> {
    try {
      this.#checkOpen();
      if (!this.#installed) throw new CoterieError('NOT_CONNECTED', 'Await connect() before sending');
      const sent = this.#sender.send(
        kind,
        kind === Kind.bytes ? copyOf(payload as Buffer) : encodePayload(payload),
        options,
      );
      this.#platform.awaited?.(sent);
      return sent;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  #checkOpen(): void {
    if (this.#progress !== 'serving') throw this.#failure ?? new CoterieError('CLOSED', 'The channel is closed');
  }

  #onEvent(event: Up): void {
    switch (event.type) {
      case 'message':
        return this.#onMessage(event);
      case 'pressure':
        return this.#sender.resume(event.queue);
      case 'view':
        this.#onView(event);
        break;
      case 'lease':
        return this.#leases.setDeadline(event.until);
      case 'current':
        return this.#leases.setRegistryCurrent(true);
      case 'applied':
        this.registry.applied(event.store, event.changes);
        for (const outcome of event.outcomes) this.#operations.settle(outcome);
        break;
      case 'refused':
        return this.#fail(new CoterieError('JOIN_REFUSED', `The cluster refused this member: ${event.reason}`));
      case 'drained':
      case 'left':
        if (this.#progress !== 'left') this.#progress = event.type;
    }
    this.#conditions.check();
  }

  #onMessage({ from: { id }, topic, body, multicast }: UpOf<'message'>): void {
    const from = this.#members.get(id);
    if (!from || topic > Kind.service) return;
    let payload: never;
    try {
      payload = topic === Kind.bytes ? (copyOf(body) as never) : decodePayload(body);
    } catch (err) {
      this.#counters.dropped.malformed++;
      return this.logger.error({ err, from: from.name }, 'A message could not be decoded');
    }
    if (topic === Kind.service) this.#topics.deliver({ from, payload, multicast });
    else this.emit('message', { from, payload, multicast });
  }

  #onView(event: Installed): void {
    const { verdict } = event;
    const view = this.#view.next(event, (id) => (id === this.#self.id ? this.#self : this.#members.get(id)));
    const lostPrimary = this.#view.primary && !view.primary;
    const founding = verdict.type === 'primary' ? verdict.terms.founding.id : this.#founding;
    const reset =
      verdict.type === 'primary' && founding !== this.#founding && (verdict.founded || this.#founding !== undefined);
    this.#view = view;
    this.#members = new Map(view.members.map((member) => [member.id, member]));
    this.#installed = event;
    this.operator.record(view, this.clock.wallMs());
    this.#founding = founding;
    if (this.#state === 'connecting') this.#state = 'connected';
    this.#leases.setRegistryCurrent(false);
    for (const member of view.left) this.#sender.onLeft(member);

    const fields = { member: this.#self.name, view: view.id, cause: view.cause, primary: view.primary };
    if (lostPrimary && verdict.type !== 'primary')
      this.logger.warn(fields, `${view} is not primary. ${verdict.why} ${verdict.help}`);
    else this.logger.info(fields, `View ${view}`);
    this.emit('view', view);
    if (reset) this.emit('reset', verdict.terms.founding.id);
  }

  #onLease(lease: Lease | undefined, lapsed: boolean): void {
    if (lapsed)
      this.logger.warn({ member: this.#self.name }, 'The lease ran out, so this member stops all that it ran alone');
    if (lease) this.emit('lease', lease);
    this.#conditions.check();
  }

  /** Falls silent, as a crashed member would, since nothing that it would say can be trusted. */
  #fail(error: CoterieError): void {
    if (this.#failure) return;
    this.#failure = error;
    if (this.#installed) this.logger.error({ err: error }, 'The channel has failed, and closes');
    this.#halt();
    void this.close();
  }

  async #shutDown(): Promise<void> {
    const timeoutMs = this.failureTimeoutMs;
    const stopped = Promise.allSettled([...this.#services].map(async (service) => service.close()));
    await this.#bounded('services to stop', within(this.clock, { timeoutMs: STOP_SERVICES_MS }, 'them', stopped));
    const connection = this.#connection;
    if (connection && this.#progress === 'serving') {
      const reach = (step: string, timeouts: number) =>
        this.#conditions.until(() => this.#progress === step, { timeoutMs: timeouts * timeoutMs }, 'them');
      this.#progress = 'draining';
      if (this.#installed) {
        this.#sender.whenIdle(() => connection.down({ type: 'drain' }));
        await this.#bounded('what was sent to arrive', reach('drained', DRAIN_TIMEOUTS));
      }
      this.#leases.close();
      this.#operations.withdrawAll();
      connection.down({ type: 'leave' });
      // Those that do not answer are gone or paused, and will see the exit instead.
      await reach('left', LEAVE_TIMEOUTS).catch(() => {});
    }
    this.#halt();
    const released = this.#endpoint?.then(
      (endpoint) => endpoint.close(),
      () => {},
    );
    if (released) await this.#bounded('the disk', within(this.clock, { timeoutMs: HUNG_DISK_MS }, 'it', released));
    this.#state = 'closed';
    this.emit('close', this.#failure);
  }

  async #bounded(what: string, wait: Promise<unknown>): Promise<void> {
    await wait.catch(
      () => this.#failure ?? this.logger.warn({ member: this.#self.name }, `close() gave up waiting for ${what}`),
    );
  }

  #halt(): void {
    const error = this.#failure ?? new CoterieError('CLOSED', 'The channel was closed');
    this.#progress = 'left';
    this.#connection?.stack.stop();
    this.#leases.close();
    this.#sender.close(error);
    this.#operations.close();
    this.#conditions.close(error);
  }
}
