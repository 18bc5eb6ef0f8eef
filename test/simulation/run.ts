// One random run. The seed picks the deployment, the fault rates and the faults. Then the faults stop, progress is
// demanded, and the checkers judge all that happened.
import type { Channel, ChannelOptions } from '../../src/index.ts';
import { Simulation, violations } from '../../src/testing/index.ts';
import { ambush, FAULTS } from './faults.ts';
import { expected, label, Recorder } from './recorder.ts';
import { ALWAYS_HELD, Workload } from './workload.ts';

export const SETTINGS = ['host', 'seeds', 'count', 'voters'] as const;
const TIMEOUT_MS = 2000;
const HOSTS = [...'abcde'];
/** The longest back-off is four time-outs. */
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

export class Run {
  readonly sim: Simulation;
  readonly options: RunOptions;
  readonly setting: string;
  readonly recorder: Recorder;
  readonly workload: Workload;
  /** The hosts on which a member should run. */
  readonly names: string[];
  readonly voters: string[];
  readonly slots = new Map<string, Channel>();
  readonly goodClocks: boolean;
  readonly unicast: boolean;
  /** With seeds, hosts come and go through DNS. With voters, every host has a disk and the list changes. */
  readonly elastic: boolean;
  /** A host whose members ask nothing of the cluster, and so can leave with nothing to finish. */
  readonly bystander: string | undefined;
  wiped = false;
  /** With seeds, DNS does not excuse a member that is gone for good, so an operator may have to. */
  scaledAway = false;
  failure: unknown;

  constructor(seed: number, options: RunOptions) {
    this.sim = new Simulation({ seed });
    const { random, network } = this.sim;
    this.options = options;
    this.setting = options.setting ?? SETTINGS[seed % SETTINGS.length];
    this.recorder = new Recorder(this.sim);
    this.workload = new (options.workload ?? Workload)(this.recorder);
    this.names = HOSTS.slice(0, random.pick([2, 3, 3, 3, 4, 5]));
    this.voters = this.names.slice(0, random.pick([3, 3, 5]));
    this.goodClocks = random.chance(0.5);
    this.unicast = random.chance(0.15);
    this.elastic = ['seeds', 'voters'].includes(this.setting) && random.chance(0.35);
    this.bystander = !this.elastic && this.names.length > 2 && random.chance(0.3) ? this.names.at(-1) : undefined;
    // A host is listed from before its member starts until after that has ended.
    this.sim.dns = () =>
      [...new Set([...this.names, ...this.running.map(({ self }) => self.name)])].map((name) => this.sim.hostOf(name));
    network.loss = random.pick([0, 0, 0, 0.01, 0.05, 0.2]);
    network.duplication = random.pick([0, 0, 0.05]);
    network.delayMs = random.pick([0.1, 0.1, 1, 5]);
    network.jitterMs = random.pick([0, 0.5, 5, 40]);
    this.log(
      `${this.elastic ? 'elastic ' : ''}${this.setting}, ${this.names.length} hosts, ${JSON.stringify(network)}`,
    );
  }

  get running() {
    return [...this.slots.values()].filter((channel) => this.sim.isRunning(channel));
  }

  get spareHosts() {
    return HOSTS.filter((name) => !this.names.includes(name) && !this.running.some(({ self }) => self.name === name));
  }

  get able() {
    return this.running.filter((channel) => channel.state === 'connected' && !this.sim.isPaused(channel));
  }

  async misbehave() {
    const { sim } = this;
    const { random } = sim;
    const faults = Object.keys(FAULTS).filter((fault) => fault !== 'resize' && random.chance(0.65));
    if (this.elastic) faults.push('resize', 'resize', 'resize');
    for (const name of this.names) {
      this.start(name);
      await sim.advance(random.pick([0, 0, 5, 100]));
    }
    if (random.chance(0.8)) await this.settle(2 * TIMEOUT_MS);
    // A large registry takes the path on which joiners fetch it after the view change.
    if (random.chance(0.15)) this.detach(this.able[0]?.registry.put('ballast', Buffer.alloc(66_000)).catch(() => {}));

    // An ambush takes long, so few faults follow it.
    const ambushed = this.names.length > 2 && this.settled() && random.chance(this.bystander ? 0.6 : 0.2);
    if (ambushed) await ambush(this);

    for (let round = random.pick(ambushed ? [0, 2] : [4, 8, 12]); round > 0; round--) {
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
      if (!(await this.settle(RECOVERY_MS)) && !(await this.forceIfStranded())) return;
      const views = this.running.map(({ view }) => view);
      await sim.advance(400);
      // A read does not return while a view change is still under way.
      await sim.run(Promise.all(this.running.map((channel) => this.workload.count(channel, 'get', RECOVERY_MS))));
      calm = this.settled() && this.running.every(({ view }, index) => view === views[index]);
    }
    await sim.until(() => this.settled(), { timeoutMs: RECOVERY_MS }).catch(expected('TIMEOUT'));
  }

  async forceIfStranded() {
    const [first] = this.running;
    if (!this.scaledAway || !first.status().why?.includes('are missing')) return false;
    if (first.view.members.length < this.running.length) return false;
    this.log('an operator forces the view');
    await first.admin.forcePrimary();
    return this.settle(RECOVERY_MS);
  }

  history() {
    if (this.failure) throw this.failure;
    const { goodClocks, setting } = this;
    for (const channel of this.running)
      this.log(`${label(channel.self)} ends in ${channel.view} ${channel.status().why ?? ''}`);
    return this.recorder.history({
      primary: true,
      held: ALWAYS_HELD,
      goodClocks,
      durable: setting === 'voters' || setting === 'host',
    });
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
    const { sim } = this;
    const able = this.able.filter(({ self }) => self.name !== this.bystander);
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
    if (name !== this.bystander) this.detach(this.workload.start(channel));
  }

  startMissing() {
    for (const name of this.names) if (!this.sim.isRunning(this.slots.get(name))) this.start(name);
  }

  optionsFor(name: string): ChannelOptions {
    const { names, voters, setting, unicast, elastic } = this;
    const common = { name, stack: this.options.stack, multicast: !unicast };
    if (setting === 'host') return common;
    const seeds = unicast || setting === 'seeds' ? names.map((other) => this.sim.hostOf(other)) : [];
    const lan = { ...common, bind: 'eth0', secret: 'a secret of the simulation', port: 7800, seeds };
    if (setting === 'voters') return { ...lan, voters, dataDir: elastic || voters.includes(name) ? 'data' : undefined };
    if (elastic) return { ...lan, quorum: 'seeds', seeds: ['members.test'] };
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
