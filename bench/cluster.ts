// The processes of one system, and what they have reported.
import { type ChildProcessWithoutNullStreams, type SpawnOptionsWithoutStdio, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { createInterface } from 'node:readline';
import { Network } from '../test/support/hosts.js';
import { systems } from './systems.ts';
import type { RunningPlan } from './types.ts';

export interface Host {
  address: string;
  spawn(command: string, args: string[], options: SpawnOptionsWithoutStdio): ChildProcessWithoutNullStreams;
}

/** What a driver reports. `at` is on the machine's monotonic clock, in milliseconds. */
export interface DriverEvent {
  at: number;
  /** Of a view. */
  members?: string[];
  /** Of the messages delivered. */
  count?: number;
}

export interface Done<T> extends DriverEvent {
  startedAt: number;
  result: T;
}

const LOG_TAIL_CHARACTERS = 2000;
const EXIT_TIMEOUT_MS = 5000;
const HEADER_ROOM_BYTES = 200;

const running = new Set<ChildProcessWithoutNullStreams>();
// A paused member would not notice that its pipe has closed.
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
});

// Members run on their defaults, whatever the caller's shell has set.
const isSetting = (name: string) =>
  name.startsWith('COTERIE_') || name === 'NODE_ENV' || name === 'KUBERNETES_SERVICE_HOST';
const cleanEnv = Object.fromEntries(Object.entries(process.env).filter(([name]) => !isSetting(name)));

export class Member {
  readonly cluster: Cluster;
  readonly host: Host;
  readonly name: string;
  readonly process: ChildProcessWithoutNullStreams;
  readonly exited: Promise<void>;
  /** Set once it has exited. */
  fate: string | undefined;
  /** The latest event of each kind. */
  last: Record<string, DriverEvent | undefined> = {};
  log = '';

