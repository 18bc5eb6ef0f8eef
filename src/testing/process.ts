import { guardAddress, whyAddressLost } from '../../protocols/discovery/address-guard.ts';
import type { Cancel, Clock, ExitWatcher, Host } from '../../protocols/host.ts';
import { ID_LENGTH } from '../../protocols/transport/packet.ts';
import type { Peer } from '../../protocols/view.ts';
import type { Batch, Command, Setup } from '../channel/boundary.ts';
import type { Config } from '../channel/config.ts';
import type { Endpoint, Opening, Platform } from '../channel/platform.ts';
import { familyOf, formatAddress } from '../common/addresses.ts';
import { CoterieError } from '../common/errors.ts';
import { StackRunner } from '../thread/runner.ts';
import { arbiterIdOf, type Carry, type SimulatedArbiter } from './arbiter.ts';
import { SimulatedConnections } from './connections.ts';
import type { SimulatedDisk } from './disk.ts';
import { simulatedKeyring } from './keyring.ts';
import type { Network } from './network.ts';
import type { Random } from './random.ts';
import type { Scheduler } from './scheduler.ts';

const DEFAULT_PORT = 7800;
const WALL_START_MS = Date.UTC(2030, 0, 1);
const ID_CHARACTERS = [...'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789'];
/** TCP sends a close again until it gets through. */
const CLOSE_RETRIES = 20;
const CLOSE_RETRY_MS = 400;
const ARBITER_TIMEOUT_MS = 1000;

/** How a simulated process's clocks are wrong. */
export interface ClockFaults {
  /** How fast its monotonic clock runs. Coterie assumes that no two differ by more than 1%. */
  rate?: number | undefined;
  /** How far its wall clock is ahead. */
  skewMs?: number | undefined;
}

/** How calls to an arbiter and its storage fare. */
export interface ArbiterFaults {
  /** The time that a call takes, each way. */
  delayMs: number;
  /** Whether the member of this name gets through. It is asked for the call, and again for its answer. */
  reachedBy(name: string): boolean;
}

/** What the simulated processes share. */
export interface World {
  readonly scheduler: Scheduler;
  readonly network: Network;
  readonly random: Random;
  resolve(name: string): readonly string[] | undefined;
  diskAt(ip: string, dataDir: string): SimulatedDisk;
  arbiterNamed(id: string): SimulatedArbiter;
  readonly arbiterFaults: ArbiterFaults;
  awaited(promise: Promise<unknown>): void;
}

/** One process on a host of its own: a platform on which a real channel runs. */
export class SimulatedProcess implements Platform {
  readonly environment = {};
  readonly hostName = 'simulated';
  /** The application's. Its timers wait while it is busy. */
  readonly clock: Clock;
  readonly random: () => number;
  readonly ip: string;
  readonly connections: SimulatedConnections;
  skewMs: number;
  /** Whether its stack runs on while its application is busy. By default, as its options would have it on Node. */
  threaded: boolean | undefined;
  id = '';
  name = '';
  address = '';
  joinedGroup = false;
  /** When it crashed, in true time. */
  crashedAt: number | undefined;
  readonly #world: World;
  readonly #rate: number;
  readonly #offsetMs: number;
  readonly #stackClock: Clock;
  #opening: Opening | undefined;
  #disk: SimulatedDisk | undefined;
  #pausedUntil = 0;
  #holdsAddress = true;
  #busyUntil = 0;
  /** What the stack has posted to a busy application. */
  readonly #unread: (() => void)[] = [];
  #backlog: (() => void)[] = [];
  readonly #watchers = new Set<() => void>();

