// Five members as real processes, each on a test host of its own or all on the loopback of one.
import { closeSync, mkdtempSync, openSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { checkers } from 'coterie/testing';
import { openGateway } from '../support/gateway.js';
import { INTERFACE, Network } from '../support/hosts.js';
import { now } from './clock.js';
import { historyOf } from './history.js';

export const SETTINGS = ['seeds', 'count', 'voters', 'host', 'database', 'kubernetes'];
export const NAMES = [...'abcde'];
const MEMBER = fileURLToPath(new URL('member.js', import.meta.url));
const PORT = 7800;
/** In failure time-outs. Some faults then outlast the arbiter's lease, and some do not. */
const ARBITER_LEASE = 2;
/** Only a cluster that is stuck takes this long, however busy the machine. */
const PATIENCE_MS = 120_000;

/** One life of a member. */
class Process {
  records = [];
  killedAt = Infinity;
  /** False from the moment that it is told to end. */
  running = true;
  /** How it ended, if that was not as it was told. */
  crash;

  constructor(name, child) {
    this.name = name;
    this.child = child;
    child.stdin.on('error', () => {});
    createInterface(child.stdout).on('line', (line) => this.records.push(JSON.parse(line)));
    this.ended = new Promise((resolve) => child.once('close', (code, signal) => resolve(signal ?? code)));
    this.ended.then((how) => {
      if (this.running || ![0, 'SIGKILL', 'SIGTERM'].includes(how)) this.crash = how;
      this.running = false;
    });
  }

  get id() {
    return this.records[0]?.id;
  }

  last(type) {
    return this.records.findLast((record) => record.type === type);
  }

  async kill() {
    this.running = false;
    this.killedAt = Math.min(this.killedAt, now());
    this.child.kill('SIGKILL');
    await this.ended;
  }

  leave() {
    this.running = false;
    this.child.kill('SIGTERM');
  }

  /** Has it count, send and ask for the lock at once. */
  act() {
    this.child.stdin.write('act\n');
  }

  block(forMs) {
    this.child.stdin.write(`${forMs}\n`);
  }
}

export class Cluster {
  /** Every process that there has been. */
  processes = [];
  /** What was done to the cluster, for the timeline. */
  notes = [];
  folder = mkdtempSync(join(tmpdir(), 'coterie-faults-'));

  /** How members reach the arbiter, if it is a server. */
  #access = {};
  #closeGateway;

  /** `arbiter` is a server from arbiters.js. */
  constructor({
    setting,
    timeoutMs = 2000,
    voterCount = 3,
    multicast = true,
    sabotage,
    arbiter,
    maxBlockedMs = timeoutMs,
  }) {
    Object.assign(this, { setting, timeoutMs, voterCount, multicast, sabotage, arbiter, maxBlockedMs });
  }

  async open() {
    this.network = await Network.create(this.setting === 'host' ? 1 : NAMES.length + (this.arbiter ? 1 : 0));
    if (this.arbiter) {
      this.arbiterHost = this.network.hosts.at(-1);
      this.#closeGateway = await openGateway(this.arbiterHost, this.arbiter.port);
      this.#access = await this.arbiter.prepare();
    }
    this.startMissing();
  }

  hostOf(name) {
    return this.network.hosts[this.setting === 'host' ? 0 : NAMES.indexOf(name)];
  }

  /** The latest process of this name. */
  member(name) {
    return this.processes.findLast((process) => process.name === name);
  }

  get running() {
    return this.processes.filter(({ running }) => running);
  }

  /** The name of whoever last became leader. */
  get leader() {
    const electedAt = ({ records }) => records.findLast(({ resource }) => resource === 'election')?.at ?? 0;
    return this.running.sort((a, b) => electedAt(b) - electedAt(a))[0]?.name;
  }

  note(text) {
    this.notes.push({ type: 'note', at: now(), text });
  }

  start(name) {
    const log = openSync(join(this.folder, `${name}.log`), 'a');
    const options = { ...this.#optionsFor(name), sabotage: this.sabotage };
    const { wrapper = [], env } = this.#access;
    const [command, ...args] = [...wrapper, process.execPath, MEMBER, JSON.stringify(options)];
    const child = this.hostOf(name).spawn(command, args, {
      env: { PATH: process.env.PATH, COTERIE_HOME: join(this.folder, 'home'), ...env },
      stdio: ['pipe', 'pipe', log],
    });
    closeSync(log);
    this.processes.push(new Process(name, child));
  }

  /** A member that is still leaving keeps its place for now. */
  startMissing() {
    for (const name of NAMES) {
      const child = this.member(name)?.child;
      if (!child || child.exitCode !== null || child.signalCode !== null) this.start(name);
    }
  }

  /** Waits until all five are in one primary view and at work. Resolves to what is still amiss, if they never are. */
  async recover() {
    const since = now();
    for (;;) {
      this.startMissing();
      const amiss = this.crashes()[0] ?? this.#amiss(since);
      if (!amiss || this.crashes().length > 0 || now() - since > PATIENCE_MS) return amiss;
      await sleep(400);
    }
  }

  crashes() {
    const crashed = this.processes.filter(({ crash }) => crash !== undefined);
    return crashed.map(({ id, name, crash }) => `Crash: ${id ?? name} ended with ${crash}`);
  }

  async close() {
    await Promise.all(this.processes.map((process) => process.kill()));
    await this.network?.close();
    this.#closeGateway?.();
  }

  /** Writes all records in the order of time, beside the members' error output. Returns the folder. */
  keepEvidence() {
    const records = this.processes.flatMap(({ id, records }) => records.map((record) => ({ member: id, ...record })));
    const lines = [...this.notes, ...records]
      .sort((a, b) => a.at - b.at)
      .map(({ at, member = '*', type, ...rest }) => `${at.toFixed(1)} ${member} ${type} ${JSON.stringify(rest)}\n`);
    writeFileSync(join(this.folder, 'timeline.txt'), lines.join(''));
    return this.folder;
  }

  discardEvidence() {
    rmSync(this.folder, { recursive: true, force: true });
  }

  #amiss(since) {
    const { running } = this;
    if (running.filter((member) => member.last('view')).length < NAMES.length) return 'V4: Not all members have a view';
    const history = historyOf(this, now() - 2 * this.timeoutMs);
    for (const guarantee of ['V4', 'V5', 'M1']) {
      const violation = checkers[guarantee](history);
      if (violation) return `${guarantee}: ${violation}`;
    }
    const did = ({ records }, what) => records.some((record) => record.at > since && what(record));
    const idle = running.filter(
      (member) => !did(member, ({ type }) => type === 'return') || !did(member, ({ resource }) => resource === 'lock'),
    );
    for (const member of idle) member.act();
    return idle[0] && `V5: ${idle[0].id} could not count, or never got the lock`;
  }

  #optionsFor(name) {
    const { setting, multicast } = this;
    const common = {
      name,
      failureTimeoutMs: this.timeoutMs,
      // The campaign's longest blocks outlast it.
      maxBlockedMs: this.maxBlockedMs,
      arbiterLeaseMs: ARBITER_LEASE * this.timeoutMs,
      multicast,
    };
    if (setting === 'host') return common;
    const seeds = setting === 'seeds' || !multicast ? this.network.hosts.map(({ address }) => address) : [];
    const lan = { ...common, bind: INTERFACE, port: PORT, secret: 'the secret of the campaign', seeds };
    if (this.arbiter) return { ...lan, seeds: [], ...this.#access.options };
    if (setting !== 'voters') return { ...lan, quorum: setting === 'seeds' ? 'seeds' : 3 };
    const voters = NAMES.slice(0, this.voterCount);
    return { ...lan, voters, dataDir: voters.includes(name) ? join(this.folder, name) : undefined };
  }
}
