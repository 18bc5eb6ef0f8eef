// One random run. The seed picks the deployment, the fault rates and the faults. Then the faults stop, progress is
// demanded, and the checkers judge all that happened.
import type { Channel, ChannelOptions } from '../../src/index.ts';
import { Simulation, violations } from '../../src/testing/index.ts';
import { expected, label, Recorder } from './recorder.ts';
import { ALWAYS_HELD, Workload } from './workload.ts';

export const SETTINGS = ['host', 'seeds', 'count', 'voters'] as const;
const TIMEOUT_MS = 2000;
/** The longest back-off is eight time-outs. */
const RECOVERY_MS = 20 * TIMEOUT_MS;

export interface RunOptions {
  setting?: (typeof SETTINGS)[number];
  /** Gets a line for each fault and each view. */
  log?: (line: string) => void;
  stack?: ChannelOptions['stack'];
  workload?: typeof Workload;
}

export const replayCommand = (seed: number, setting?: string) =>
  `npm run simulate -- --seed ${seed}${setting ? ` --setting ${setting}` : ''} --verbose`;

/** Resolves to the guarantees that the run broke. */
export async function randomRun(seed: number, options: RunOptions = {}): Promise<string[]> {
  const run = new Run(seed, options);
  try {
    await run.misbehave();
    await run.recover();
    return violations(run.history());
  } catch (error) {
    return [`Crash: ${error.cause?.stack ?? error.stack}`];
  } finally {
    await run.sim.close();
  }
}

class Run {
  readonly sim: Simulation;
  readonly options: RunOptions;
  readonly setting: string;
  readonly recorder: Recorder;
  readonly workload: Workload;
  readonly names: string[];
  readonly voters: string[];
  readonly slots = new Map<string, Channel>();
  readonly goodClocks: boolean;
  readonly unicast: boolean;
  wiped = false;
  failure: unknown;

  constructor(seed: number, options: RunOptions) {
    this.sim = new Simulation({ seed });
    const { random, network } = this.sim;
    this.options = options;
    this.setting = options.setting ?? SETTINGS[seed % SETTINGS.length];
    this.recorder = new Recorder(this.sim);
    this.workload = new (options.workload ?? Workload)(this.recorder);
    this.names = [...'abcde'].slice(0, random.pick([2, 3, 3, 3, 4, 5]));
    this.voters = this.names.slice(0, random.pick([3, 3, 5]));
    this.goodClocks = random.chance(0.5);
    this.unicast = random.chance(0.15);
    network.loss = random.pick([0, 0, 0, 0.01, 0.05, 0.2]);
    network.duplication = random.pick([0, 0, 0.05]);
    network.delayMs = random.pick([0.1, 0.1, 1, 5]);
    network.jitterMs = random.pick([0, 0.5, 5, 40]);
    this.log(`${this.setting}, ${this.names.length} hosts, ${JSON.stringify(network)}`);
  }

  get running() {
    return [...this.slots.values()].filter((channel) => this.sim.isRunning(channel));
  }

  get able() {
    return this.running.filter((channel) => channel.state === 'connected' && !this.sim.isPaused(channel));
  }

  async misbehave() {
    const { sim } = this;
    const { random } = sim;
    const faults = Object.keys(FAULTS).filter(() => random.chance(0.65));
    for (const name of this.names) {
      this.start(name);
      await sim.advance(random.pick([0, 0, 5, 100]));
    }
    if (random.chance(0.8)) await this.settle(2 * TIMEOUT_MS);
    // A large registry takes the path on which joiners fetch it after the view change.
    if (random.chance(0.15)) this.detach(this.able[0]?.registry.put('ballast', Buffer.alloc(66_000)).catch(() => {}));

    for (let round = random.pick([4, 8, 12]); round > 0; round--) {
      this.act();
      await sim.advance(random.pick([0, 0.2, 1, 3]) * sim.network.delayMs + random.pick([0, 0, 1]));
      if (this.running.length > 0) FAULTS[random.pick(faults.length > 0 ? faults : ['crash'])](this);
      if (random.chance(0.4)) this.startMissing();
      this.act();
      // Most trouble comes from a second fault in the middle of a view change.
      if (random.chance(0.4)) await this.nextBallot();
      else await sim.advance(random.pick([1, 20, 300, 1200, 2100, 2600]) * random.between(0.8, 1.2));
    }
  }

