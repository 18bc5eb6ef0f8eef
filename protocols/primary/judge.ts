import type { Timer } from '../context.ts';
import type { Answer, DownOf } from '../events.ts';
import type { Layer } from '../layer.ts';
import type { CatchUp } from '../registry/messages.ts';
import { wallToken } from '../registry/store.ts';
import { idsOf, type Member } from '../view.ts';
import { isOutlived, isOutsider, trace } from './lineage.ts';
import type { Founding, Petition, Refusal, Terms, Verdict } from './messages.ts';
import { CLOCK_DRIFT } from './promises.ts';
import { CATCHING_UP, type Case, isHeir, objectionTo } from './rules.ts';
import { amend, seat } from './seats.ts';

type CatchUps = ReadonlyMap<string, CatchUp>;

interface Hearing {
  readonly id: number;
  readonly answers: readonly Answer[];
  readonly collectedAt: number;
  view?: Case;
}

/** The proposer's verdict on a proposal: is it primary, on what terms, and after what wait? */
export class Judge {
  /** An operator's request, which the next verdict takes up. */
  petition: Petition | undefined;
  private readonly layer: Layer;
  private readonly timer: Timer;
  private hearing: Hearing | undefined;
  private onTime = () => {};

  constructor(layer: Layer) {
    this.layer = layer;
    this.timer = layer.context.timer(() => this.onTime());
  }

  cancel(): void {
    this.hearing = undefined;
    this.timer.cancel();
  }

  hear(id: number, answers: readonly Answer[]): void {
    const hearing: Hearing = { id, answers, collectedAt: this.layer.context.now() };
    this.hearing = hearing;
    this.weigh(answers, (view, objection) => {
      if (objection) return this.pronounce(objection, new Map());
      hearing.view = view;
      this.layer.above.up({ type: 'reconcile', answers, lineage: view.lineage });
    });
  }

  onReconciled({ catchUps, whole }: DownOf<'reconciled'>): void {
    const { hearing } = this;
    if (!hearing?.view) return;
    const { view, answers, collectedAt } = hearing;
    const holders = answers.map(({ member }) => member).filter(({ id }) => catchUps.get(id)?.type === 'patch');
    const founded = !isHeir(view) || !whole || view.lineage.contested;
    const terms = holders.length > 0 ? this.termsFor(view, holders, founded) : undefined;
    if (!terms) return this.pronounce(CATCHING_UP, new Map([...catchUps].filter(([, { type }]) => type === 'fetch')));

    // The attempt is recorded only after the wait, so a member that holds a lease knows of every attempt.
    const binding = answers.filter(({ primary }) => founded || !isOutlived(primary, view.lineage));
    // The state that goes on has no entry for what a member of another founding may still be stopping.
    const waits = binding.map((answer) =>
      isOutsider(answer, view.lineage.records) ? answer.primary.boundMs : answer.primary.waitMs,
    );
    const waitMs = Math.max(0, ...waits) * (1 + CLOCK_DRIFT);
    this.onTime = () => {
      const leftMs = collectedAt + waitMs - this.layer.context.now();
      if (leftMs > 0) this.timer.set(leftMs);
      else this.pronounce({ type: 'primary', terms, founded, failed: view.lineage.failed }, catchUps);
    };
    this.onTime();
  }

  /** A view that was not primary may qualify later with the same members: time passes, seeds change, processes end. */
  review(): void {
    const { hearing, layer } = this;
    if (!hearing) return;
    this.onTime = () => {
      const agedMs = layer.context.now() - hearing.collectedAt;
      const aged = hearing.answers.map((answer) => ({
        ...answer,
        primary: { ...answer.primary, upMs: answer.primary.upMs + agedMs, leased: false },
      }));
      this.weigh(aged, (_, objection) => (objection ? this.review() : layer.below.down({ type: 'reconsider' })));
    };
    this.timer.set(layer.context.beatMs / 2);
  }

  private weigh(answers: readonly Answer[], done: (view: Case, objection: Refusal | undefined) => void): void {
    const { hearing } = this;
    const { context } = this.layer;
    const { settings } = context;
    const lineage = trace(answers);
    const decide = (roll?: readonly string[]) => {
      if (this.hearing !== hearing) return;
      const view = { settings, answers, lineage, roll };
      done(view, this.forced(view) ? undefined : objectionTo(view));
    };
    const byRoll = settings.quorum.kind === 'host' || settings.quorum.kind === 'seeds';
    if (byRoll && !isHeir({ answers, lineage })) context.host.callRoll((roll) => context.turn(() => decide(roll)));
    else decide();
  }

  private forced({ settings, answers }: Case): boolean {
    const possible = settings.quorum.kind !== 'voters' || answers.some(({ member }) => member.disk !== undefined);
    return possible && this.petition?.force === true;
  }

  private termsFor(view: Case, holders: readonly Member[], founded: boolean): Terms | undefined {
    const { settings, answers, lineage } = view;
    const { quorum } = settings;
    const newest = lineage.records.at(-1)?.terms;
    const terms = {
      founding: founded || !newest ? this.found(answers, newest?.founding.id) : newest.founding,
      minimum: Math.min(quorum.kind === 'count' ? quorum.count : 1, answers.length),
      promiseMs: settings.failureTimeoutMs,
      carryMs: Math.max(...answers.map(({ primary }) => primary.boundMs)),
    };
    if (quorum.kind !== 'voters') {
      return { ...terms, voters: holders.length < answers.length ? idsOf(holders) : undefined };
    }

    const before = isHeir(view) ? (newest?.seats ?? []) : [];
    const withDisks = answers.flatMap(({ member }) => (member.disk === undefined ? [] : [member.name]));
    let names = before.length > 0 ? before.map(({ name }) => name) : quorum.names;
    // Voters that had to be forced go on alone: the missing ones could otherwise outvote them.
    if (objectionTo(view)) names = withDisks;
    const seating = seat(amend(names, this.petition), holders, before) ?? seat(names, holders, before);
    return seating && { ...terms, ...seating };
  }

  private found(answers: readonly Answer[], parent: string | undefined): Founding {
    const { host } = this.layer.context;
    const known = answers.flatMap(({ primary, position }) => [position.token, primary.last?.terms.founding.stamp ?? 0]);
    const id = [host.random(), host.random()].map((random) =>
      Math.floor(random * 2 ** 32)
        .toString(16)
        .padStart(8, '0'),
    );
    return { id: id.join(''), stamp: Math.max(wallToken(host.clock), Math.max(...known) + 1), parent };
  }

  private pronounce(verdict: Verdict, catchUps: CatchUps): void {
    if (this.hearing) this.layer.below.down({ type: 'verdict', id: this.hearing.id, verdict, catchUps });
  }
}
