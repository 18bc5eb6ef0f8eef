import { decode, encode } from '../codec.ts';
import { type Down, TOPIC, type Up, URGENT_QUEUE } from '../events.ts';
import type { Reply } from '../host.ts';
import { invariant } from '../invariant.ts';
import { Layer } from '../layer.ts';
import type { Installation } from '../membership/participant.ts';
import { votes } from '../primary/inheritance.ts';
import type { Configuration, Founding, Verdict } from '../primary/messages.ts';
import type { Founder, Offer, Plan, Replicator, Succession } from '../primary/replicator.ts';
import { coordinatorOf, idsOf, NO_VIEW, type Proposal, type View, viewless } from '../view.ts';
import { Applier } from './applier.ts';
import { Departure } from './departure.ts';
import { Diverged, digestAfter, seedDigest } from './digest.ts';
import { type Copy, Download } from './download.ts';
import {
  type CatchUp,
  catchUpShape,
  type Image,
  type Message,
  type MessageOf,
  type Position,
  positionShape,
  type Saved,
  type Send,
} from './messages.ts';
import { Pace } from './pace.ts';
import { Persistence } from './persistence.ts';
import { handOut, reconcile, relabel } from './reconcile.ts';
import { Replica } from './replica.ts';
import { Requests } from './requests.ts';
import { Sequencer } from './sequencer.ts';
import { Store } from './store.ts';
import { Uploads } from './uploads.ts';

/** One small replicated store, which every service is built on. Nothing is shown before it is committed. */
export class Registry extends Layer implements Replicator<Position, CatchUp> {
  readonly shapes = { position: positionShape, catchUp: catchUpShape };
  private readonly send: Send = (to, message) =>
    this.below.down({ type: 'send', to, topic: TOPIC.registry, body: encode(message) });
  private readonly replica: Replica = new Replica(this.context.self.id, this.context.host.journal, (logged) => {
    this.uploads.onApplied(logged);
    this.departure.onApplied(logged.batch);
  });
  private readonly requests = new Requests(this.context);
  private readonly uploads: Uploads = new Uploads(this.context, this.replica, this.send, () =>
    this.departure.onCopying(),
  );
  private readonly download = new Download(this.send);
  private readonly pace = new Pace(this.context, () => this.below.down({ type: 'reconsider' }));
  private readonly persistence = new Persistence(this.context, this.replica, {
    onSaved: (saved) => this.announceSaved(saved),
    onFenced: (founding) => this.below.down({ type: 'fenced', founding }),
  });
  private readonly applier = new Applier(this.replica, this.requests, this.persistence, ({ changes, outcomes }) => {
    this.above.up({ type: 'applied', store: this.replica.store, changes, outcomes });
    this.departure.check();
  });
  private readonly departure: Departure = new Departure(this, { busy: () => this.busy, awaited: () => this.awaited });
  private view: View = viewless(this.context.self);
  /** Absent while the view is not primary. */
  private configuration: Configuration | undefined;
  /** From a report until the next view, the log must stay as reported. */
  private frozen = true;
  /** How the last attempt gave this member the log. */
  private catchUp: CatchUp | undefined;
  private sequencer: Sequencer | undefined;
  private issued = this.replica.store.version;
  /** The index of this view's first batch, until that is applied. */
  private opening: number | 'unseen' | 'applied' = 'unseen';
  private congested = false;

  private readonly acknowledge = this.context.job(() => {
    const { view, configuration, context } = this;
    const index = this.replica.end;
    if (this.frozen || !configuration || this.opening === 'unseen') return;
    // In memory a standby member answers too, which shows when it is in step again.
    if (configuration.disks && !votes(configuration, context.self)) return;
    context.whenSynced(() => this.send(coordinatorOf(view).id, { type: 'stored', view: view.id, index }));
  });

  override down(event: Down): void {
    switch (event.type) {
      case 'submit':
        if (event.volatile) this.persistence.outcomes.markVolatile(event.id);
        return this.requests.submit(event.id, event.operation);
      case 'withdraw':
        return this.applier.withdraw(event.id);
      case 'drain':
        return this.departure.begin();
      case 'leave':
        this.freeze();
        this.download.end();
        this.uploads.cancel();
        break;
      case 'start':
        this.applier.start();
    }
    super.down(event);
  }

