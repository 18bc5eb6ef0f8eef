// One ambush: a cluster goes through a fixed schedule, and faults strike at chosen steps of its ballots. The simulator
// is deterministic, so a run with no strike shows which steps there are.
//
// Three to seven members keep writing through a split or restart, and the heal. At each step, the member that takes it
// leaves, is killed, loses power or pauses, both before and after its packets go out. Where the proposer speaks to all,
// so does each other member. Pairs of strikes are sampled.
import { sleep } from '../../src/common/wait.ts';
import type { Channel } from '../../src/index.ts';
import { Simulation } from '../../src/testing/index.ts';
import { Deployment, type Setting, TIMEOUT_MS } from './deployment.ts';
import type { BallotStep } from './probe.ts';
import { label } from './recorder.ts';
import { Run, type RunOptions } from './run.ts';
import { Services } from './services.ts';
import { SHAPES } from './shapes.ts';
import { Workload } from './workload.ts';

export const DEEDS = ['leave', 'kill', 'power', 'pause'] as const;

/** Long enough for a side to wait out the arbiter's lease. */
const SPLIT_MS = 4.5 * TIMEOUT_MS;
const WRITE_EVERY_MS = 2000;

export interface Strike {
  /** Counts the steps of all members, from the start of the shape. */
  at: number;
  victim: string;
  deed: (typeof DEEDS)[number];
  /** Whether it falls between the victim's step and the packets of that step. */
  early: boolean;
}

export interface Plan {
  setting: Setting;
  size: number;
  shape: keyof typeof SHAPES;
  seed: number;
  strikes: Strike[];
}

/** Where a strike falls. Two that fall alike, with one victim and one deed, give the same run. */
export interface Fall {
  /** It moves on with the simulator's tasks, and with each write that is dealt between them. */
  moment: number;
  /** How many of the victim's frames it keeps back. */
  held: number;
}

/** A step at which a fault could have struck. */
export interface Opening extends BallotStep {
  running: string[];
  early?: Fall;
  /** There is none if the member stopped before its disk had answered. */
  late?: Fall;
}

export class Ambush extends Run {
  readonly steps: Opening[] = [];
  readonly #plan: Plan;
  /** Strikes and writes whose moment has come. Each is dealt between two tasks of the simulator. */
  readonly #due: (() => void)[] = [];
  #moment = 0;
  #writing = true;

  constructor(plan: Plan, options: RunOptions = {}) {
    const sim = new Simulation({ seed: plan.seed, delayMs: 1, jitterMs: 0.5 });
    super(sim, new Deployment(plan.setting, plan.size), options);
    this.#plan = plan;
    this.workload = new Workload(this.recorder, new Services(this.recorder, { throne: 'lock', cron: false }));
  }

  async misbehave() {
    const { sim, probe } = this;
    await this.#form();

    probe.onStep = (step) => this.#onStep(step);
    for (const channel of this.running) this.detach(this.#keepWriting(channel));
    // The first writes are then half-way to their commit.
    await sim.advance(1.5 * sim.network.delayMs);
    this.log(`the shape ${this.#plan.shape}`);
    await SHAPES[this.#plan.shape](this, this.running);
    await this.#pass(SPLIT_MS, () => false);
    this.log('heal');
    sim.heal();
    await this.#pass(2 * TIMEOUT_MS, () => this.settled());
    probe.onStep = () => {};
    this.#writing = false;
  }

  /** All but the first join in a ballot or two, as no strike falls here. They start far enough apart to keep their order. */
  async #form() {
    const { sim } = this;
    const [first, ...rest] = this.deployment.names;
    this.start(first);
    await sim.until(() => this.slots.get(first).state === 'connected');
    for (const name of rest) {
      this.start(name);
      await sim.advance(2 * sim.network.delayMs);
    }
    await sim.until(() => this.settled());
    await sim.advance(TIMEOUT_MS / 10);
    this.losses.formed = true;
  }

  async #keepWriting(channel: Channel) {
    while (this.#writing) {
      this.#write(channel);
      await sleep(channel.clock, WRITE_EVERY_MS * this.sim.random.between(0.5, 1.5));
    }
  }

  #write(channel: Channel | undefined) {
    if (!this.able.includes(channel)) return;
    this.recorder.send(channel, this.sim.random.pick(['group', 'total']), 8);
    this.detach(this.workload.count(channel, 'add', 10 * TIMEOUT_MS));
  }

  #writeAnywhere() {
    this.#moment++;
    this.#write(this.sim.random.pick(this.able));
  }

  async #pass(limitMs: number, done: () => boolean) {
    const { sim } = this;
    for (const end = sim.now + limitMs; sim.now < end && !done(); ) {
      const lookAt = sim.now + 100;
      await sim.until(() => this.#due.length > 0 || sim.now >= lookAt);
      this.#moment++;
      for (const deal of this.#due.splice(0)) deal();
    }
  }

  #onStep(step: BallotStep) {
    const { probe } = this;
    const running = this.running.map(({ self }) => self.name).filter((name) => !this.losses.lost.has(name));
    const opening: Opening = { ...step, running };
    const index = this.steps.push(opening) - 1;
    this.log(`    ${index}: ${step.member} ${step.step} ${step.proposer}|${step.ballot}`);
    // So that no ballot finds all writes committed.
    if (step.step === 'prepare') this.#due.push(() => this.#writeAnywhere());

    const strike = this.#plan.strikes.find(({ at }) => at === index);
    const release = strike?.early ? probe.hold(strike.victim) : undefined;
    const sentBefore = probe.framesSentBy(step.member);
    this.#due.push(() => {
      opening.early = { moment: this.#moment, held: probe.framesSentBy(step.member) - sentBefore };
      if (strike?.early) this.#deal(strike, release);
    });
    const late = () => {
      opening.late = { moment: this.#moment, held: 0 };
      if (strike && !strike.early) this.#deal(strike);
    };
    probe.whenSynced(step.member, () => this.#due.push(late));
  }

  #deal({ victim: name, deed }: Strike, release?: () => void) {
    const { sim } = this;
    const victim = this.slots.get(name);
    if (!sim.isRunning(victim)) return;
    if (deed === 'pause') {
      this.log(`${label(victim.self)} pauses`);
      sim.pause(victim, 1.5 * TIMEOUT_MS);
      return release?.();
    }
    this.losses.lost.add(name);
    if (deed !== 'leave') return this.crash(victim, deed === 'power');
    // A real close() would first wait for what the ballot holds up, and so could not fall at this step.
    const leave = () => {
      this.log(`${label(victim.self)} leaves`);
      this.losses.ended.add(name);
      this.recorder.crashed(victim);
      this.probe.leave(name);
      victim.clock.after(TIMEOUT_MS / 4, () => sim.crash(victim));
    };
    if (sim.isPaused(victim)) victim.clock.after(0, leave);
    else leave();
  }
}
