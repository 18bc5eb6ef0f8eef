import type { Timer } from '../context.ts';
import { invariant } from '../invariant.ts';
import type { Layer } from '../layer.ts';
import type { Answer as AnswerWith } from '../membership/participant.ts';
import { wallToken } from '../tokens.ts';
import type { Member } from '../view.ts';
import { CLOCK_DRIFT } from './backings.ts';
import { type Answer, basisOf, isOutlived, isRolledBack } from './basis.ts';
import { electorsInMemory, electorsOnDisk, forcedVoters } from './configuration.ts';
import {
  type Configuration,
  type Founding,
  type Petition,
  type Refusal,
  type Report,
  refusal,
  type Verdict,
} from './messages.ts';
import { foundingOf } from './records.ts';
import type { Plan, Replicator } from './replicator.ts';
import { absentFrom, CATCHING_UP, type Case, continues, isHeir, objectionTo, silentOnHost } from './rules.ts';
import { type Sources, sourcesOf } from './sources.ts';
import { ASKING_ARBITER, Takeover } from './takeover.ts';

type Rule = (verdict: Verdict, catchUpFor?: (member: Member) => unknown) => void;
type Answers = readonly AnswerWith<Report & { readonly position?: unknown }>[];

interface Heard extends Case {
  readonly answers: Answers;
  /** If it is primary, it begins a new founding. */
  readonly founds: boolean;
}

/** With no objection the view may be primary. With an arbiter, one that does not continue has a founding `taken`. */
type Weighed = (objection: Refusal | undefined, taken?: Founding) => void;

/** What the judge has to know of its own member. */
export interface Circumstances {
  /** Absent electors that the next view goes without. */
  retired(): ReadonlySet<string>;
  /** Set while a release that this one cannot talk to is heard. */
  otherRelease(): Refusal | undefined;
  /** Set while a primary view may run within earshot of these members. */
  neighbours(answers: readonly Answer[]): Refusal | undefined;
}

const NO_ROLL = refusal(
  'arbiter',
  'The members on this host could not be listed, or one of them runs a release that this one cannot talk to.',
  'Check the folder COTERIE_HOME, and end the processes of the other release.',
);

/** The proposer's verdict on a proposal: is it primary, with what configuration, and after what wait? */
export class Judge {
  /** An operator's request, which the next verdict takes up. */
  petition: Petition | undefined;
  readonly takeover: Takeover | undefined;
  private readonly layer: Layer;
  private readonly replicator: Replicator;
  private readonly circumstances: Circumstances;
  private readonly timer: Timer;
  private hearing: { readonly answers: Answers; readonly collectedAt: number; timedOut: boolean } | undefined;
  /** Counts the questions put to the host, so that a late answer to an earlier one is ignored. */
  private asked = 0;
  private onTime = () => {};

  constructor(layer: Layer, replicator: Replicator, circumstances: Circumstances) {
    const { context } = layer;
    this.layer = layer;
    this.replicator = replicator;
    this.circumstances = circumstances;
    this.takeover = context.host.arbiter && new Takeover(context, context.host.arbiter, replicator);
    this.timer = context.timer(() => this.onTime());
  }

  cancel(): void {
    this.hearing = undefined;
    this.asked++;
    this.timer.cancel();
  }

  hear(answers: Answers, rule: Rule): void {
    const { context } = this.layer;
    const collectedAt = context.now();
    const hearing = { answers, collectedAt, timedOut: false };
    this.hearing = hearing;
    const view = this.caseOf(answers);
    // Members stand still meanwhile, so a slow arbiter is waited for in a view that is not primary.
    if (this.takeover && view.founds) {
      this.after(this.patienceMs, () => {
        this.asked++;
        hearing.timedOut = true;
        rule(ASKING_ARBITER);
      });
    }
    this.weigh(view, 'ballot', (objection, taken) => {
      this.timer.cancel();
      if (objection) rule(objection);
      else this.grant(view, taken, collectedAt, rule);
    });
  }

