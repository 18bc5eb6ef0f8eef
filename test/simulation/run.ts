// What random runs and ambushes share: members that start and end, and the verdict. Once the faults have stopped,
// progress is demanded, first without the hosts that were lost and then with all. The checkers judge all that happened.
import type { Channel, ChannelOptions } from '../../src/index.ts';
import { type Simulation, violations } from '../../src/testing/index.ts';
import { type Deployment, type Losses, TIMEOUT_MS } from './deployment.ts';
import { Dns } from './dns.ts';
import { Journals } from './journals.ts';
import { Probe } from './probe.ts';
import { expected, label, Recorder } from './recorder.ts';
import type { Workload } from './workload.ts';

/** The longest back-off is four time-outs. */
const RECOVERY_MS = 20 * TIMEOUT_MS;

export interface RunOptions {
  /** Gets a line for each fault and each view. */
  log?: (line: string) => void;
  stack?: ChannelOptions['stack'];
}

export abstract class Run {
  readonly sim: Simulation;
  readonly deployment: Deployment;
  readonly options: RunOptions;
  readonly recorder: Recorder;
  readonly probe = new Probe();
  readonly dns: Dns;
  readonly slots = new Map<string, Channel>();
  readonly losses: Losses = { lost: new Set(), ended: new Set(), formed: false, wiped: false };
  workload: Workload;
  goodClocks = true;
  /** A host whose members ask nothing of the cluster, and so can leave with nothing to finish. */
  bystander: string | undefined;
  /** With seeds, DNS does not excuse a member that is gone for good, so an operator may have to. */
  scaledAway = false;
  readonly #journals = new Journals();
  #failure: unknown;

  constructor(sim: Simulation, deployment: Deployment, options: RunOptions) {
    this.sim = sim;
    this.deployment = deployment;
    this.options = options;
    this.recorder = new Recorder(sim);
    // A host is listed from before its member starts until after that has ended.
    this.dns = new Dns(sim, () => [...new Set([...deployment.names, ...this.running.map(({ self }) => self.name)])]);
  }

  abstract misbehave(): Promise<void>;

  get running() {
    return [...this.slots.values()].filter((channel) => this.sim.isRunning(channel));
  }

  get able() {
    return this.running.filter((channel) => channel.state === 'connected' && !this.isStill(channel));
  }

