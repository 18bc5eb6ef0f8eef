import { setTimeout as delay } from 'node:timers/promises';
import { NO_VIEW } from '../../protocols/view.ts';
import type { Member } from '../channel/view.ts';
import { CoterieError, usageError } from '../common/errors.ts';
import type { Report, ReportOptions } from '../operator/report.ts';
import { type AskOptions, ask } from './ask.ts';
import { expectedAt, type Place } from './place.ts';
import { type Heard, type Probe, ticks } from './probe.ts';
import { bestFirst } from './verdict.ts';

const LOOK_EVERY_MS = 20;
const KNOCK_EVERY_MS = 100;
/** After the first answer: how long other views get to answer, and how long members that should be there get. */
const OTHERS_MS = 250;
const EXPECTED_MS = 1000;

export interface Survey {
  /** One for each view that answered: a primary one first, then the largest. */
  readonly views: readonly [Report, ...Report[]];
  /** The addresses of members that seem to run, and that are in none of those views. */
  readonly silent: readonly string[];
}

/** Asks members without joining them. Whatever gets no answer rejects with NO_ANSWER. */
export class Client {
  readonly place: Place;
  /** The name or address that `--member` gave. */
  readonly member: string | undefined;
  readonly #probe: Probe;
  readonly #listeners = new Set<Map<string, Heard>>();
  /** Without multicast, they still find the cluster when the seeds have gone. */
  #lastSeen: readonly string[] = [];

  constructor(place: Place, probe: Probe, member: string | undefined) {
    this.place = place;
    this.#probe = probe;
    this.member = member;
    probe.onHeard = (member) => {
      for (const heard of this.#listeners) heard.set(member.address, member);
    };
  }

  /** Asks the member that `--member` names, or else one in the best view. */
  async ask<Result, Item = never>(request: string, input?: unknown, options?: AskOptions<Item>): Promise<Result> {
    const { views } = await this.survey(options?.signal, { brief: true });
    return this.askAt(this.chosenIn(views).address, request, input, options);
  }

  askAt<Result, Item = never>(address: string, request: string, input?: unknown, options?: AskOptions<Item>) {
    return ask<Result, Item>(this.place, address, { request, input }, options);
  }

  /** The member with this name or address. By default, the one that `ask` would ask. */
  chosenIn(views: Survey['views'], wanted = this.member): Member {
    if (wanted === undefined) return views[0].answeredBy;
    const members = new Map(views.flatMap((view) => view.members).map((member) => [member.address, member]));
    const found = [...members.values()].filter(({ name, address }) => name === wanted || address === wanted);
    if (found.length > 1) {
      throw usageError(`Several members are named ${wanted}. Give one of ${found.map((m) => m.address).join(', ')}`);
    }
    if (found[0]) return found[0];
    throw new CoterieError('NO_ANSWER', `No view that answered has a member ${wanted}`);
  }

  /** Finds every view that answers. */
  async survey(signal?: AbortSignal, options: ReportOptions = {}): Promise<Survey> {
    const deadline = performance.now() + this.place.timeoutMs;
    for (;;) {
      const { heard, living, arbiterError } = await this.#listen(
        Math.max(OTHERS_MS, deadline - performance.now()),
        signal,
      );
      const { reports, failure } = await this.#interview(heard, options, signal);
      const [best, ...others] = reports.sort(bestFirst);
      if (best) {
        this.#lastSeen = reports.flatMap(({ members }) => members.slice(0, 8).map(({ address }) => address));
        const inViews = new Set(reports.flatMap(({ members }) => members.map(({ address }) => address)));
        const running = new Set([...living, ...heard.map(({ address }) => address)]);
        return { views: [best, ...others], silent: [...running].filter((address) => !inViews.has(address)) };
      }
      if (heard.length === 0 || performance.now() > deadline)
        throw this.#noAnswer(living, heard, failure, arbiterError);
      // Those that were heard have no view yet, or have just gone.
      await delay(KNOCK_EVERY_MS, undefined, { signal });
    }
  }

  /** A paused member answers no knock, so it is never waited for over TCP. */
  async #listen(forMs: number, signal: AbortSignal | undefined) {
    const { living, seeds, arbiterError } = await expectedAt(this.place);
    const expected = [...living, ...seeds];
    const certain = this.place.config.loopback && seeds.length === 0;
    const heard = new Map<string, Heard>();
    const unheard = (addresses: readonly string[]) => addresses.filter((address) => !heard.has(address));
    const patienceMs = certain && living.length === 0 ? Math.min(EXPECTED_MS, forMs) : forMs;
    let answeredAt = Infinity;
    this.#listeners.add(heard);
    try {
      for await (const now of ticks(LOOK_EVERY_MS, Infinity, signal)) {
        const missing = unheard([...expected, ...[...heard.values()].map(({ coordinator }) => coordinator)]);
        if (heard.size > 0) answeredAt = Math.min(answeredAt, now);
        const graceMs = missing.length > 0 ? EXPECTED_MS : certain && living.length > 0 ? 0 : OTHERS_MS;
        if (now >= (heard.size > 0 ? answeredAt + graceMs : patienceMs)) break;
        if (now % KNOCK_EVERY_MS !== 0) continue;
        this.#probe.knockAtGroup();
        // Those whose coordinator is silent may have another by now.
        const orphans = [...heard.values()].flatMap(({ address, coordinator }) =>
          heard.has(coordinator) ? [] : address,
        );
        this.#probe.knock([...new Set([...missing, ...orphans, ...unheard(this.#lastSeen)])]);
      }
    } finally {
      this.#listeners.delete(heard);
    }
    return { heard: [...heard.values()], living, arbiterError };
  }

  /** Gets one report for each view: from its coordinator if that answered, or else from another member. */
  async #interview(heard: readonly Heard[], options: ReportOptions, signal: AbortSignal | undefined) {
    const speakers = new Map<string, string[]>();
    for (const { address, coordinator } of heard) {
      const others = speakers.get(coordinator) ?? [];
      speakers.set(coordinator, address === coordinator ? [address, ...others] : [...others, address]);
    }
    const reports = new Map<string, Report>();
    let failure: unknown;
    const interview = async (addresses: string[]) => {
      for (const address of addresses.slice(0, 2)) {
        try {
          const report = await this.askAt<Report>(address, 'status', options, { signal });
          if (report.view !== NO_VIEW) reports.set(`${report.members[0]?.id} ${report.view}`, report);
          return;
        } catch (error) {
          failure = error;
        }
      }
    };
    await Promise.all([...speakers.values()].map(interview));
    signal?.throwIfAborted();
    return { reports: [...reports.values()], failure };
  }

  #noAnswer(living: readonly string[], heard: readonly Heard[], failure: unknown, arbiterError = ''): CoterieError {
    const { cluster, nic, config } = this.place;
    let hint = config.loopback ? 'For members on other hosts, give --bind' : '';
    if (living.length > 0) hint = `It has members at ${living.join(', ')}, which are paused or hold another secret`;
    if (heard.length > 0) hint = failure instanceof Error ? failure.message : 'Its members have no view yet';
    const sentences = [
      `No member of ${cluster} answered on ${nic.name}`,
      arbiterError,
      hint,
      '`coterie doctor` looks for the cause',
    ];
    return new CoterieError('NO_ANSWER', sentences.filter(Boolean).join('. '));
  }
}