  async recover() {
    const { sim } = this;
    this.log('the faults stop');
    sim.heal();
    Object.assign(sim.network, { loss: 0, duplication: 0, multicast: true, jitterMs: 0 });
    await sim.until(() => this.running.every((channel) => channel.state !== 'closing' && !sim.isPaused(channel)));
    this.startMissing();
    // A suspicion that was already ripe may still cost one more view.
    for (let calm = false, tries = 0; !calm && tries < 5; tries++) {
      if (!(await this.settle(RECOVERY_MS))) return;
      const views = this.running.map(({ view }) => view);
      for (const channel of this.running) this.detach(this.workload.count(channel, 'get', RECOVERY_MS));
      await sim.advance(400);
      calm = this.settled() && this.running.every(({ view }, index) => view === views[index]);
    }
    await sim.until(() => this.settled(), { timeoutMs: RECOVERY_MS }).catch(expected('TIMEOUT'));
  }

  history() {
    if (this.failure) throw this.failure;
    const { goodClocks, setting } = this;
    for (const channel of this.running)
      this.log(`${label(channel.self)} ends in ${channel.view} ${channel.status().why ?? ''}`);
    return this.recorder.history({ primary: true, held: ALWAYS_HELD, goodClocks, durable: setting === 'voters' });
  }

  settled() {
    const { running, recorder } = this;
    const [first] = running;
    const together = ({ view, lease }) => lease && view.id === first.view.id && view.members.length === running.length;
    const held = (resource) =>
      recorder.terms.some((term) => term.resource === resource && term.stoppedAt === Infinity && term.lease?.valid);
    return running.every(together) && ALWAYS_HELD.every(held);
  }

  async settle(limitMs: number) {
    for (const end = this.sim.now + limitMs; !this.settled(); await this.sim.advance(50)) {
      if (this.sim.now > end) return false;
    }
    return true;
  }

  /** Waits until a few packets into the next view change. */
  async nextBallot() {
    const { sim } = this;
    let left = Math.floor(sim.random.between(1, 6 * this.names.length));
    const stop = sim.intercept(({ bytes }) => {
      if ((bytes as Buffer).includes('control')) left--;
    });
    await sim.until(() => left <= 0, { timeoutMs: 1.3 * TIMEOUT_MS }).catch(expected('TIMEOUT'));
    stop();
  }

  act() {
    const { able, sim } = this;
    for (let count = able.length > 0 ? 2 : 0; count > 0; count--) this.detach(this.workload.act(sim.random.pick(able)));
  }

  start(name: string) {
    const { sim } = this;
    const skewMs = this.goodClocks ? 0 : sim.random.between(-1e6, 1e6);
    const channel = sim.channel(this.optionsFor(name), { rate: sim.random.between(0.995, 1.005), skewMs });
    this.adopt(name, channel);
  }

  adopt(name: string, channel: Channel) {
    this.slots.set(name, channel);
    this.recorder.follow(channel);
    this.log(`${label(channel.self)} starts`);
    if (this.options.log) {
      channel.on('view', (view) =>
        this.log(
          `  ${label(channel.self)}: ${view} ${view.cause} ${view.primary ? 'primary' : channel.status().reason}`,
        ),
      );
      channel.on('reset', (founding) => this.log(`  ${label(channel.self)}: founding ${founding}`));
    }
    this.detach(channel.connect('test').catch(expected('CLOSED')));
    this.detach(this.workload.start(channel));
  }

  startMissing() {
    for (const [name, channel] of this.slots) if (!this.sim.isRunning(channel)) this.start(name);
  }

