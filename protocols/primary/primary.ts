import type { Down, Installed, Up, UpOf } from '../events.ts';
import { Layer } from '../layer.ts';
import type { Position } from '../registry/messages.ts';
import { coordinatorOf, idsOf, type Proposal, type View, viewless } from '../view.ts';
import { Chronicle } from './chronicle.ts';
import { Judge } from './judge.ts';
import { Leases } from './leases.ts';
import { Listing } from './listing.ts';
import type { History, Petition, Terms } from './messages.ts';
import { Promises } from './promises.ts';
import { amend, seat } from './seats.ts';

/** Sees to it that at most one view may act, and that its members can tell, from their own clocks, that they still may. */
export class Primary extends Layer {
  private readonly chronicle = new Chronicle(this.context);
  private readonly promises = new Promises(this.context);
  private readonly leases: Leases = new Leases(this, this.chronicle, this.promises);
  private readonly judge: Judge = new Judge(this);
  private readonly listing: Listing = new Listing(this.context, () => this.view.primary && this.leases.valid);
  private view: View = viewless(this.context.self);
  private proposal: Proposal | undefined;
  /** Then the verdict on that report may be out of date. */
  private discountedSinceReport = false;

  override down(event: Down): void {
    switch (event.type) {
      case 'position':
        return this.report(event.position);
      case 'reconciled':
        return this.judge.onReconciled(event);
      case 'caught-up':
        return this.claimVote();
      case 'petition':
        return this.petition(event.petition);
      case 'leave':
        this.judge.cancel();
        this.leases.end();
        return super.down({ type: 'leave', lastAnswer: this.history });
      case 'start':
        // An earlier process on this disk may have backed leases until the moment that it ended.
        this.backAll();
        this.publishCharter();
    }
    super.down(event);
  }

  override up(event: Up): void {
    switch (event.type) {
      case 'frame':
        return this.onFrame(event);
      case 'beat':
        return this.leases.renew();
      case 'collected':
        return this.judge.hear(event.proposal.id, event.answers);
      case 'departed':
        return this.onDeparted(event.id, event.lastAnswer);
      case 'view':
        return this.install(event);
      case 'prepare':
        this.proposal = event.proposal;
        this.judge.cancel();
        this.leases.abandon(event.proposal);
        break;
      case 'attempt':
        if (event.verdict.type === 'primary') {
          const { id, members } = event.proposal;
          this.chronicle.attempt({ id, members: idsOf(members), terms: event.verdict.terms }, event.verdict.failed);
        }
    }
    super.up(event);
  }

  /** Whoever reads it knows the members of our view, and the list would be most of the message. */
  private get history(): History {
    const { history } = this.chronicle;
    const { last } = history;
    return last && this.view.primary && last.id === this.view.id
      ? { ...history, last: { ...last, members: [] } }
      : history;
  }

  private report(position: Position): void {
    const { context, proposal } = this;
    if (!proposal) return;
    this.discountedSinceReport = false;
    const primary = {
      ...this.history,
      waitMs: this.promises.waitMs(proposal),
      boundMs: this.promises.boundMs,
      upMs: context.now() - context.startedAt,
      leased: this.leases.valid,
      unlisted: this.listing.unlisted,
    };
    this.below.down({ type: 'report', report: { primary, position } });
  }

  private install(event: Installed): void {
    const { view, verdict } = event;
    const record =
      verdict.type === 'primary' ? { id: view.id, members: idsOf(view.members), terms: verdict.terms } : undefined;
    this.view = view;
    this.judge.petition = undefined;
    if (record) {
      this.chronicle.install(record);
      this.promises.install(record);
      this.listing.install(view);
      this.publishCharter();
      this.checkTimeout(record.terms);
    }
    const settled =
      verdict.type === 'primary' || verdict.reason === 'catching-up' || verdict.reason === 'no-quorum-setting';
    if (settled) this.judge.cancel();
    else this.judge.review();
    if (!record && this.discountedSinceReport) this.below.down({ type: 'reconsider' });
    this.leases.install(view, record);
    this.above.up(event);
    this.leases.renew();
  }

  /** A successor in this member's place would wait out only its own time-out, and not what this one has promised. */
  private checkTimeout({ promiseMs }: Terms): void {
    const { context } = this;
    if (context.settings.quorum.kind !== 'count' || promiseMs <= context.timeoutMs) return;
    const message = "With quorum: n, a failureTimeoutMs below the coordinator's allows two leaders. Make them equal";
    context.warnRarely({ failureTimeoutMs: context.timeoutMs, coordinatorMs: promiseMs }, message);
  }

  private onFrame(event: UpOf<'frame'>): void {
    const { frame, from } = event;
    if (frame.type === 'renew') this.leases.onRenew(frame, from);
    else if (frame.type === 'backing') this.leases.onBacking(frame, from);
    else if (frame.type === 'grant') this.leases.onGrant(frame);
    else if (frame.type === 'petition') this.petition(frame);
    else super.up(event);
  }

  /**
   * A leaver says all that it took part in. For one that exited only a witness with a lease can vouch: while that
   * lasts, no attempt is recorded anywhere without the witness.
   */
  private onDeparted(id: string, lastAnswer: History | undefined): void {
    const { chronicle } = this;
    if (chronicle.counts(id) && (lastAnswer || this.leases.valid) && chronicle.discount(id, lastAnswer)) {
      // It can no longer keep its promises, so whoever discounts it takes them over.
      this.backAll();
      this.discountedSinceReport = true;
      if (!this.view.primary) this.below.down({ type: 'reconsider' });
    }
    for (const dead of [id, ...(lastAnswer?.discounted ?? [])]) this.promises.bury(dead);
  }

  private backAll(): void {
    for (const record of this.chronicle.records) this.promises.back(record);
  }

  /** A member that has come to hold the registry votes from the next view on. */
  private claimVote(): void {
    const { name, disk } = this.context.self;
    const seats = this.view.primary ? this.chronicle.last?.terms.seats : undefined;
    if (!seats || (disk !== undefined && seats.some((seat) => seat.name === name))) {
      this.below.down({ type: 'reconsider' });
    }
  }

  private petition({ force, add, remove }: Petition): void {
    const { view } = this;
    const coordinator = coordinatorOf(view);
    if (coordinator.id !== this.context.self.id) {
      return this.sendFrame(coordinator, { type: 'petition', view: view.id, force, add, remove });
    }
    const names = this.chronicle.last?.terms.seats?.map(({ name }) => name) ?? [];
    const amended = amend(names, { force, add, remove });
    const feasible = amended.length !== names.length && seat(amended, view.members, []) !== undefined;
    if (view.primary ? force || !feasible : !force) return;
    this.judge.petition ??= { force, add, remove };
    this.below.down({ type: 'reconsider' });
  }

  private publishCharter(): void {
    const terms = this.chronicle.last?.terms;
    if (!terms?.seats) return;
    this.below.down({ type: 'charter', voters: terms.seats.map(({ name }) => name), founding: terms.founding.id });
  }
}
