// One random run. The seed picks the deployment, the services, the fault rates and the faults.
import { Simulation } from '../../src/testing/index.ts';
import { Deployment, HOSTS, SETTINGS, type Setting, TIMEOUT_MS } from './deployment.ts';
import { EXTRAS } from './extras/index.ts';
import { ENDINGS, FAULTS, falseStart } from './faults.ts';
import { openingOf } from './long-faults/copies.ts';
import { firstStartOf } from './long-faults/first-starts.ts';
import { dealLongFaults } from './long-faults/index.ts';
import { expected } from './recorder.ts';
import { Run, type RunOptions } from './run.ts';
import { Services } from './services.ts';
import { Workload } from './workload.ts';

const MAX_HOSTS = 5;

export interface RandomRunOptions extends RunOptions {
  /** By default they take turns. */
  setting?: Setting;
  /** These faults in place of the seed's choice. */
  faults?: string[];
  /** This service beside the usual ones, in place of the seed's choice. */
  extra?: keyof typeof EXTRAS;
}

export const replayCommand = (seed: number, { setting, extra }: RandomRunOptions = {}) =>
  `npm run simulate -- --seed ${seed}${setting ? ` --setting ${setting}` : ''}${extra ? ` --extra ${extra}` : ''} --verbose`;

/** Resolves to the guarantees that the run broke. */
export const randomRun = (seed: number, options: RandomRunOptions = {}) => new RandomRun(seed, options).judge();

export class RandomRun extends Run {
  /** These undo the faults that `heal()` does not. */
  readonly repairs: (() => void)[] = [];
  readonly #faults: string[];
  readonly #opening: ((run: RandomRun) => Promise<void>) | undefined;
  readonly #firstStart: ((run: RandomRun) => Promise<void>) | undefined;

  constructor(seed: number, options: RandomRunOptions) {
    const sim = new Simulation({ seed });
    const { random, network } = sim;
    const setting = options.setting ?? SETTINGS[seed % SETTINGS.length];
    const opening = openingOf(seed, setting);
    const firstStart = opening ? undefined : firstStartOf(seed, setting);
    const size = firstStart ? MAX_HOSTS : random.pick(opening ? [4, MAX_HOSTS] : [2, 3, 3, 3, 4, MAX_HOSTS]);
    const deployment = new Deployment(setting, size);
    super(sim, deployment, options);
    this.#opening = opening;
    this.#firstStart = firstStart;
    const { names } = deployment;
    deployment.voters = names.slice(0, firstStart ? 3 : random.pick([3, 3, 5]));
    deployment.unicast = random.chance(deployment.hasArbiter ? 0.5 : 0.15);
    deployment.elastic = setting !== 'count' && !firstStart && random.chance(0.35);
    deployment.arbiterLeaseMs = random.pick([1, 1, 5]) * TIMEOUT_MS;
    this.goodClocks = random.chance(0.5);
    this.dns.cacheMs = random.pick([0, 0, 5000, 30_000]);
    this.bystander = !deployment.elastic && names.length > 2 && random.chance(0.3) ? names.at(-1) : undefined;
    network.loss = random.pick([0, 0, 0, 0.01, 0.05, 0.2]);
    network.duplication = random.pick([0, 0, 0.05]);
    network.delayMs = random.pick([0.1, 0.1, 1, 5]);
    network.jitterMs = random.pick([0, 0.5, 5, 40]);

    // Where only lost hosts ever end, more settings promise a leader without them.
    const spared = random.chance(0.15) ? ENDINGS : [];
    const faults = Object.keys(FAULTS).filter((fault) => !spared.includes(fault) && random.chance(0.5));
    this.#faults = options.faults ?? [...faults, 'heal', ...Array(deployment.elastic ? 4 : 0).fill('resize')];

    const fitting = Object.keys(EXTRAS).filter((name) => EXTRAS[name].fits?.(this) ?? true);
    const wanted = options.extra ?? (random.chance(0.5) && random.pick(fitting));
    const extra = fitting.find((name) => name === wanted);
    this.workload = new Workload(this.recorder, new Services(this.recorder), extra && new EXTRAS[extra](this));
    this.log(`${JSON.stringify({ ...deployment, extra, dnsCacheMs: this.dns.cacheMs, ...network })}`);
  }