  constructor(world: World, ip: string, { rate = 1, skewMs = 0 }: ClockFaults) {
    const { scheduler, random } = world;
    this.#world = world;
    this.#rate = rate;
    this.#offsetMs = Math.floor(random.between(0, 1e6));
    this.ip = ip;
    this.skewMs = skewMs;
    this.connections = new SimulatedConnections(this, world.network, (delayMs, task) => this.#after(delayMs, task));
    this.random = random.next;
    this.#stackClock = {
      // To whoever looks at a crashed process, all its leases are over.
      now: () => (this.crashedAt === undefined ? this.#offsetMs + scheduler.now * rate : Number.MAX_SAFE_INTEGER),
      wallMs: () => WALL_START_MS + scheduler.now + this.skewMs,
      // Like Node's, a timer takes a millisecond at least.
      after: (delayMs, callback) => this.#after(Math.max(1, delayMs) / rate, callback),
    };
    this.clock = {
      ...this.#stackClock,
      after: (delayMs, callback) => this.#after(Math.max(1, delayMs) / rate, callback, true),
    };
  }

  get paused(): boolean {
    return this.#world.scheduler.now < this.#pausedUntil;
  }

  get busy(): boolean {
    return this.#world.scheduler.now < this.#busyUntil;
  }

  trueTime(localMs: number): number {
    return (localMs - this.#offsetMs) / this.#rate;
  }

  stopwatch(): number {
    return this.clock.now();
  }

  newId(): string {
    return Array.from({ length: ID_LENGTH }, () => this.#world.random.pick(ID_CHARACTERS)).join('');
  }

  awaited(promise: Promise<unknown>): void {
    this.#world.awaited(promise);
  }

  defer(job: () => void): void {
    this.#after(0, job, true);
  }

  launch(setup: Setup, receive: (batch: Batch) => void): (command: Command) => void {
    this.threaded ??= setup.config.thread;
    const runner = new StackRunner(
      setup,
      (opening) => this.#open(opening),
      (batch) => {
        if (!this.busy && this.#unread.length === 0) return receive(batch);
        // On waking, timers run first, as in Node.
        if (this.#unread.push(() => receive(batch)) === 1) this.defer(() => this.#read());
      },
    );
    return (command) => runner.take(command);
  }

  /** Without the cluster thread, a busy application holds up its stack too. */
  keepBusy(forMs: number): void {
    if (this.threaded) this.#busyUntil = Math.max(this.#busyUntil, this.#world.scheduler.now + forMs);
    else this.pause(forMs);
  }

  #read(): void {
    this.defer(() => {
      this.#unread[0]?.();
      this.#unread.shift();
      if (this.#unread.length > 0) this.#read();
    });
  }

  async #open(opening: Opening): Promise<Endpoint> {
    const { config, id, name } = opening;
    // Binding takes a moment, in which the process may be paused or killed.
    await new Promise<void>((resolve) => this.#after(0, resolve));
    const host = this.#hostFor(opening);
    Object.assign(this, { id, name, address: formatAddress(this.ip, config.port || DEFAULT_PORT) });
    this.joinedGroup = config.multicast !== false;
    this.#opening = opening;
    this.#world.network.listeners.set(this.address, this);
    return {
      host,
      address: this.address,
      multicast: this.joinedGroup,
      maxDatagramBytes: config.maxDatagramBytes ?? 1400,
      windowBytes: 128 * 1024,
      close: async () => {
        if (host.journal) await new Promise<void>((resolve) => host.journal?.whenSynced(resolve));
        this.#unplug(false);
      },
    };
  }

  receive(packet: Uint8Array, address: string, multicast: boolean): void {
    if (this.paused) this.#backlog.push(() => this.receive(packet, address, multicast));
    else this.#opening?.receive(packet, address, multicast);
  }

  /** On waking, timers run before sockets are read, as in Node. */
  pause(forMs: number): void {
    const { scheduler } = this.#world;
    this.#pausedUntil = Math.max(this.#pausedUntil, scheduler.now + forMs);
    this.#after(forMs + 0.001, () => {
      for (const task of this.#backlog.splice(0)) this.#after(0, task);
    });
  }

  /** Takes its IP address away from its host, or gives it back. */
  setAddressHeld(held: boolean): void {
    const { listeners } = this.#world.network;
    if (held === this.#holdsAddress) return;
    this.#holdsAddress = held;
    if (!this.#opening) return;
    if (held) listeners.set(this.address, this);
    else listeners.delete(this.address);
  }

  crash(silent: boolean): void {
    this.crashedAt ??= this.#world.scheduler.now;
    this.#unplug(silent);
  }

  #unplug(silent: boolean): void {
    if (!this.#opening) return;
    this.#opening = undefined;
    if (this.#holdsAddress) this.#world.network.listeners.delete(this.address);
    this.#disk?.crash();
    if (!silent && this.#holdsAddress) for (const notify of this.#watchers) notify();
  }

  #after(trueDelayMs: number, callback: () => void, ofApplication = false): Cancel {
    const { scheduler } = this.#world;
    const run = () => {
      if (this.crashedAt !== undefined) return;
      if (this.paused) task = scheduler.at(this.#pausedUntil, run);
      else if (ofApplication && this.busy) task = scheduler.at(this.#busyUntil, run);
      else callback();
    };
    let task = scheduler.at(scheduler.now + trueDelayMs, run);
    return () => {
      task.run = undefined;
    };
  }

  /** A call that is on its way takes effect even if this process is paused or killed meanwhile. */
  readonly #carry: Carry = (effect, reply) => {
    const { scheduler, arbiterFaults: faults } = this.#world;
    const timeOut = () =>
      this.#after(ARBITER_TIMEOUT_MS, () => reply(new Error('The arbiter does not answer'), undefined as never));
    scheduler.at(scheduler.now + faults.delayMs, () => {
      if (!faults.reachedBy(this.name)) return timeOut();
      const result = effect();
      this.#after(faults.delayMs, () => (faults.reachedBy(this.name) ? reply(null, result) : timeOut()));
    });
  };

  #hostFor({ config, cluster, name, fail }: Opening): Host {
    const { network } = this.#world;
    this.#disk = config.dataDir === undefined ? undefined : this.#world.diskAt(this.ip, config.dataDir);
    const later = (task: () => void) => void this.#after(network.faults.delayMs, task);
    const id = arbiterIdOf(config, cluster);
    const { arbiter, storage } = id === undefined ? {} : this.#world.arbiterNamed(id).connect(this.#carry);
    return {
      arbiter,
      storage: config.quorum.kind === 'host' || config.database ? storage : undefined,
      clock: guardAddress(this.#stackClock, config, {
        holdsAddress: () => this.#holdsAddress,
        onLost: () => fail(new CoterieError('NETWORK', whyAddressLost(this.ip))),
      }),
      keyring: simulatedKeyring(config.secrets ?? ['local'], cluster),
      journal: this.#disk?.open({
        cluster,
        name,
        logger: config.logger,
        after: this.#stackClock.after,
        onFailure: fail,
      }),
      connections: this.connections,
      random: this.random,
      defer: (job) => void this.#after(0, job),
      send: (address, packet) => this.#holdsAddress && network.send(this, address, Buffer.concat(packet)),
      multicast: (packet) => this.#holdsAddress && network.multicast(this, Buffer.concat(packet)),
      watchExit: (member, watcher) => (config.exitWatch ? this.#watch(member, config, watcher) : () => {}),
      findPeers: (callback) => {
        const certain = config.loopback && config.seeds.length === 0;
        const addresses = certain ? this.#localMembers(cluster) : this.#seeds(config).flatMap((found) => found ?? []);
        later(() => callback({ addresses, certain }));
      },
      callRoll: (callback) => {
        const found = config.quorum.kind === 'host' ? [this.#localMembers(cluster)] : this.#seeds(config);
        later(() => callback(found.includes(undefined) ? undefined : (found.flat() as string[])));
      },
    };
  }

  #localMembers(cluster: string): string[] {
    const living = [...this.#world.network.listeners.values()];
    return living.filter((other) => other.#opening?.cluster === cluster).map((other) => other.address);
  }

  #seeds({ seeds }: Config): (string[] | undefined)[] {
    return seeds.map(({ host, port }) =>
      (familyOf(host) ? [host] : this.#world.resolve(host))?.map((ip) => formatAddress(ip, port)),
    );
  }

  /** An exit is seen only over a connection that was made in time, and only once the link carries the news. */
  #watch(member: Peer, config: Config, watcher: ExitWatcher): Cancel {
    const { network, random } = this.#world;
    const { onExit } = watcher;
    const target = network.listeners.get(member.address);
    if (target?.id !== member.id) return config.quorum.kind === 'host' ? this.#after(1, onExit) : () => {};
    let cancel = () => {};
    const deliver = (retries: number) => {
      if (network.reaches(this.ip, target.ip) && network.reaches(target.ip, this.ip)) onExit();
      else if (retries > 0) cancel = this.#after(CLOSE_RETRY_MS, () => deliver(retries - 1));
    };
    const notify = () => {
      const { delayMs, jitterMs } = network.faults;
      const prove = () => {
        if (target.#watchers.has(notify)) cancel = this.#after(2 * delayMs, () => deliver(CLOSE_RETRIES));
      };
      cancel = this.#after(delayMs + random.between(0, jitterMs), () => watcher.onSign(prove));
    };
    target.#watchers.add(notify);
    return () => {
      target.#watchers.delete(notify);
      cancel();
    };
  }
}
