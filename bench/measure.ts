// Runs one batch of rows on its systems.
import { Cluster } from './cluster.ts';
import { now } from './drivers/serve.js';
import { median, p99 } from './statistics.ts';
import type { Outcome, Plan, RunningPlan, SystemResult } from './types.ts';

type Progress = (text: string) => void;

const MAX_FAILURES = 2;
const MAX_SAVED_SAMPLES = 1000;

/** Clusters that one row has warmed up and left for the next, by system. */
const warm = new Map<string, Cluster>();

/** The trials of one system. They share a cluster, which is replaced after a failure. */
class Series {
  readonly plan: RunningPlan;
  readonly #outcomes: Outcome[] = [];
  readonly #failures: string[] = [];
  #details: object | undefined;
  #cluster: Cluster | undefined;

  constructor(plan: Plan & { home: string }, progress: Progress) {
    this.plan = {
      ...plan,
      progress: (text) => progress(`${plan.system}, ${text}`),
      attach: (details) => {
        this.#details = details;
      },
    };
  }

  get unfinished() {
    return this.#outcomes.length < this.plan.trials && this.#failures.length < MAX_FAILURES;
  }

  async prepare() {
    this.#cluster ??= await this.open();
  }

  async next() {
    await this.prepare();
    if (!this.#cluster) return;
    this.plan.progress(`trial ${this.#outcomes.length + 1} of ${this.plan.trials}`);
    const worked = await this.trial(this.#cluster);
    if (worked && this.unfinished) return;
    if (worked && this.plan.keepWarm) warm.set(this.plan.system, this.#cluster);
    else await this.#cluster.close();
    this.#cluster = undefined;
  }

  /** Resolves with a cluster that is ready for a trial, or with nothing after noting the failure. */
  async open(): Promise<Cluster | undefined> {
    const { plan } = this;
    const cluster = warm.get(plan.system) ?? new Cluster(plan);
    const isWarm = warm.delete(plan.system);
    cluster.plan = plan;
    try {
      plan.progress('starting');
      if (!isWarm) await cluster.open();
      await (plan.sideBySide ? cluster.fill() : plan.prepare?.(cluster));
      if (plan.warmUp) await this.#warmUp(cluster, isWarm ? plan.warmUpMs / 4 : plan.warmUpMs);
      return cluster;
    } catch (error) {
      this.#failures.push((error as Error).message);
      await cluster.close();
      return undefined;
    }
  }

  /** Resolves with whether the trial gave a result. */
  async trial(cluster: Cluster): Promise<boolean> {
    try {
      this.#outcomes.push(await this.plan.trial(cluster));
      return true;
    } catch (error) {
      this.#failures.push((error as Error).message);
      return false;
    }
  }

  result({ system, figure, higherIsBetter }: Plan): SystemResult {
    const trials = this.#outcomes.length;
    const samples = this.#outcomes.flatMap((outcome) =>
      typeof outcome === 'number' || Array.isArray(outcome) ? outcome : (outcome[figure ?? ''] ?? []),
    );
    const summary = trials > 0 && { median: median(samples), p99: p99(samples, higherIsBetter) };
    const saved = samples.length <= MAX_SAVED_SAMPLES && { samples };
    return { system, trials, ...summary, ...saved, failures: this.#failures, details: this.#details };
  }

  async #warmUp(cluster: Cluster, durationMs: number) {
    this.plan.progress('warming up');
    for (const deadline = now() + durationMs; now() < deadline; ) await this.plan.trial(cluster);
  }
}

/** Takes a plan for each row and system, and returns their results in the same order. */
export async function measure(plans: (Plan & { home: string })[], progress: Progress): Promise<SystemResult[]> {
  const key = ({ system, service, trial }: Plan) => `${system} ${service} ${trial.name}`;
  const seriesOf = new Map(plans.map((plan) => [key(plan), new Series(plan, progress)]));
  const all = [...seriesOf.values()];

  const waiting: [Series, Cluster | undefined][] = [];
  for (const series of all.filter(({ plan }) => plan.sideBySide)) {
    for (let count = 0; count < series.plan.trials; count++) waiting.push([series, await series.open()]);
  }
  const inTurn = all.filter(({ plan }) => !plan.sideBySide);
  for (const series of inTurn) await series.prepare();
  const background = waiting.map(([series, cluster]) => cluster && series.trial(cluster).then(() => cluster.close()));

  // One trial of each system in turn, in alternating order, so that a change in the machine's load hits all alike.
  for (; inTurn.some(({ unfinished }) => unfinished); inTurn.reverse()) {
    const round = inTurn.filter(({ unfinished }) => unfinished);
    for (const series of round.filter(({ plan }) => !plan.together)) await series.next();
    await Promise.all(round.filter(({ plan }) => plan.together).map((series) => series.next()));
  }

  if (waiting.length > 0) progress('waiting for the trials that run side by side');
  await Promise.all(background);
  return plans.flatMap((plan) => seriesOf.get(key(plan))?.result(plan) ?? []);
}