  get spareHosts() {
    const used = [...this.deployment.names, ...this.running.map(({ self }) => self.name)];
    return HOSTS.slice(0, MAX_HOSTS).filter((name) => !used.includes(name) && !this.losses.lost.has(name));
  }

  /** With `quorum: 'seeds'`, hosts that start cut off while DNS omits a running one may found beside it. */
  get mayStart() {
    const listed = this.dns.answer() ?? [];
    const omitted = this.dns.distort || this.running.some(({ self }) => !listed.includes(self.name));
    return this.deployment.setting !== 'seeds' || !omitted;
  }

  async misbehave() {
    const { sim } = this;
    const { random } = sim;
    const { names, setting } = this.deployment;
    if (setting === 'database' && random.chance(0.2)) await falseStart(this);
    if (this.#firstStart) {
      await this.#firstStart(this);
      sim.heal();
      this.startMissing();
    }
    for (const name of names.filter((name) => !this.slots.has(name))) {
      this.start(name);
      await sim.advance(random.pick([0, 0, 5, 100]));
    }
    if (random.chance(0.8) && (await this.settle(2 * TIMEOUT_MS + 1.5 * this.deployment.arbiterLeaseMs))) {
      this.losses.formed = true;
    }
    // A large registry takes the path on which joiners fetch it after the view change.
    if (random.chance(0.15)) this.detach(this.able[0]?.registry.put('ballast', Buffer.alloc(66_000)).catch(() => {}));

    // These take long, so few faults follow them.
    const opened = this.#opening && this.settled();
    if (opened) await this.#opening(this);
    const dealt = await dealLongFaults(this);

    for (let round = random.pick(opened || dealt ? [0, 2] : [4, 8, 12]); round > 0; round--) {
      this.#act();
      await sim.advance(random.pick([0, 0.2, 1, 3]) * sim.network.delayMs + random.pick([0, 0, 1]));
      if (this.running.length > 0) await FAULTS[random.pick(this.#faults)](this);
      if (random.chance(0.4) && this.mayStart) this.startMissing();
      this.#act();
      // Most trouble comes from a second fault in the middle of a view change.
      if (random.chance(0.4)) await this.#nextBallot();
      else await sim.advance(random.pick([1, 20, 300, 1200, 2100, 2600, 6000]) * random.between(0.8, 1.2));
    }
  }

  /** The oldest members are the likeliest victims, as their loss is the hardest. */
  victim() {
    const { running, sim } = this;
    const any = sim.random.pick(running);
    const coordinator = running.find((channel) => channel.self.id === any.view.coordinator.id);
    return (sim.random.chance(0.4) && coordinator) || any;
  }

  sides() {
    const all = [...this.slots.values()];
    const first = [this.victim()];
    for (const channel of all) if (!first.includes(channel) && this.sim.random.chance(0.25)) first.push(channel);
    return [first, all.filter((channel) => !first.includes(channel))];
  }

  override mend() {
    for (const repair of this.repairs.splice(0)) repair();
  }

  /** Waits until a few steps into the next view change. */
  async #nextBallot() {
    const { sim, probe } = this;
    const due = probe.steps.length + sim.random.between(0, 4 * this.deployment.names.length);
    await sim.until(() => probe.steps.length > due, { timeoutMs: 1.3 * TIMEOUT_MS }).catch(expected('TIMEOUT'));
  }

  #act() {
    const { random } = this.sim;
    const able = this.able.filter(({ self }) => self.name !== this.bystander);
    for (let count = able.length > 0 ? 3 : 0; count > 0; count--) this.detach(this.workload.act(random.pick(able)));
  }
}
