import type { Survey } from '../client/client.ts';
import type { Follower } from '../client/follow.ts';
import { type ClusterEvent, Timeline } from '../client/timeline.ts';
import type { Update } from '../operator/follow.ts';
import { type Picture, pictureOf } from './picture.ts';

const MAX_EVENTS = 100;

/** What a page draws. */
export interface State {
  readonly cluster: string;
  /** Why no member answers, if none does. */
  readonly lost: string | undefined;
  /** The last that is known. */
  readonly picture: Picture | undefined;
  readonly events: readonly ClusterEvent[];
}

/** The answer to a page's poll. */
export interface News {
  readonly version: number;
  /** How long ago the member last gave a sign of life, and so how old the picture may be. */
  readonly silentMs: number;
  /** Left out if the page has this version. */
  readonly state?: State;
}

/** Keeps what is known of the cluster, and how fresh that is. */
export class Monitor implements Follower {
  readonly everything = true;
  readonly #cluster: string;
  readonly #timeline = new Timeline();
  #version = 1;
  #heardAt = performance.now();
  #update: Update | undefined;
  #survey: Survey | undefined;
  #lost: string | undefined;
  #events: ClusterEvent[] = [];

  constructor(cluster: string) {
    this.#cluster = cluster;
  }

  /** For a page that has the version `known`. */
  newsSince(known: number): News {
    const news = { version: this.#version, silentMs: Math.round(performance.now() - this.#heardAt) };
    if (known === this.#version) return news;
    const picture = this.#update && pictureOf(this.#update, this.#survey);
    return { ...news, state: { cluster: this.#cluster, lost: this.#lost, picture, events: this.#events } };
  }

  onUpdate(update: Update): void {
    // A survey from before the change would show the old view as another one.
    if (this.#update && update.report.view !== this.#update.report.view) this.#survey = undefined;
    this.#update = update;
    this.#lost = undefined;
    this.onAlive();
    this.#record(this.#timeline.eventsOf(update));
  }

  onAlive(): void {
    this.#heardAt = performance.now();
  }

  onSurvey(survey: Survey): void {
    this.#survey = survey;
    this.#version++;
  }

  onLost(error: Error): void {
    this.#lost = error.message;
    this.#survey = undefined;
    this.#record(this.#timeline.lost(error));
  }

  #record(events: ClusterEvent[]): void {
    this.#events = [...this.#events, ...events].slice(-MAX_EVENTS);
    this.#version++;
  }
}
