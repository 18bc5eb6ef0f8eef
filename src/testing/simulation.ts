import type { ChannelOptions } from '../channel/options.ts';
import { CoterieError } from '../common/errors.ts';
import type { Logger } from '../common/logger.ts';
import { invalid, refuseUnknown } from '../common/options.ts';
import { simulateFilesOf } from '../disk/service-files.ts';
import { Channel } from '../node-channel.ts';
import { SimulatedArbiter } from './arbiter.ts';
import { SimulatedDisk } from './disk.ts';
import { Driver } from './driver.ts';
import type { LinkFaults } from './link.ts';
import { Network, type NetworkFaults, readFaults, type SimulatedPacket } from './network.ts';
import { type ArbiterFaults, type ClockFaults, SimulatedProcess, type World } from './process.ts';
import { Random } from './random.ts';
import { Scheduler } from './scheduler.ts';

/** The seed of a simulation, and how its network behaves at first. */
export interface SimulationOptions extends Partial<NetworkFaults> {
  /** One seed gives one run, to the last packet. */
  seed?: number | undefined;
}

// biome-ignore lint/suspicious/noExplicitAny: faults do not depend on the type of a channel's messages
type AnyChannel = Channel<any>;

const SILENT: Logger = { debug() {}, info() {}, warn() {}, error() {} };
const UNTIL_TIMEOUT_MS = 120_000;

class SimulatedChannel<T> extends Channel<T> {
  readonly #process: SimulatedProcess;

  constructor(options: ChannelOptions, process: SimulatedProcess) {
    super(options, process);
    this.#process = process;
  }

  /** A crashed process would never finish closing, which would hang a test's clean-up. */
  override close(): Promise<void> {
    return this.#process.crashedAt === undefined ? super.close() : Promise.resolve();
  }
}

/**
 * Real channels and services on a simulated network, in virtual time. Time passes in `advance` and `until`, and by
 * itself while a test awaits something of a channel's.
 */
