// A simulated cluster for a directed schedule of faults. All that happens on it is recorded for the checkers.

import { sleep } from '../../src/common/wait.ts';
import { type Channel, type ChannelOptions, Counter, Lock } from '../../src/index.ts';
import { type SimulationOptions, violations } from '../../src/testing/index.ts';
import { Probe } from '../simulation/probe.ts';
import { expected, Recorder } from '../simulation/recorder.ts';
import { CLUSTER, LAN, primary, simulate } from './cluster.ts';
import { Wiretap } from './wiretap.ts';

/** The default failure time-out. */
export const TIMEOUT_MS = 2000;

/** The name resolves to every running member. */
export const SEEDS: ChannelOptions = { ...LAN, seeds: ['members.test'], quorum: 'seeds' };

export const DATABASE: ChannelOptions = { ...LAN, database: 'postgres://simulated/test' };

/** The options of each member of a cluster with these voters. */
export const withVoters = (voters: string) => (name: string) => ({
  ...LAN,
  voters: [...voters],
  dataDir: voters.includes(name) ? 'data' : undefined,
});

export class Stage {
  readonly sim;
  readonly recorder: Recorder;
  readonly tap = new Wiretap();
  readonly probe = new Probe();
  readonly #optionsOf: (name: string) => ChannelOptions;

  constructor(options: ChannelOptions | ((name: string) => ChannelOptions) = SEEDS, network?: SimulationOptions) {
    this.sim = simulate(network);
    this.recorder = new Recorder(this.sim);
    this.#optionsOf = typeof options === 'function' ? options : () => options;
  }

  /** Starts a process and lets it connect in its own time. It gets the host and disk of an ended one of that name. */
  start(name: string, options: ChannelOptions = {}): Channel {
    const stack = (layers) => this.probe.stack(this.tap.stack(layers));
    const channel = this.sim.channel({ name, stack, ...this.#optionsOf(name), ...options });
    this.recorder.follow(channel);
    channel.connect(CLUSTER).catch(expected('CLOSED'));
    return channel;
  }

  /** Members that join in this order, and are primary. */
  async cluster(names: string): Promise<Channel[]> {
    const channels = [];
    for (const name of names) {
      const channel = this.start(name);
      await this.sim.until(() => channel.state === 'connected');
      channels.push(channel);
    }
    await this.untilPrimary(...channels);
    return channels;
  }

  untilPrimary(...channels: Channel[]) {
    return this.sim.until(() => primary(channels));
  }

  crash(channel: Channel, options?: { silent: boolean }) {
    this.recorder.crashed(channel);
    this.sim.crash(channel, options);
  }

  /** The last step of `close()` alone, which falls at this very instant. */
  leaveNow(channel: Channel) {
    this.recorder.crashed(channel);
    this.probe.leave(channel.self.name);
    channel.clock.after(TIMEOUT_MS / 4, () => this.sim.crash(channel));
  }

  /** Replaces all cuts with these. */
  split(...sides: Channel[][]) {
    this.sim.heal();
    this.sim.partition(...sides);
  }

  /** The channels queue for one lock, in this order. Each keeps it while it can, is slow to stop, and queues again. */
  async contend(...channels: Channel[]) {
    for (const channel of channels) {
      void this.#contend(channel);
      await this.sim.advance(50);
    }
  }

  /** The name of the member that holds the lock under a valid lease. */
  get holder(): string | undefined {
    const running = ({ stoppedAt, lease }) => stoppedAt === Infinity && lease?.valid;
    return this.recorder.terms.findLast(running)?.channel.self.name;
  }

  /** Resolves to the new value, or to undefined if the operation failed. */
  increment(channel: Channel) {
    return this.#count(channel, 'add', 1, (counter) => counter.increment());
  }

  read(channel: Channel) {
    return this.#count(channel, 'get', 0, (counter) => counter.get());
  }

  /** The guarantees that are broken, leaving out those that hold only once the faults have stopped. */
  unsafe(): string[] {
    return this.broken().filter((line) => !/^V[45]|^M[14].* never got/.test(line));
  }

  /** The guarantees that are broken, given that the faults have stopped. */
  broken(): string[] {
    const durable = [...this.recorder.members.keys()].every((channel) => channel.durable);
    const history = this.recorder.history({ primary: true, held: [], goodClocks: true, durable });
    // A commit may still be on its way to some copy.
    return violations(history).filter((line) => !/^R3.* ended with/.test(line));
  }

  async #contend(channel: Channel) {
    const lock = new Lock(channel, 'throne');
    const reign = async ({ token, signal }) => {
      const stopped = this.recorder.begin(channel, 'throne', token);
      await sleep(channel.clock, Infinity, signal);
      await sleep(channel.clock, TIMEOUT_MS / 4);
      stopped();
    };
    while (channel.state !== 'closing' && channel.state !== 'closed') {
      await lock.run(reign).catch(expected('LOCK_LOST', 'CLOSED'));
    }
  }

  async #count(channel: Channel, kind: string, argument: number, call: (counter: Counter) => Promise<number>) {
    let result: number | undefined;
    await this.recorder.operate(channel, 'jobs', kind, argument, async () => {
      result = await call(new Counter(channel, 'jobs', { volatile: !channel.durable }));
      return result;
    });
    return result;
  }
}

/** Fills with the payloads that the channel gets from now on. */
export function inboxOf(channel: Channel) {
  const payloads = [];
  channel.on('message', ({ payload }) => payloads.push(payload));
  return payloads;
}

/** Fills with the views that the channel installs from now on. */
export function viewsOf(channel: Channel) {
  const views = [];
  channel.on('view', (view) => views.push(view));
  return views;
}

export const upTo = (count: number) => Array.from({ length: count }, (_, index) => index);