  optionsFor(name: string): ChannelOptions {
    const { names, voters, setting, unicast } = this;
    const common = { name, stack: this.options.stack, multicast: !unicast };
    if (setting === 'host') return common;
    const seeds = unicast || setting === 'seeds' ? names.map((other) => this.sim.hostOf(other)) : [];
    const lan = { ...common, bind: 'eth0', secret: 'a secret of the simulation', port: 7800, seeds };
    if (setting === 'voters') return { ...lan, voters, dataDir: voters.includes(name) ? 'data' : undefined };
    return { ...lan, quorum: setting === 'seeds' ? 'seeds' : Math.floor(names.length / 2) + 1 };
  }

  /** The oldest members are the likeliest victims, as their loss is the hardest. */
  victim() {
    const { running, sim } = this;
    const any = sim.random.pick(running);
    const coordinator = running.find((channel) => channel.self.id === any.view.coordinator.id);
    return (sim.random.chance(0.4) && coordinator) || any;
  }

  crash(channel: Channel, silent: boolean) {
    this.log(`${label(channel.self)} ${silent ? 'loses power' : 'is killed'}`);
    this.recorder.crashed(channel);
    this.sim.crash(channel, { silent });
  }

  sides() {
    const all = [...this.slots.values()];
    const first = [this.victim()];
    for (const channel of all) if (!first.includes(channel) && this.sim.random.chance(0.25)) first.push(channel);
    return [first, all.filter((channel) => !first.includes(channel))];
  }

  detach(promise) {
    promise?.catch((error) => {
      this.failure ??= error;
    });
  }

  log(line: string) {
    this.options.log?.(`${this.sim.now.toFixed(1).padStart(9)} ${line}`);
  }
}

const namesOf = (channels: Channel[]) => channels.map(({ self }) => self.name).join('');

const FAULTS: Record<string, (run: Run) => void> = {
  crash: (run) => run.crash(run.victim(), false),
  powerCut: (run) => run.crash(run.victim(), true),
  blackout(run) {
    if (run.sim.random.chance(0.3)) for (const channel of run.running) run.crash(channel, true);
  },
  leave(run) {
    const victim = run.victim();
    if (run.sim.isPaused(victim)) return;
    run.log(`${label(victim.self)} leaves`);
    run.detach(victim.close());
  },
  pause(run) {
    const [victim, forMs] = [run.victim(), run.sim.random.pick([300, 1600, 2100, 5000])];
    run.log(`${label(victim.self)} pauses for ${forMs}`);
    run.sim.pause(victim, forMs);
  },
  split(run) {
    const [left, right] = run.sides();
    run.log(`split ${namesOf(left)} | ${namesOf(right)}`);
    run.sim.heal();
    run.sim.partition(left, right);
  },
  oneWay(run) {
    const [from, to] = run.sim.random.chance(0.5) ? run.sides() : run.sides().reverse();
    run.log(`block ${namesOf(from)} > ${namesOf(to)}`);
    run.sim.block(from, to);
  },
  cutLink(run) {
    const [a, b] = [run.victim(), run.sim.random.pick(run.running)];
    run.log(`cut ${namesOf([a, b])}`);
    run.sim.partition([a], [b]);
  },
  heal(run) {
    run.log('heal');
    run.sim.heal();
  },
  multicast(run) {
    run.sim.network.multicast = !run.sim.network.multicast;
    run.log(`multicast ${run.sim.network.multicast}`);
  },
  clockJump(run) {
    if (!run.goodClocks) run.sim.skew(run.victim(), run.sim.random.between(-1e7, 1e7));
  },
  /** One disk of three or more, and only once all have the state, as more would break the guarantee's condition. */
  wipe(run) {
    const seated = (channel) => channel.status().voters?.every(({ voting }) => voting) && channel.lease;
    const whole = run.running.length === run.names.length && run.running.every(seated);
    const victim = run.victim();
    if (run.wiped || run.voters.length < 3 || !whole) return;
    run.wiped = true;
    run.crash(victim, false);
    run.log('and its disk is wiped');
    run.adopt(victim.self.name, run.sim.restart(victim, { wipe: true }));
  },
};
