import type { Down, Up, UpOf } from '../events.ts';
import { Layer } from '../layer.ts';
import type { Answer, Installation, Participant, Ruling } from '../membership/participant.ts';
import { coordinatorOf, type Proposal, peerOf, type View, viewless } from '../view.ts';
import { Backings } from './backings.ts';
import { amend, assignDisks } from './configuration.ts';
import { credentialsOf, objectionToJoin } from './credentials.ts';
import { PrimaryHistory } from './history.ts';
import { Judge } from './judge.ts';
import { Leases } from './leases.ts';
import {
  type Configuration,
  type Credentials,
  type History,
  type Petition,
  type PrimaryRecord,
  type Report,
  shapesWith,
  type Verdict,
} from './messages.ts';
import { Neighbours } from './neighbours.ts';
import { keyOf } from './records.ts';
import type { Replicator } from './replicator.ts';
import { SeedCheck } from './seed-check.ts';

type FullReport = Report & { readonly position?: unknown };

interface Decision {
  readonly verdict: Verdict;
  readonly catchUp?: unknown;
}

type Part = Participant<FullReport, Decision, History, Credentials>;

/** Sees to it that at most one view may act, and that its members can tell, from their own clocks, that they still may. */
export class Primary extends Layer implements Part {
  shapes!: Part['shapes'];
  private replicator!: Replicator;
  private judge!: Judge;
  private readonly history = new PrimaryHistory(this.context);
  private readonly backings = new Backings(this.context);
  private readonly leases: Leases = new Leases(this, this.history, this.backings);
  private readonly seedCheck: SeedCheck = new SeedCheck(this);
  private readonly neighbours = new Neighbours(this.context);
  private view: View = viewless(this.context.self);
  /** True if a member was discounted after our report, so the verdict must be computed again. */
  private discountedSinceReport = false;

  attach(replicator: Replicator): void {
    this.replicator = replicator;
    this.shapes = shapesWith(replicator.shapes);
    this.judge = new Judge(this, replicator, {
      retired: () => this.seedCheck.retired,
      otherRelease: () => this.leases.otherRelease.refusal,
      neighbours: (answers) => this.neighbours.objectionTo(answers),
    });
  }

  override down(event: Down): void {
    if (event.type === 'petition') return this.petition(event.petition);
    if (event.type === 'fenced') return this.leases.founding.depose(event.founding);
    // An earlier process on this disk may have backed leases until the moment that it ended.
    if (event.type === 'start') this.backAll();
    super.down(event);
  }

  override up(event: Up): void {
    switch (event.type) {
      case 'frame':
        return this.onFrame(event);
      case 'beat':
        return this.leases.renew();
      case 'other-release':
        return this.leases.otherRelease.heard(event.address);
      case 'neighbour':
        return this.neighbours.heard(event.address);
      case 'left':
        return this.leases.founding.release(this.history.endingFounding, () => super.up(event));
      default:
        super.up(event);
    }
  }

  credentials(): Credentials {
    return credentialsOf(this.context, this.history.last?.configuration);
  }

  objectionToJoin(credentials: Credentials): string | undefined {
    return objectionToJoin(credentials, this.context, this.history.last?.configuration);
  }

  report(proposal: Proposal): FullReport {
    const { context, backings, leases } = this;
    this.judge.cancel();
    // That proposer may take the arbiter's lease without waiting for ours, and we may never hear that it did.
    if (coordinatorOf(proposal).id !== context.self.id) this.judge.takeover?.end(undefined);
    this.discountedSinceReport = false;
    leases.abandon(proposal);
    return {
      ...this.briefHistory(),
      ...this.replicator.report(proposal),
      waitMs: backings.waitMs(proposal),
      boundMs: backings.boundMs,
      upMs: context.now() - context.startedAt,
      timeoutMs: context.timeoutMs,
      leased: leases.mayAct,
      deposed: leases.founding.deposed,
    };
  }

  reconcile(_: Proposal, answers: readonly Answer<FullReport>[], rule: (ruling: Ruling<Decision>) => void): void {
    for (const { report } of answers) if (report.deposed) this.leases.founding.depose(report.deposed);
    // Our lease speaks for the reports that came after our own only if it has outlasted them.
    const judged = answers.map((answer, index) =>
      index > 0 || this.leases.mayAct ? answer : { ...answer, report: { ...answer.report, leased: false } },
    );
    this.judge.hear(judged, (verdict, catchUpFor) =>
      rule({
        primary: verdict.type === 'primary',
        decisionFor: (member) => ({ verdict, catchUp: catchUpFor?.(member) }),
      }),
    );
  }