  override up(event: Up): void {
    if (event.type === 'message' && event.topic === TOPIC.registry) {
      return this.onMessage(event.from.id, decode(event.body));
    }
    if (event.type === 'pressure' && event.queue === URGENT_QUEUE) {
      this.congested = event.full;
      return this.sequencer?.flush();
    }
    if (event.type === 'lease') this.sequencer?.resume();
    super.up(event);
  }

  report(proposal: Proposal) {
    const { replica, context, issued } = this;
    this.freeze();
    const helps = context.host.journal !== undefined && coordinatorOf(proposal).id !== context.self.id;
    const position = { ...replica.position, recent: helps ? replica.recent : undefined };
    return { label: { ...replica.origin, token: replica.token, issued }, position };
  }

  restore(founder: Founder, reply: Reply<Founding>): void {
    this.persistence.restore(founder, reply);
  }

  reconcile(offers: readonly Offer<Position>[], succession: Succession): Plan<CatchUp> {
    const { replica } = this;
    const { founding } = succession;
    const { lagging } = this.pace;
    const stored = this.persistence.stateFor(founding);
    if (!stored) return { ...reconcile(replica, offers, succession), lagging, restored: false };
    // The storage has every write that was acknowledged, which no member's log is sure to have.
    const patch = { from: 1, digest: seedDigest(founding, 1), batches: [], token: stored.version };
    this.adopt({ founding, epoch: NO_VIEW, patch }, stored);
    return { ...handOut(replica, offers, false), lagging, restored: true };
  }

  record(proposal: Proposal, verdict: Verdict, catchUp: CatchUp | undefined): void {
    if (catchUp?.type === 'diverged') throw new Diverged(this.replica.applied);
    this.catchUp = catchUp;
    if (catchUp?.type !== 'patch' || !catchUp.patch || verdict.type !== 'primary') return;
    const { chunks, ...patch } = catchUp.patch;
    const state = chunks && new Store();
    for (const chunk of chunks ?? []) state?.load(chunk);
    const { id: founding, parent } = verdict.configuration.founding;
    // Only the ballot that founds has checked the log against what this member knows of the parent.
    this.adopt({ founding, parent: verdict.founded ? parent : undefined, epoch: proposal.id, patch }, state);
  }

  install({ view, superseded }: Installation, verdict: Verdict, mayAct: () => boolean): void {
    const { context, replica, catchUp, pace } = this;
    const configuration = verdict.type === 'primary' ? verdict.configuration : undefined;
    const coordinating = configuration !== undefined && coordinatorOf(view).id === context.self.id;
    this.view = view;
    this.configuration = configuration;
    this.frozen = superseded;
    this.opening = 'unseen';
    pace.install(coordinating && !configuration.disks ? idsOf(view.members.slice(1)) : []);
    this.persistence.install(configuration?.founding.id, coordinating);
    this.uploads.install(view);
    if (configuration && catchUp?.type === 'patch') {
      this.download.end();
      if (!catchUp.awaited) this.uploads.cancel();
    }
    this.download.install(view, catchUp?.type === 'fetch' ? catchUp.source : undefined);
    if (superseded) return;
    if (coordinating) {
      invariant(replica.origin.epoch === view.id, 'the coordinator holds the log of its view');
      this.opening = replica.end + 1;
      this.sequencer = new Sequencer(context, replica, view, configuration, {
        send: this.send,
        pace,
        commit: (index) => this.commit(index),
        blocked: () => this.congested || !mayAct(),
      });
    }
    if (configuration && !this.download.wanted && !this.requests.inDoubt) this.resumeRequests();
    this.departure.check();
  }

  private get busy(): boolean {
    const { configuration, persistence } = this;
    if (this.frozen || !configuration) return this.frozen;
    const lastHolder = (configuration.voters ?? this.view.members).length === 1 && !this.download.wanted;
    return !this.requests.idle || !persistence.outcomes.empty || (lastHolder && !persistence.settled);
  }