  /** Resolves to the guarantees that the run broke. */
  async judge(): Promise<string[]> {
    try {
      await this.misbehave();
      await this.#stopFaults();
      if (await this.#goOnWithoutLost()) await this.#recover();
      return [...violations(this.#history()), ...this.#journals.violations()];
    } catch (error) {
      return [`Crash: ${error.cause?.stack ?? error.stack}`];
    } finally {
      await this.sim.close();
    }
  }

  /** Whether its application can do nothing now. */
  isStill(channel: Channel) {
    return this.sim.isPaused(channel) || this.sim.isBusy(channel);
  }

  start(name: string, unusual: ChannelOptions = {}) {
    const { sim, probe } = this;
    const { stack = (layers) => layers } = this.options;
    const skewMs = this.goodClocks ? 0 : sim.random.between(-1e6, 1e6);
    const options = {
      ...this.deployment.optionsFor(name),
      ...unusual,
      thread: true,
      maxBlockedMs: 1.75 * (unusual.failureTimeoutMs ?? TIMEOUT_MS),
      stack: (layers) => probe.stack(stack(this.#journals.stack(layers))),
    };
    this.adopt(name, sim.channel(options, { rate: sim.random.between(0.995, 1.005), skewMs }));
  }

  adopt(name: string, channel: Channel) {
    const who = label(channel.self);
    this.slots.set(name, channel);
    this.recorder.follow(channel);
    this.log(`${who} starts`);
    if (this.options.log) {
      channel.on('view', (view) =>
        this.log(`  ${who}: ${view} ${view.cause} ${view.primary ? 'primary' : channel.status().reason}`),
      );
      channel.on('reset', (founding) => this.log(`  ${who}: founding ${founding}`));
    }
    channel.on('close', (error) => error && this.detach(Promise.reject(error)));
    this.detach(channel.connect('test').catch(expected('CLOSED')));
    if (name !== this.bystander) this.detach(this.workload.start(channel));
  }

  startMissing() {
    for (const name of this.deployment.names) {
      const channel = this.slots.get(name);
      if (!this.losses.lost.has(name) && !(channel && this.sim.isRunning(channel))) this.start(name);
    }
  }

  crash(channel: Channel, silent: boolean) {
    this.log(`${label(channel.self)} ${silent ? 'loses power' : 'is killed'}`);
    this.losses.ended.add(channel.self.name);
    this.recorder.crashed(channel);
    this.sim.crash(channel, { silent });
  }

  leave(channel: Channel) {
    this.log(`${label(channel.self)} leaves`);
    this.losses.ended.add(channel.self.name);
    this.detach(this.recorder.close(channel));
  }

  together() {
    const { running } = this;
    return running.every(({ view }) => view.id === running[0].view.id && view.members.length === running.length);
  }

  settled() {
    const held = (resource) =>
      this.recorder.terms.some(
        (term) => term.resource === resource && term.stoppedAt === Infinity && term.lease?.valid,
      );
    return this.together() && this.running.every(({ lease }) => lease) && this.#held.every(held);
  }

  /** Resolves to whether `condition` came to hold. */
  async settle(limitMs: number, condition = () => this.settled()) {
    for (const end = this.sim.now + limitMs; !condition(); await this.sim.advance(50)) {
      if (this.sim.now > end) return false;
    }
    return true;
  }

  /** The run fails if `promise` rejects. */
  detach(promise) {
    promise?.catch((error) => {
      this.#failure ??= error;
    });
  }

  log(line: string) {
    this.options.log?.(`${this.sim.now.toFixed(1).padStart(9)} ${line}`);
  }

  /** Mends what a kind of run has broken beside the links. */
  protected mend() {}

  get #held() {
    return this.workload.held(this.running.filter(({ self }) => self.name !== this.bystander).length);
  }

  async #stopFaults() {
    const { sim } = this;
    this.log('the faults stop');
    sim.heal();
    Object.assign(sim.network, { loss: 0, duplication: 0, multicast: true, jitterMs: 0 });
    this.dns.mend();
    this.mend();
    await sim.until(() => this.running.every((channel) => channel.state !== 'closing' && !this.isStill(channel)));
    this.workload.calm();
    this.startMissing();
  }

  /** Resolves to false if the rest do not get as far as their setting promises. The history then shows that. */
  async #goOnWithoutLost() {
    const { lost } = this.losses;
    if (lost.size === 0) return true;
    const promised = this.deployment.promisesLeader(this.losses);
    const excused = () =>
      !promised || (this.deployment.mayLackOutsiders(this.losses) && this.running[0].status().reason === 'minority');
    if (!(await this.settle(RECOVERY_MS, () => (excused() ? this.together() : this.settled())))) return false;
    if (!excused()) await this.#readEverywhere();
    this.log(`${[...lost].join('')} come back after all`);
    lost.clear();
    this.startMissing();
    return true;
  }

  async #recover() {
    const { sim } = this;
    // A suspicion that was already ripe may still cost one more view.
    for (let calm = false, tries = 0; !calm && tries < 5; tries++) {
      if (!(await this.settle(RECOVERY_MS)) && !(await this.#forceIfStranded())) return;
      const views = this.running.map(({ view }) => view);
      await sim.advance(400);
      await this.#readEverywhere();
      calm = this.settled() && this.running.every(({ view }, index) => view === views[index]);
    }
    await this.workload.finish(this);
    // What a slow link has queued is still on its way after the link is mended.
    await this.settle(RECOVERY_MS, () => this.recorder.allDelivered());
    // Services go on writing, so copies are equal only between two commits.
    await this.settle(RECOVERY_MS, () => this.settled() && this.recorder.copiesAgree());
  }

  /** A read does not return while a view change is still under way. */
  #readEverywhere() {
    return this.sim.run(Promise.all(this.running.map((channel) => this.workload.count(channel, 'get', RECOVERY_MS))));
  }

  async #forceIfStranded() {
    const [first] = this.running;
    const stranded = this.scaledAway && this.deployment.setting === 'seeds' && first.status().reason === 'minority';
    if (!stranded || !this.together()) return false;
    this.log('an operator forces the view');
    await first.admin.forcePrimary();
    return this.settle(RECOVERY_MS);
  }

  #history() {
    if (this.#failure) throw this.#failure;
    const { goodClocks, deployment } = this;
    for (const channel of this.running) {
      this.log(`${label(channel.self)} ends in ${channel.view} ${channel.status().why ?? ''}`);
    }
    return this.recorder.history({
      primary: deployment.promisesLeader(this.losses),
      held: this.#held,
      // An arbiter keeps tokens rising only together with a storage.
      goodClocks: goodClocks || (deployment.hasArbiter && deployment.durable),
      durable: deployment.durable,
    });
  }
}
