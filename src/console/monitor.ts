import type { Client, Survey } from '../client/client.ts';
import { type Follower, follow } from '../client/follow.ts';
import { RISK, refuseBesidePrimary } from '../client/force.ts';
import { policyOf } from '../client/policy.ts';
import { type ClusterEvent, Timeline } from '../client/timeline.ts';
import { CoterieError, usageError } from '../common/errors.ts';
import type { Update } from '../operator/follow.ts';

const MAX_EVENTS = 100;
/** What the page may ask for. */
const ACTIONS = ['singleton', 'counter', 'processor', 'forcePrimary'];

export interface Action {
  request: string;
  input: unknown;
  /** For `forcePrimary`: the cluster's name, as the operator typed it. */
  confirmation?: unknown;
}

/** The cluster as the page shows it, and what the page does to it. */
export class Monitor implements Follower {
  readonly everything = true;
  readonly #client: Client;
  readonly #onChange: () => void;
  readonly #timeline = new Timeline();
  #update: Update | undefined;
  #survey: Survey | undefined;
  #lost: string | undefined;
  #events: ClusterEvent[] = [];

  constructor(client: Client, onChange: () => void) {
    this.#client = client;
    this.#onChange = onChange;
  }

  get state() {
    const { report, counters, locks } = this.#update ?? {};
    const here = new Set(report?.members.map(({ id }) => id));
    const otherViews = (this.#survey?.views ?? [])
      .filter(({ answeredBy }) => report && !here.has(answeredBy.id))
      .map(({ primary, members }) => ({ primary, members: members.map(({ name }) => name) }));
    const singletons = report?.singletons.map((singleton) => ({ ...singleton, policyText: policyOf(singleton) }));
    return {
      cluster: this.#client.place.cluster,
      lost: this.#lost,
      report: report && { ...report, singletons },
      otherViews,
      counters,
      locks,
      events: this.#events,
      risk: RISK,
    };
  }

  run(signal: AbortSignal): Promise<void> {
    return follow(this.#client, this, signal);
  }

  async act({ request, input, confirmation }: Action, signal: AbortSignal): Promise<unknown> {
    const client = this.#client;
    const member = this.#lost ? undefined : this.#update?.report.answeredBy;
    if (!ACTIONS.includes(request) || typeof input !== 'object' || input === null) {
      throw usageError(`The console takes { request, input }, where request is one of ${ACTIONS.join(', ')}`);
    }
    if (!member) throw new CoterieError('NO_ANSWER', 'No member answers');
    if (request === 'forcePrimary') {
      if (confirmation !== client.place.cluster) {
        throw usageError("That is not the cluster's name, so nothing was forced");
      }
      refuseBesidePrimary((await client.survey(signal)).views);
    }
    return client.askAt(member.address, request, input, { signal });
  }

  onUpdate(update: Update): void {
    // A survey from before the change would show the old view as another one.
    if (this.#update && update.report.view !== this.#update.report.view) this.#survey = undefined;
    this.#update = update;
    this.#lost = undefined;
    this.#record(this.#timeline.eventsOf(update));
  }

  onSurvey(survey: Survey): void {
    this.#survey = survey;
    this.#onChange();
  }

  onLost(error: Error): void {
    this.#lost = error.message;
    this.#survey = undefined;
    this.#record(this.#timeline.lost(error));
  }

  #record(events: ClusterEvent[]): void {
    this.#events = [...this.#events, ...events].slice(-MAX_EVENTS);
    this.#onChange();
  }
}
