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
import { Diverged, digestAfter, seedDigest } from './digest.ts';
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
import { handOut, reconcile } from './reconcile.ts';
import { Replica } from './replica.ts';
import { Requests } from './requests.ts';
import { Sequencer } from './sequencer.ts';
import { type Effects, Store } from './store.ts';
import { Download, Uploads } from './transfer.ts';

/** One small replicated store, which every service is built on. Nothing is shown before it is committed. */
export class Registry extends Layer implements Replicator<Position, CatchUp> {
  readonly shapes = { position: positionShape, catchUp: catchUpShape };
  private readonly send: Send = (to, message) =>
    this.below.down({ type: 'send', to, topic: TOPIC.registry, body: encode(message) });
  private readonly replica = new Replica(this.context.self.id, this.context.host.journal);
  private readonly requests = new Requests(this.context);
  private readonly uploads = new Uploads(this.replica, this.send);
  private readonly pace = new Pace(this.context, () => this.below.down({ type: 'reconsider' }));
  private readonly persistence = new Persistence(this.context, this.replica, {
    onSaved: (saved) => this.announceSaved(saved),
    onFenced: (founding) => this.below.down({ type: 'fenced', founding }),
  });
  private view: View = viewless(this.context.self);
  /** Absent while the view is not primary. */
  private configuration: Configuration | undefined;
  /** From a report until the next view, the log must stay as reported. */
  private frozen = true;
  /** How the last attempt gave this member the log. */
  private catchUp: CatchUp | undefined;
  private sequencer: Sequencer | undefined;
  private download: Download | undefined;
  private issued = this.replica.store.version;
  /** The index of this view's first batch, until that is applied. */
  private opening: number | 'unseen' | 'applied' = 'unseen';
  private draining = false;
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
      case 'withdraw': {
        const outcomes = [...this.requests.withdraw(event.id), ...this.persistence.outcomes.withdraw(event.id)];
        return this.publish({ changes: [], outcomes });
      }
      case 'drain':
        this.draining = true;
        return this.finishDrain();
      case 'leave':
        this.freeze();
        break;
      case 'start':
        this.publish({ changes: this.replica.store.changesSince(new Store()), outcomes: [] });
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
    this.adopt({ founding, parent, epoch: proposal.id, patch }, state);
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
    if (catchUp?.type === 'fetch') this.fetch(catchUp.source);
    else if (configuration && !this.requests.inDoubt) this.resumeRequests();
    this.finishDrain();
  }

  private freeze(): void {
    this.frozen = true;
    this.sequencer?.close();
    this.sequencer = undefined;
    this.download = undefined;
    this.uploads.cancel();
    this.requests.pause();
  }

  private onMessage(from: string, message: Message): void {
    const { view, download } = this;
    if (this.frozen || message.view !== view.id) return;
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
      case 'fetch':
        this.uploads.onFetch(from, view.id);
        return this.finishDrain();
      case 'chunk':
        download?.state.load(message.chunk);
        return this.send(from, { type: 'fetch', view: view.id });
      case 'image':
        return download && this.finishDownload(download, message.image);
    }
  }

  private follow(message: MessageOf<'batch' | 'commit'>): void {
    const { replica } = this;
    if (message.type === 'batch' && this.opening === 'unseen') this.opening = message.index;
    if (this.download) return this.download.hold(message);
    // A snapshot may be ahead of the multicasts.
    if (message.type === 'batch' && message.index > replica.end) {
      invariant(message.index === replica.end + 1, 'the log has no gap');
      if (digestAfter(replica.digest, message.batch) !== message.digest) throw new Diverged(message.index);
      replica.append(message.batch, message.digest);
      this.acknowledge();
    }
    this.commit(message.committed);
  }

  private commit(index: number): void {
    const { replica, persistence } = this;
    const { changes, outcomes } = replica.commit(index);
    const { savedVersion } = replica.store.unsaved;
    const released = persistence.outcomes.release(savedVersion);
    if (released.length > 0) persistence.onProgress();
    const final = outcomes.filter(
      (outcome) => !persistence.outcomes.hold(outcome, this.requests.settle(outcome.id), savedVersion),
    );
    this.publish({ changes, outcomes: [...released, ...final] });
    persistence.onCommit();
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

  private fetch(source: string): void {
    this.download = new Download(source);
    this.send(source, { type: 'fetch', view: this.view.id });
  }

  private finishDownload(download: Download, image: Image): void {
    if (download.overtaken) return this.fetch(download.source);
    this.download = undefined;
    this.adopt(image, download.state);
    for (const message of download.held) this.follow(message);
    this.commit(download.committed);
    // A member that has come to hold the log votes from the next view on.
    const { name, disk } = this.context.self;
    const disks = this.configuration?.disks;
    if (!disks || (disk !== undefined && disks.some((voter) => voter.name === name))) {
      this.below.down({ type: 'reconsider' });
    }
  }

  private adopt(image: Image, state: Store | undefined): void {
    const { store: before, origin } = this.replica;
    this.replica.adopt(image, state);
    const outcomes = image.founding === origin.founding ? [] : this.persistence.outcomes.loseTrack();
    if (state) outcomes.push(...this.requests.loseTrack());
    if (state || outcomes.length > 0) this.publish({ changes: state?.changesSince(before) ?? [], outcomes });
  }

  private publish({ changes, outcomes }: Effects): void {
    this.above.up({ type: 'applied', store: this.replica.store, changes, outcomes });
    this.finishDrain();
  }

  /** A leaver sees its own operations through, and stays until those who copy from it can carry on without it. */
  private finishDrain(): void {
    if (!this.draining || this.frozen) return;
    const { catchUp, configuration, persistence } = this;
    const awaited = catchUp?.type === 'patch' && catchUp.awaited && !configuration?.disks;
    const unsaved = !persistence.outcomes.empty || (this.view.members.length === 1 && !persistence.settled);
    if (awaited || !this.uploads.idle || (configuration && (!this.requests.idle || unsaved))) return;
    this.draining = false;
    this.below.down({ type: 'drain' });
  }
}
