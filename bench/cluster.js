// The processes of one system, and what they have reported.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { createInterface } from 'node:readline';
import { Network } from '../test/support/hosts.js';
import { systems } from './systems.js';

const LOG_TAIL_CHARACTERS = 2000;
const EXIT_TIMEOUT_MS = 5000;
const HEADER_ROOM_BYTES = 200;

const running = new Set();
// A paused member would not notice that its pipe has closed.
process.on('exit', () => {
  for (const child of running) child.kill('SIGKILL');
});

// Members run on their defaults, whatever the caller's shell has set.
const isSetting = (name) => name.startsWith('COTERIE_') || name === 'NODE_ENV' || name === 'KUBERNETES_SERVICE_HOST';
const cleanEnv = Object.fromEntries(Object.entries(process.env).filter(([name]) => !isSetting(name)));

class Member {
  /** The latest event of each kind. */
  last = {};
  log = '';

  constructor(cluster, host, name) {
    Object.assign(this, { cluster, host, name });
    const [command, ...args] = systems[cluster.plan.system].command(this);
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

  /** Resolves with the driver's `{ startedAt, at, result }`. */
  async ask(...words) {
    this.last.done = undefined;
    this.process.stdin.write(`${words.join(' ')}\n`);
    return this.cluster.until(`${this.name} to ${words[0]}`, () => this.last.done);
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

  #read(line) {
    if (!line.startsWith('{"event"')) return this.#note(`${line}\n`);
    const event = JSON.parse(line);
    this.last[event.event] = event;
    this.cluster.emit('change');
  }

  #note(text) {
    this.log = (this.log + text).slice(-LOG_TAIL_CHARACTERS);
    if (this.cluster.plan.verbose) process.stderr.write(`${this.name}: ${text}`);
  }
}

export class Cluster extends EventEmitter {
  name = `bench-${randomUUID().slice(0, 8)}`;
  secret = randomUUID();
  /** Those that should be running, in the order that they were started. */
  members = [];
  #started = [];

  constructor(plan) {
    super();
    this.plan = plan;
    this.setMaxListeners(0);
  }

  async open() {
    const { size, onHosts, datagramBytes = 0 } = this.plan;
    // A datagram must fit one frame, or the kernel's fragmenting would hide the difference between the systems.
    const mtuBytes = Math.max(1500, datagramBytes + HEADER_ROOM_BYTES);
    if (onHosts) this.network = await Network.create(size, { mtuBytes });
    this.hosts = this.network?.hosts ?? Array.from({ length: size }, () => ({ address: '127.0.0.1', spawn }));
  }

  /** The members in the order of their view. */
  get ranked() {
    return this.members[0].last.view.members.map((name) => this.members.find((member) => member.name === name));
  }

  /** Starts a process on a free host, and waits until it has loaded. */
  async start() {
    const host = this.hosts.find((host) => !this.members.some((member) => member.host === host));
    const member = new Member(this, host, `m${this.#started.length + 1}`);
    this.#started.push(member);
    this.members.push(member);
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
  drop(member) {
    this.members = this.members.filter((other) => other !== member);
    return member;
  }

  /** Waits until each of `members` has a view of exactly them. Resolves with the time at which the last got it. */
  async viewOf(members) {
    const names = new Set(members.map((member) => member.name));
    const agrees = ({ last: { view } }) =>
      view?.members.length === names.size && view.members.every((name) => names.has(name));
    await this.until(`a view of ${names.size}`, () => members.every(agrees));
    return Math.max(...members.map((member) => member.last.view.at));
  }

  /** Waits for a member that was elected after `since`. */
  leader(since = 0) {
    return this.until('a leader', () => this.members.find((member) => member.last.elected?.at > since));
  }

  /** Resolves with the first truthy result. Rejects when a member dies unasked, or patience runs out. */
  async until(what, condition) {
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