  /** Where state is kept, only the source of a copy stays. In memory every holder does, as a primary view may need it. */
  private get awaited(): boolean {
    const { catchUp, configuration, context } = this;
    if (!this.uploads.idle) return true;
    if (catchUp?.type !== 'patch' || !catchUp.awaited || configuration?.disks) return false;
    return !configuration || !context.host.storage || coordinatorOf(this.view).id === context.self.id;
  }

  private freeze(): void {
    this.frozen = true;
    this.sequencer?.close();
    this.sequencer = undefined;
    this.requests.pause();
  }

  private onMessage(from: string, message: Message): void {
    const current = message.view === this.view.id;
    switch (message.type) {
      case 'fetch':
        // In each new view, the asker asks again.
        if (current) this.uploads.onFetch(from, message, this.frozen);
        return this.departure.check();
      case 'copied':
        this.uploads.onCopied(from, message.copy);
        return this.departure.check();
      case 'piece':
        // Its source may have begun the copy anew since, from another state.
        return current ? this.download.onPiece(from, message) : undefined;
      case 'lost':
        return this.download.onLost(from, message.copy);
      case 'copying':
        return this.departure.onCopying();
    }
    if (this.frozen || !current) return;
    switch (message.type) {
      case 'submit':
        return this.sequencer?.submit(from, message.submission);
      case 'stored':
        return this.sequencer?.onStored(from, message.index);
      case 'saved':
        return this.sequencer?.onSaved(message.saved);
      case 'batch':
      case 'commit':
        return this.sequencer ? undefined : this.follow(message);
      case 'tail':
        return this.download.onTail(from, message);
      case 'image':
        return this.finishDownload(this.download.onImage(from, message));
    }
  }

  private follow(message: MessageOf<'batch' | 'commit'>): void {
    const { replica } = this;
    if (message.type === 'batch' && this.opening === 'unseen') this.opening = message.index;
    if (this.download.wanted) return this.download.hold(message);
    // A snapshot may be ahead of the multicasts.
    if (message.type === 'commit' || message.index <= replica.end) return this.commit(message.committed);
    invariant(message.index === replica.end + 1, 'the log has no gap');
    if (digestAfter(replica.digest, message.batch) !== message.digest) throw new Diverged(message.index);
    // First, as a voter's disk learns of commits only with a batch, and this may be the last before a restart.
    this.commit(message.committed);
    replica.append(message.batch, message.digest);
    this.acknowledge();
  }

  private commit(index: number): void {
    const { replica } = this;
    this.applier.commit(index);
    if (this.configuration) this.issued = replica.store.version;
    if (typeof this.opening !== 'number' || replica.applied < this.opening) return;
    this.opening = 'applied';
    this.resumeRequests();
    this.above.up({ type: 'current' });
  }

  private announceSaved(saved: Saved): void {
    const { view } = this;
    if (this.sequencer) this.sequencer.onSaved(saved);
    else if (!this.frozen && this.configuration)
      this.send(coordinatorOf(view).id, { type: 'saved', view: view.id, saved });
  }

  private resumeRequests(): void {
    const { view, sequencer, context } = this;
    this.requests.resume((submission) => {
      if (sequencer) sequencer.submit(context.self.id, submission);
      else this.send(coordinatorOf(view).id, { type: 'submit', view: view.id, submission });
    });
  }

  private finishDownload(copy: Copy | undefined): void {
    if (!copy) return;
    const { catchUp, configuration } = this;
    const wholeUpTo = catchUp?.type === 'fetch' ? catchUp.wholeUpTo : undefined;
    this.download.end();
    const image = configuration ? copy.image : relabel(copy.image, wholeUpTo);
    // The source may have heard of fewer commits. Its state would set this one back, to apply those batches twice.
    const patch = this.replica.restOf(image.patch);
    if (patch) this.adopt({ ...image, patch }, undefined);
    else this.adopt(image, copy.state);
    for (const message of copy.held) this.follow(message);
    this.commit(copy.committed);
    // A member that has come to hold the log votes from the next view on.
    const { name, disk } = this.context.self;
    const disks = configuration?.disks;
    if (!disks || (disk !== undefined && disks.some((voter) => voter.name === name))) {
      this.below.down({ type: 'reconsider' });
    }
  }

  private adopt(image: Image, state: Store | undefined): void {
    if (state) this.uploads.cancel();
    this.applier.adopt(image, state);
  }
}