  constructor(cluster: Cluster, host: Host, name: string) {
    this.cluster = cluster;
    this.host = host;
    this.name = name;
    const [command = '', ...args] = systems[cluster.plan.system]?.command(this) ?? [];
    this.process = host.spawn(command, args, { env: { ...cleanEnv, COTERIE_HOME: cluster.plan.home } });
    running.add(this.process);
    this.exited = new Promise((resolve) => this.process.once('close', resolve)).then((code) => {
      running.delete(this.process);
      this.fate = `exited with ${code ?? this.process.signalCode}`;
      cluster.emit('change');
    });
    this.process.on('error', (error) => this.#note(error.message));
    this.process.stdin.on('error', (error) => this.#note(error.message));
    this.process.stderr.on('data', (text) => this.#note(text));
    createInterface({ input: this.process.stdout }).on('line', (line) => this.#read(line));
  }

  /** The latest event of this kind, if it came after that time. */
  since(kind: string, time: number): DriverEvent | undefined {
    const event = this.last[kind];
    return event && event.at > time ? event : undefined;
  }

  async ask<T = unknown>(...words: (string | number | undefined)[]): Promise<Done<T>> {
    this.last.done = undefined;
    this.process.stdin.write(`${words.join(' ')}\n`);
    return this.cluster.until(`${this.name} to ${words[0]}`, () => this.last.done as Done<T> | undefined);
  }

  async kill() {
    this.process.kill('SIGKILL');
    await this.exited;
  }

  /** Kills the driver, unless it has a profile to write first. */
  async stop() {
    if (!this.cluster.plan.profile) return this.kill();
    const timer = setTimeout(() => this.process.kill('SIGKILL'), EXIT_TIMEOUT_MS);
    this.process.stdin.end();
    this.process.kill('SIGCONT');
    await this.exited;
    clearTimeout(timer);
  }

  #read(line: string): void {
    if (!line.startsWith('{"event"')) return this.#note(`${line}\n`);
    const event = JSON.parse(line);
    this.last[event.event] = event;
    this.cluster.emit('change');
  }

  #note(text: string): void {
    this.log = (this.log + text).slice(-LOG_TAIL_CHARACTERS);
    if (this.cluster.plan.verbose) process.stderr.write(`${this.name}: ${text}`);
  }
}

export class Cluster extends EventEmitter {
  name = `bench-${randomUUID().slice(0, 8)}`;
  secret = randomUUID();
  /** Those that should be running, in the order that they were started. */
  members: Member[] = [];
  plan: RunningPlan;
  hosts: Host[] = [];
  /** Absent on loopback. */
  network: Network | undefined;
  readonly #started: Member[] = [];

  constructor(plan: RunningPlan) {
    super();
    this.plan = plan;
    this.setMaxListeners(0);
  }

  async open() {
    const { size, onHosts, state, datagramBytes = 0 } = this.plan;
    // A datagram must fit one frame, or the kernel's fragmenting would hide the difference between the systems.
    const mtuBytes = datagramBytes > 1400 ? datagramBytes + HEADER_ROOM_BYTES : 1500;
    if (onHosts) this.network = await Network.create(size, { mtuBytes });
    const all: Host[] = this.network?.hosts ?? [];
    this.hosts = Array.from({ length: size }, (_, index) => {
      const shared = all[0] ?? { address: '127.0.0.1', spawn };
      const own = state === 'home' ? undefined : all[index];
      return own ?? { address: shared.address, spawn: (...args) => shared.spawn(...args) };
    });
  }

  /** For a row that needs test hosts. */
  get links(): Network {
    if (!this.network) throw new Error('This row needs --hosts');
    return this.network;
  }

  get coordinator(): Member {
    return this.ranked[0] as Member;
  }

  /** The members in the order of their view. */
  get ranked(): Member[] {
    const names = this.members[0]?.last.view?.members ?? [];
    return names.flatMap((name) => this.members.find((member) => member.name === name) ?? []);
  }

  /** Starts a process on a free host. */
  spawn(): Member {
    const host = this.hosts.find((host) => !this.members.some((member) => member.host === host)) as Host;
    const member = new Member(this, host, `m${this.#started.length + 1}`);
    this.#started.push(member);
    this.members.push(member);
    return member;
  }

  /** As `spawn`, and waits until the process has loaded. */
  async start() {
    const member = this.spawn();
    await this.until(`${member.name} to start`, () => member.last.started);
    return member;
  }

  /** Brings the cluster to its full size, and waits until it is ready for work. */
  async fill() {
    while (this.members.length < this.plan.size) {
      const missing = Math.min(this.plan.size - this.members.length, 4);
      const fresh = await Promise.all(Array.from({ length: missing }, () => this.start()));
      for (const member of fresh) await member.ask('connect');
    }
    await this.viewOf(this.members);
    await Promise.all(this.members.map((member) => member.ask('ready')));
  }

  /** Stops counting on a member, which the caller is about to end. */
  drop(member: Member): Member {
    this.members = this.members.filter((other) => other !== member);
    return member;
  }

  /** Waits until each of `members` has a view of exactly them. Resolves with the time at which the last got it. */
  async viewOf(members: readonly Member[]): Promise<number> {
    const names = new Set(members.map((member) => member.name));
    const agrees = ({ last: { view } }: Member) =>
      view?.members?.length === names.size && view.members.every((name) => names.has(name));
    await this.until(`a view of ${names.size}`, () => members.every(agrees));
    return Math.max(...members.map((member) => member.last.view?.at ?? NaN));
  }

  /** Waits for a member that was elected after `since`. */
  leader(since = 0) {
    return this.until('a leader', () => this.members.find((member) => member.since('elected', since)));
  }

  /** Resolves with the first truthy result. Rejects when a member dies unasked, or patience runs out. */
  async until<T>(what: string, condition: () => T | false | undefined): Promise<T> {
    const signal = AbortSignal.timeout(this.plan.patienceMs);
    while (!signal.aborted) {
      const dead = this.members.find((member) => member.fate);
      if (dead) throw new Error(`${dead.name} ${dead.fate}\n${dead.log}`);
      const result = condition();
      if (result) return result;
      await once(this, 'change', { signal }).catch(() => {});
    }
    const views = this.members.map((member) => `${member.name} has [${member.last.view?.members ?? ''}]`);
    throw new Error(`Waited ${this.plan.patienceMs} ms for ${what}\n${views.join('\n')}`);
  }

  async close() {
    await Promise.all(this.#started.map((member) => member.stop()));
    await this.network?.close();
  }
}