  record(proposal: Proposal, { verdict, catchUp }: Decision): number {
    let stoppingMs = 0;
    if (verdict.type === 'primary') {
      stoppingMs = this.leases.yieldTo(verdict.configuration.founding.id);
      this.history.attempt(recordOf(proposal, verdict), verdict.failed);
    }
    this.replicator.record(proposal, verdict, catchUp);
    return stoppingMs;
  }

  install(installation: Installation, { verdict }: Decision): void {
    const { view } = installation;
    const { judge, leases } = this;
    const record = verdict.type === 'primary' ? recordOf(view, verdict) : undefined;
    const coordinating = coordinatorOf(view).id === this.context.self.id;
    this.view = view;
    judge.petition = undefined;
    this.neighbours.install(coordinating);
    if (record) {
      this.history.install(record);
      this.backings.install(record);
      // A leaver may have told of later views, whose leases this member has taken over.
      this.backAll();
      this.checkTimeout(record.configuration);
    }
    if (record && coordinating) this.seedCheck.install(view.members, this.history.absentees);
    else this.seedCheck.install([], []);

    const settled = verdict.type === 'primary' || ['catching-up', 'no-quorum-setting'].includes(verdict.reason);
    if (settled || !coordinating) judge.cancel();
    else judge.review();
    if (!record && this.discountedSinceReport) this.below.down({ type: 'reconsider' });

    const takenUntil = record || !coordinating ? judge.takeover?.end(record?.configuration.founding) : undefined;
    leases.install(view, record, takenUntil);
    this.above.up({ type: 'view', ...installation, verdict });
    this.replicator.install(installation, verdict, () => leases.unrivalled);
    leases.renew();
  }

  farewell(): History {
    this.judge.cancel();
    this.judge.takeover?.end(undefined);
    this.leases.end();
    return this.briefHistory();
  }

  /**
   * A leaver says all that it took part in. For one that exited only a witness that may act can vouch: until
   * it stops, no view is installed without it, in its own founding or in a later one.
   */
  onDeparted(id: string, farewell: History | undefined): void {
    const { history } = this;
    if (history.counts(id) && (farewell || this.leases.mayAct) && history.discount(id, farewell)) {
      // It can no longer stand by the leases that it backed, so whoever discounts it takes them over.
      this.backAll();
      this.discountedSinceReport = true;
      if (!this.view.primary) this.below.down({ type: 'reconsider' });
    }
    for (const dead of [id, ...(farewell?.discounted ?? [])]) this.backings.bury(dead);
  }

  /** Whoever reads it knows the members of our view, and the list would be most of the message. */
  private briefHistory(): History {
    const history = this.history.snapshot();
    const { last } = history;
    const current = last && this.view.primary && keyOf(last) === keyOf(this.view);
    return current ? { ...history, last: { ...last, members: [] } } : history;
  }

  /** A successor in this member's place would wait out only its own time-out, and not what this one has backed. */
  private checkTimeout({ backingMs }: Configuration): void {
    const { context } = this;
    if (context.settings.quorum.kind !== 'count' || backingMs <= context.timeoutMs) return;
    const message = "With quorum: n, a failureTimeoutMs below the coordinator's allows two leaders. Make them equal";
    context.warnRarely({ failureTimeoutMs: context.timeoutMs, coordinatorMs: backingMs }, message);
  }

  private onFrame(event: UpOf<'frame'>): void {
    const { frame, from } = event;
    if (frame.type === 'renew') this.leases.onRenew(frame, from);
    else if (frame.type === 'backing') this.leases.onBacking(frame, from);
    else if (frame.type === 'grant') this.leases.onGrant(frame);
    else if (frame.type === 'petition') this.petition(frame);
    else super.up(event);
  }

  private backAll(): void {
    for (const record of this.history.records) this.backings.back(record);
  }

  private petition({ force, voters, add, remove }: Petition): void {
    const { view } = this;
    const petition = { force, voters, add, remove };
    const coordinator = coordinatorOf(view);
    if (coordinator.id !== this.context.self.id) {
      return this.sendFrame(coordinator, { type: 'petition', view: view.id, ...petition });
    }
    const names = this.history.last?.configuration.disks?.map(({ name }) => name) ?? [];
    const amended = amend(names, petition);
    const feasible = amended.length !== names.length && assignDisks(amended, view.members, []) !== undefined;
    if (view.primary ? force || !feasible : !force) return;
    this.judge.petition ??= petition;
    this.below.down({ type: 'reconsider' });
  }
}

function recordOf({ id, members }: Proposal | View, verdict: Extract<Verdict, { type: 'primary' }>): PrimaryRecord {
  return { id, members: members.map(peerOf), builtOn: verdict.builtOn, configuration: verdict.configuration };
}