export class Simulation {
  /** Random numbers that follow the seed. */
  readonly random: Random;
  /** Change these at any time. */
  readonly network: NetworkFaults;
  /** For the home folder of one host, or whatever else is the arbiter. Change these at any time. */
  readonly arbiter: ArbiterFaults = { delayMs: 0.1, reachedBy: () => true };
  /** What a DNS name among the seeds resolves to. By default, the host of every running channel. */
  dns: (name: string) => readonly string[] | undefined = () =>
    [...this.#network.listeners.values()].map(({ ip }) => ip);
  readonly #scheduler = new Scheduler();
  readonly #driver = new Driver(this.#scheduler);
  readonly #network: Network;
  readonly #world: World;
  readonly #made = new Map<AnyChannel, { process: SimulatedProcess; options: ChannelOptions; clock: ClockFaults }>();
  readonly #arbiters = new Map<string, SimulatedArbiter>();
  readonly #hosts = new Map<unknown, string>();
  readonly #tenants = new Map<string, AnyChannel>();
  readonly #disks = new Map<string, Map<string, SimulatedDisk>>();

  constructor(options: SimulationOptions = {}) {
    refuseUnknown('A simulation', options, ['seed', 'loss', 'duplication', 'delayMs', 'jitterMs', 'multicast', 'tcp']);
    const { seed = 1, ...faults } = options;
    if (!Number.isSafeInteger(seed)) throw invalid('The option seed takes a whole number');
    this.random = new Random(seed);
    this.#network = new Network(this.#scheduler, this.random);
    this.network = Object.assign(this.#network.faults, readFaults(faults));
    this.#world = {
      scheduler: this.#scheduler,
      network: this.#network,
      random: this.random,
      resolve: (name) => this.dns(name),
      diskAt: (ip, dataDir) => this.#diskAt(ip, dataDir),
      arbiterNamed: (id) =>
        this.#arbiters.get(id) ?? (this.#arbiters.set(id, new SimulatedArbiter(id)).get(id) as SimulatedArbiter),
      arbiterFaults: this.arbiter,
      awaited: (promise) => this.#driver.awaited(promise),
    };
  }

  /** True time, in milliseconds since the start. */
  get now(): number {
    return this.#scheduler.now;
  }

  /**
   * A new process, not yet connected. It ignores the environment and logs nothing. One that takes the name of a
   * process that has ended gets its host, address and disk.
   */
  channel<T = unknown>(options: ChannelOptions = {}, clock: ClockFaults = {}): Channel<T> {
    const usual = this.hostOf(options.name ?? `${this.#made.size}`);
    const tenant = this.#tenants.get(usual);
    const ip = tenant && this.isRunning(tenant) ? this.#host(Symbol()) : usual;
    const process = new SimulatedProcess(this.#world, ip, clock);
    // Here no class has to cross to another thread, so layers that only observe can go with `thread: true`.
    if (options.stack && options.thread === true) process.threaded = true;
    const thread = process.threaded ? undefined : options.thread;
    const channel = new SimulatedChannel<T>({ ...options, thread, logger: options.logger ?? SILENT }, process);
    if (channel.dataDir !== undefined) simulateFilesOf(channel, this.#diskAt(ip, channel.dataDir).files);
    this.#made.set(channel, { process, options, clock });
    this.#tenants.set(ip, channel);
    channel.once('close', (error) => error?.code === 'INTERNAL' && this.#driver.fail(error));
    return channel;
  }

  /** The IP address of the host on which a channel of this name runs, or will. Its port is 7800 unless it says otherwise. */
  hostOf(name: string): string {
    return this.#host(name);
  }

  /** Cuts every link between these groups. Links within a group, and those of channels in none, stay as they are. */
  partition(...groups: (readonly AnyChannel[])[]): void {
    for (const from of groups) for (const to of groups) if (from !== to) this.block(from, to);
  }

  /** Cuts one direction only. */
  block(from: readonly AnyChannel[], to: readonly AnyChannel[]): void {
    if (![from, to].every(Array.isArray)) throw new CoterieError('INVALID_ARGUMENT', 'Each side is a list of channels');
    for (const a of from) for (const b of to) if (a !== b) this.#network.cut(this.#process(a).ip, this.#process(b).ip);
  }

  /** Gives the channel's host a slow, lossy or narrow link, in place of the one it had. With no faults, a perfect one. */
  link(channel: AnyChannel, faults: LinkFaults = {}): void {
    this.#network.setLink(this.#process(channel).ip, faults);
  }

  /** Mends every cut link. */
  heal(): void {
    this.#network.heal();
  }

  /** Deletes the lease in every arbiter, as an operator might delete a row or a `Lease`. Stored state stays. */
  deleteLeases(): void {
    for (const arbiter of this.#arbiters.values()) arbiter.deleteLease();
  }

  /** Shows `filter` every packet. It drops one by returning false. Returns a function that removes it. */
  intercept(filter: (packet: SimulatedPacket) => unknown): () => void {
    this.#network.filters.add(filter);
    return () => void this.#network.filters.delete(filter);
  }

  /** As `kill -9`. With `silent`, as a power cut, which the exit watch cannot see. Unsynced writes are lost. */
  crash(channel: AnyChannel, { silent = false } = {}): void {
    this.#process(channel).crash(silent);
  }

  /** Crashes the channel if it still runs, and makes a new one like it, not yet connected. */
  restart<T>(channel: Channel<T>, { wipe = false } = {}): Channel<T> {
    const { process, options, clock } = this.#entry(channel);
    if (this.isRunning(channel)) process.crash(false);
    if (wipe) this.#disks.delete(process.ip);
    return this.channel(options, clock);
  }

  /** As SIGSTOP. Its clock runs on. */
  pause(channel: AnyChannel, forMs: number): void {
    this.#process(channel).pause(forMs);
  }

  /** The channel's host loses its address, which the next channel of that name gets. The returned function gives it back. */
  removeAddress(channel: AnyChannel): () => void {
    const process = this.#process(channel);
    process.setAddressHeld(false);
    this.#tenants.delete(process.ip);
    return () => {
      this.#tenants.set(process.ip, channel);
      process.setAddressHeld(true);
    };
  }

  /** As a long computation: the application's timers and listeners wait, while its cluster thread runs on. */
  busy(channel: AnyChannel, forMs: number): void {
    this.#process(channel).keepBusy(forMs);
  }

  /** Sets how far the channel's wall clock is ahead. */
  skew(channel: AnyChannel, aheadMs: number): void {
    this.#process(channel).skewMs = aheadMs;
  }

  /** Whether the channel has neither crashed nor closed. */
  isRunning(channel: AnyChannel): boolean {
    return this.#process(channel).crashedAt === undefined && channel.state !== 'closed';
  }

  /** Whether the channel's process is in a `pause()`. */
  isPaused(channel: AnyChannel): boolean {
    return this.#process(channel).paused;
  }

  /** Whether the channel's event loop is blocked by `busy()`. */
  isBusy(channel: AnyChannel): boolean {
    return this.#process(channel).busy;
  }

  /** The true time of a reading of this channel's clock. */
  trueTime(channel: AnyChannel, localMs: number): number {
    return this.#process(channel).trueTime(localMs);
  }

  /** Lets this much virtual time pass. */
  async advance(forMs: number): Promise<void> {
    await this.#driver.run(this.now + forMs, () => false);
  }

  /** Lets time pass until `condition` holds. It rejects after `timeoutMs` of virtual time, two minutes by default. */
  async until(condition: () => unknown, { timeoutMs = UNTIL_TIMEOUT_MS } = {}): Promise<void> {
    if (await this.#driver.run(this.now + timeoutMs, condition)) return;
    throw new CoterieError('TIMEOUT', `After ${timeoutMs} simulated ms, still not: ${condition}`);
  }

  /** Lets time pass until `promise` settles, and gives its result. */
  async run<R>(promise: Promise<R>, options?: { timeoutMs?: number }): Promise<R> {
    let settled = false;
    const mark = () => {
      settled = true;
    };
    promise.then(mark, mark);
    await this.until(() => settled, options);
    return promise;
  }

  /** Ends every process, so that nothing runs on after the test. */
  async close(): Promise<void> {
    for (const { process } of this.#made.values()) process.crash(true);
  }

  /** Calls `close()`, for `await using`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #host(key: unknown): string {
    const number = this.#hosts.size;
    const ip = this.#hosts.get(key) ?? `127.0.${Math.floor(number / 250)}.${1 + (number % 250)}`;
    this.#hosts.set(key, ip);
    return ip;
  }

  #diskAt(ip: string, dataDir: string): SimulatedDisk {
    const disks = this.#disks.get(ip) ?? new Map<string, SimulatedDisk>();
    const disk = disks.get(dataDir) ?? new SimulatedDisk(this.random.next);
    this.#disks.set(ip, disks.set(dataDir, disk));
    return disk;
  }

  #entry(channel: AnyChannel) {
    const entry = this.#made.get(channel);
    if (entry) return entry;
    throw new CoterieError('INVALID_ARGUMENT', 'That is not a channel of this simulation');
  }

  #process(channel: AnyChannel): SimulatedProcess {
    return this.#entry(channel).process;
  }
}