  /** A view that was not primary may qualify later with the same members: time passes, seeds change, leases lapse. */
  review(): void {
    const { hearing, layer } = this;
    const { context } = layer;
    if (!hearing) return;
    this.after(context.beatMs / (this.takeover ? 1 : 2), () => {
      const askedAt = context.now();
      const agedMs = askedAt - hearing.collectedAt;
      const answers = hearing.answers.map((answer) => ({
        ...answer,
        report: { ...answer.report, upMs: answer.report.upMs + agedMs, leased: false },
      }));
      this.weigh(this.caseOf(answers), 'review', (objection) => {
        // Members still say that the arbiter has not answered. Only a ballot tells them what it now answers in time.
        const outdated = hearing.timedOut && context.now() - askedAt < this.patienceMs;
        if (objection && !outdated) this.review();
        else layer.below.down({ type: 'reconsider' });
      });
    });
  }

  /** How long a ballot waits for the arbiter. */
  private get patienceMs(): number {
    return this.layer.context.timeoutMs / 2;
  }

  private caseOf(answers: Answers): Heard {
    const view = { settings: this.layer.context.settings, answers, basis: basisOf(answers) };
    return { ...view, founds: !continues(view) };
  }

  private weigh(view: Heard, occasion: 'ballot' | 'review', done: Weighed): void {
    const { takeover } = this;
    const { context } = this.layer;
    const { kind } = view.settings.quorum;
    const asked = ++this.asked;
    const answer: Weighed = (...result) => (this.asked === asked ? done(...result) : undefined);
    const decide = (roll?: readonly string[]) => {
      if (this.asked !== asked) return;
      const otherRelease = this.circumstances.otherRelease();
      if (!takeover) answer(this.forced(view) ? undefined : (otherRelease ?? this.objectionTo({ ...view, roll })));
      else if (otherRelease || !view.founds) answer(otherRelease);
      else this.bid(takeover, { ...view, roll }, occasion, answer);
    };
    const byRoll = kind === 'host' ? view.founds : kind === 'seeds' && !isHeir(view);
    if (byRoll) context.host.callRoll(context.inTurn(decide));
    else decide();
  }

  private objectionTo(view: Case): Refusal | undefined {
    return objectionTo(view) ?? (isHeir(view) ? undefined : this.circumstances.neighbours(view.answers));
  }

  private bid(takeover: Takeover, view: Case, occasion: 'ballot' | 'review', done: Weighed): void {
    const { answers, roll, settings } = view;
    const forced = occasion === 'ballot' && this.forced(view);
    if (settings.quorum.kind === 'host' && !roll && !forced) return done(NO_ROLL);
    // The kernel vouches that no other process runs. That helps only while all these stand still in a ballot.
    const absent = roll && absentFrom(roll, answers);
    const alone = absent?.length === 0;
    const exclusive = forced || (alone && occasion === 'ballot');
    const members = answers.map(({ member }) => member);
    const { asked, layer } = this;
    const confirm = (reply: (exclusive: boolean) => void) => {
      if (forced) return reply(this.asked === asked);
      const onRoll = (again?: readonly string[]) =>
        reply(this.asked === asked && again !== undefined && absentFrom(again, answers).length === 0);
      layer.context.host.callRoll(layer.context.inTurn(onRoll));
    };
    const first = settings.quorum.kind === 'arbiter' && view.basis.last === undefined;
    takeover.bid({ founding: this.newFounding(answers), members, exclusive, first, confirm }, (result) => {
      if ('founding' in result) done(undefined, result.founding);
      else if (result.lapsing && absent?.length) done(silentOnHost(absent));
      else done(result.lapsing && alone && occasion === 'review' ? undefined : result.refusal);
    });
  }

