import { CoterieError } from '../common/errors.ts';
import { type Conditions, checkWait, type WaitOptions, within } from '../common/wait.ts';
import type { Channel } from './channel.ts';
import type { Config } from './config.ts';
import { Connection } from './connection.ts';
import { findHosts } from './guest.ts';
import type { Handle } from './handover.ts';
import type { LeaseKeeper } from './lease.ts';
import { channelClosed, type Operations } from './operations.ts';
import { Pacer } from './pacer.ts';
import type { Platform } from './platform.ts';
import type { Sender } from './sender.ts';
import type { State } from './status.ts';
import { freezeMember, type Member } from './view.ts';
import type { Views } from './views.ts';

const STOP_SERVICES_MS = 30_000;
/** This many services close within the call to `close()`. The rest keep their terms until their turn. */
const CLOSED_AT_ONCE = 64;
/** The time that a term has to stop after its lease, as a share of the failure time-out. */
const MARGIN_TIMEOUTS = 0.25;

/** What `close()` closes before the member leaves. */
export interface Closable {
  close(): Promise<void>;
}

/** The parts of a channel that start and end with it. */
export interface Parts {
  readonly channel: Channel;
  readonly platform: Platform;
  readonly config: Config;
  readonly views: Views;
  readonly conditions: Conditions;
  readonly leases: LeaseKeeper;
  readonly sender: Sender;
  readonly operations: Operations;
  readonly onDelivery: Handle;
}

/** A channel's way from `new` to `closed`: the order in which its parts start and stop. */
export class Life {
  state: State = 'new';
  self: Member;
  cluster: string | undefined;
  /** Where a cluster on one host keeps its state. */
  stateFolder: string | undefined;
  connection: Connection | undefined;
  failure: CoterieError | undefined;
  readonly #parts: Parts;
  readonly #services = new Set<Closable>();
  /** It stays true in `close()` until the services have stopped, as they need the channel for that. */
  #serving = true;
  #closed: Promise<void> | undefined;

  constructor(parts: Parts) {
    const { platform, config } = parts;
    const id = platform.newId();
    const name = config.name ?? `${platform.hostName}-${id.slice(0, 4)}`;
    this.#parts = parts;
    this.self = freezeMember({ id, name, address: '', roles: config.roles, meta: config.meta });
  }

  /** Resolves with the first view. */
  async connect(cluster: string, options: WaitOptions): Promise<void> {
    const { channel, platform, config } = this.#parts;
    this.checkOpen();
    if (this.state !== 'new') throw new CoterieError('INVALID_ARGUMENT', 'connect() has been called already');
    checkWait(options, 'connecting');
    if (config.quorum.kind === 'host') this.stateFolder = platform.stateFolder?.(cluster);
    this.state = 'connecting';
    this.cluster = cluster;
    try {
      await channel.within(options, 'connecting', this.#start(cluster));
    } catch (error) {
      if (this.connection) await channel.close();
      throw error;
    }
  }

  /** A view has come. */
  onView(): void {
    if (this.state === 'connecting') this.state = 'connected';
  }

  /** Returns a function that undoes this. */
  attach(service: Closable): () => void {
    if (this.state === 'closing') throw new CoterieError('CLOSED', 'The channel is closing');
    this.checkOpen();
    this.#services.add(service);
    return () => void this.#services.delete(service);
  }

  /** Throws once the channel serves no more. */
  checkOpen(): void {
    if (!this.#serving) throw this.failure ?? new CoterieError('CLOSED', 'The channel is closed');
  }

  /** Every call gets the same promise. */
  close(): Promise<void> {
    if (!this.#closed) {
      this.state = 'closing';
      // Set first, since what the services' signals wake may call close() again.
      let follow!: (done: Promise<void>) => void;
      this.#closed = new Promise((resolve) => {
        follow = resolve;
      });
      follow(this.#parts.channel.awaited(this.#shutDown()));
    }
    return this.#closed;
  }

  /** Falls silent, as a crashed member would, since nothing that it would say can be trusted. */
  fail(error: CoterieError): void {
    const { channel, views } = this.#parts;
    if (this.failure) return;
    this.failure = error;
    if (views.installed) channel.logger.error({ err: error }, 'The channel has failed, and closes');
    this.#halt();
    void channel.close();
  }

  async #start(cluster: string): Promise<void> {
    const { channel, platform, config, views, conditions, leases, sender, operations, onDelivery } = this.#parts;
    const { id, name } = this.self;
    const startedAt = platform.clock.now();
    const connection = new Connection(platform, { config, cluster, id, name }, channel, {
      onPressure: (queue, full) => sender.setFull(queue, full),
      onRevoked: (why) => leases.revoke(why),
      onFailure: (error) => this.fail(error),
      onDelivery,
    });
    this.connection = connection;
    const address = await connection.opened.catch((error) => {
      // Nothing has started, so the caller may try again.
      this.connection = undefined;
      if (this.state === 'connecting') this.state = 'new';
      throw error;
    });
    if (this.state === 'connecting') {
      this.self = freezeMember({ ...this.self, address });
      channel.logger.info({ member: name, cluster, address }, `${name} starts in ${cluster} at ${address}`);
      connection.start(this.self);
      operations.start(connection.post);
    }
    await conditions.until(() => views.installed !== undefined, {}, 'connecting');
    if (config.guest) await findHosts(channel, config, startedAt);
  }

  async #shutDown(): Promise<void> {
    const { channel, views, leases, sender, operations } = this.#parts;
    const report = (error: Error) => {
      if (!this.failure) channel.logger.warn({ member: this.self.name }, `close(): ${error.message}`);
    };
    const stopped = this.#closeServices();
    const stopping = (timeoutMs: number) =>
      within(channel.clock, { timeoutMs }, 'waiting for services to stop', stopped);
    await stopping(STOP_SERVICES_MS).catch(report);
    const { connection } = this;
    this.#serving = false;
    if (views.installed) await connection?.drain((callback) => sender.whenIdle(callback)).catch(report);
    leases.close();
    operations.withdrawAll();
    // The others start as soon as they hear of the leave. What still runs here has only now lost its lease.
    await stopping(MARGIN_TIMEOUTS * channel.failureTimeoutMs).catch(() => {});
    await connection?.leave();
    this.#halt();
    await connection?.release().catch(report);
    this.state = 'closed';
    channel.emit('close', this.failure);
  }

  /** Thousands of services close over many turns of the event loop. One that fails to stop holds up no other. */
  async #closeServices(): Promise<void> {
    const closing: Promise<unknown>[] = [];
    for (const service of this.#services) {
      if (closing.length >= CLOSED_AT_ONCE) await Pacer.of(this.#parts.channel).turn();
      closing.push((async () => service.close())().catch(() => {}));
    }
    await Promise.all(closing);
  }

  #halt(): void {
    const { conditions, leases, sender, operations } = this.#parts;
    const error = this.failure ?? channelClosed();
    this.#serving = false;
    this.connection?.halt(error);
    leases.close();
    sender.close(error);
    operations.close();
    conditions.close(error);
  }
}