  /** The view may be primary. This finds its log and its configuration, and waits for the leases of those left out. */
  private grant(view: Heard, taken: Founding | undefined, collectedAt: number, rule: Rule): void {
    const { answers, basis, founds: founded } = view;
    const { last } = basis;
    invariant(!founded || !this.takeover || taken, "a founding begins only with the arbiter's lease");
    const sources = sourcesOf(view, founded);
    const { whole } = sources;
    const begun = taken ? { ...taken, stamp: Math.max(taken.stamp, aboveAllTokens(answers)) } : undefined;
    const base = founded || !last ? (begun ?? this.newFounding(answers)) : last.configuration.founding;

    const plan = this.replicator.reconcile(this.offersOf(view, sources), {
      founding: base.id,
      continues: !founded,
      byMajority: last?.configuration.disks !== undefined,
      wholeUpTo: whole && last ? { founding: foundingOf(last), epoch: last.id } : undefined,
    });
    const parent = whole && !plan.restored ? { parent: foundingOf(last) } : {};
    const founding = founded ? { ...base, ...parent } : base;
    const configuration = plan.holders.length > 0 ? this.configure(view, plan, founding) : undefined;
    if (!configuration) return rule(CATCHING_UP, plan.catchUpFor);

    const waits = answers
      .filter((answer) => founded || !isOutlived(answer, basis))
      .map(({ report }) => Math.max(report.waitMs, report.boundMs - configuration.carryMs));
    const builtOn = founded ? [] : basis.records.map(({ id }) => id);
    const verdict = { type: 'primary', configuration, builtOn, founded, failed: basis.failed } as const;
    // The attempt is recorded only after the wait, so a member that holds a lease is in every view that is installed.
    const endsAt = collectedAt + Math.max(0, ...waits) * (1 + CLOCK_DRIFT);
    const wait = () => {
      const leftMs = endsAt - this.layer.context.now();
      if (leftMs > 0) return this.after(leftMs, wait);
      if (taken) this.takeover?.onAttempt();
      rule(verdict, plan.catchUpFor);
    };
    wait();
  }

  private offersOf({ answers, basis: { last } }: Heard, sources: Sources) {
    return answers.map((answer) => {
      const { member, report } = answer;
      if (last && isRolledBack(answer, last)) {
        const message = "A voter's data folder is an old copy. It counts again once it has caught up";
        this.layer.context.warnRarely({ voter: member.name }, message);
      }
      return { member, label: report.label, position: report.position, eligible: sources.includes(answer) };
    });
  }

  private configure(view: Case, plan: Plan<unknown>, founding: Founding): Configuration | undefined {
    const { settings, answers } = view;
    const { quorum } = settings;
    const minimum = Math.min(quorum.kind === 'count' ? quorum.count : 1, answers.length);
    const electors =
      quorum.kind === 'voters'
        ? electorsOnDisk(view, quorum.names, plan.holders, this.petition)
        : electorsInMemory(view, plan, { minimum, forced: this.forced(view), retired: this.circumstances.retired() });
    const boundMs = Math.max(...answers.map(({ report }) => report.boundMs));
    // Under `quorum: n`, new processes that know of no lease may found after our time-out. The excess is waited out.
    const carryMs = Math.min(boundMs, quorum.kind === 'count' ? settings.failureTimeoutMs : Infinity);
    return electors && { founding, ...electors, minimum, backingMs: settings.failureTimeoutMs, carryMs };
  }

  private forced({ settings, answers }: Case): boolean {
    const { petition } = this;
    if (!petition?.force) return false;
    const members = answers.map(({ member }) => member);
    return settings.quorum.kind !== 'voters' || forcedVoters(members, [], petition).length > 0;
  }

  private newFounding(answers: readonly Answer[]): Founding {
    const { host } = this.layer.context;
    const word = () =>
      Math.floor(host.random() * 2 ** 32)
        .toString(16)
        .padStart(8, '0');
    return { id: word() + word(), stamp: Math.max(wallToken(host.clock), aboveAllTokens(answers)) };
  }

  private after(delayMs: number, step: () => void): void {
    this.onTime = step;
    this.timer.set(delayMs);
  }
}

function aboveAllTokens(answers: readonly Answer[]): number {
  const stamps = ({ last, attempts }: Report) =>
    [...(last ? [last] : []), ...attempts].map(({ configuration }) => configuration.founding.stamp);
  return Math.max(...answers.flatMap(({ report }) => [report.label.token, ...stamps(report)])) + 1;
}
