import { decode, encode } from '../codec.ts';
import { type Down, type Installed, REGISTRY_QUEUE, TOPIC, type Up, type UpOf } from '../events.ts';
import { Layer } from '../layer.ts';
import { votes } from '../primary/inheritance.ts';
import type { Terms } from '../primary/messages.ts';
import { coordinatorOf, type Proposal, type View, viewless } from '../view.ts';
import type { Image, Message, MessageOf, Send } from './messages.ts';
import { reconcile } from './reconcile.ts';
import { Replica } from './replica.ts';
import { Requests } from './requests.ts';
import { Sequencer } from './sequencer.ts';
import { type Effects, Store } from './store.ts';
import { Download, Uploads } from './transfer.ts';

/** One small replicated store, which every service is built on. Nothing is shown before every voter has it. */
export class Registry extends Layer {
  private readonly send: Send = (to, message) =>
    this.below.down({ type: 'send', to, topic: TOPIC.registry, body: encode(message) });
  private readonly replica = new Replica(this.context.self.id, this.context.host.journal);
  private readonly requests = new Requests(this.context);
  private readonly uploads = new Uploads(this.replica, this.send);
  private view: View = viewless(this.context.self);
  private terms: Terms | undefined;
  /** From a report until the next view, the log must stay as reported. */
  private frozen = true;
  private sequencer: Sequencer | undefined;
  private download: Download | undefined;
  private fetchFrom: string | undefined;
  private voting = false;
  private issued = this.replica.store.version;
  /** The index of this view's first batch, until that is applied. */
  private opening: number | 'unseen' | 'applied' = 'unseen';
  /** Others in this view have yet to get the state, and this member may be the last that has it. */
  private awaited = false;
  private draining = false;
  private congested = false;

  private readonly acknowledge = this.context.job(() => {
    const { view, replica } = this;
    const index = replica.end;
    if (this.frozen || !this.voting || this.opening === 'unseen') return;
    this.context.whenSynced(() => this.send(coordinatorOf(view).id, { type: 'stored', view: view.id, index }));
  });

  override down(event: Down): void {
    switch (event.type) {
      case 'submit':
        return this.requests.submit(event.id, event.operation);
      case 'withdraw':
        return this.publish({ changes: [], outcomes: this.requests.withdraw(event.id) });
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
    switch (event.type) {
      case 'message':
        return event.topic === TOPIC.registry ? this.onMessage(event.from.id, decode(event.body)) : super.up(event);
      case 'pressure':
        if (event.queue !== REGISTRY_QUEUE) return super.up(event);
        this.congested = event.full;
        return this.sequencer?.flush();
      case 'prepare':
        return this.report(event.proposal);
      case 'reconcile':
        return this.below.down(reconcile(this.replica, event.answers, event.lineage));
      case 'attempt':
        return this.onAttempt(event);
      case 'view':
        super.up(event);
        return this.install(event);
      default:
        super.up(event);
    }
  }

  private freeze(): void {
    this.frozen = true;
    this.sequencer?.close();
    this.sequencer = undefined;
    this.download = undefined;
    this.uploads.cancel();
    this.requests.pause();
  }

  private report(proposal: Proposal): void {
    const { replica, terms, issued } = this;
    this.freeze();
    const helps = this.voting && terms?.seats && !votes(terms, coordinatorOf(proposal));
    const position = { ...replica.position, issued, recent: helps ? replica.recent : undefined };
    this.below.down({ type: 'position', position });
  }

  private onAttempt({ proposal, verdict, catchUp }: UpOf<'attempt'>): void {
    this.fetchFrom = catchUp?.type === 'fetch' ? catchUp.source : undefined;
    if (catchUp?.type !== 'patch' || verdict.type !== 'primary') return;
    const { chunks, ...patch } = catchUp.patch;
    const state = chunks && new Store();
    for (const chunk of chunks ?? []) state?.load(chunk);
    this.adopt({ founding: verdict.terms.founding.id, epoch: proposal.id, patch }, state);
  }

  private install({ view, verdict, superseded }: Installed): void {
    const { context, replica } = this;
    this.view = view;
    this.terms = verdict.type === 'primary' ? verdict.terms : undefined;
    this.voting = this.terms !== undefined && votes(this.terms, context.self);
    const learners =
      verdict.type === 'primary' ? verdict.terms.voters && !verdict.terms.seats : verdict.reason === 'catching-up';
    this.awaited = Boolean(learners) && this.fetchFrom === undefined;
    this.frozen = superseded;
    this.opening = 'unseen';
    if (superseded) return;
    if (this.fetchFrom !== undefined) this.fetch(this.fetchFrom);
    else if (this.terms) {
      if (coordinatorOf(view).id === context.self.id) {
        this.opening = replica.end + 1;
        this.sequencer = new Sequencer(context, replica, view, this.terms, {
          send: this.send,
          commit: (index) => this.commit(index),
          congested: () => this.congested,
        });
      }
      if (!this.requests.inDoubt) this.resumeRequests();
    }
    this.finishDrain();
  }

  private onMessage(from: string, message: Message): void {
    const { view, download } = this;
    if (this.frozen || message.view !== view.id) return;
    switch (message.type) {
      case 'submit':
        return this.sequencer?.submit(from, message.submission);
      case 'stored':
        return this.sequencer?.onStored(from, message.index);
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
    if (message.type === 'batch' && this.opening === 'unseen') this.opening = message.index;
    if (this.download) return this.download.hold(message);
    // A snapshot may be ahead of the multicasts.
    if (message.type === 'batch' && message.index > this.replica.end) {
      if (message.index !== this.replica.end + 1) throw new Error('The registry log has a gap');
      this.replica.append(message.batch);
      this.acknowledge();
    }
    this.commit(message.committed);
  }

  private commit(index: number): void {
    const effects = this.replica.commit(index);
    for (const { id } of effects.outcomes) this.requests.settle(id);
    this.publish(effects);
    if (this.terms) this.issued = this.replica.store.version;
    if (typeof this.opening !== 'number' || this.replica.applied < this.opening) return;
    this.opening = 'applied';
    this.resumeRequests();
    this.above.up({ type: 'current' });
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
    this.below.down({ type: 'caught-up' });
  }

  private adopt(image: Image, state: Store | undefined): void {
    const before = this.replica.store;
    this.replica.adopt(image, state);
    if (state) this.publish({ changes: state.changesSince(before), outcomes: this.requests.loseTrack() });
  }

  private publish({ changes, outcomes }: Effects): void {
    this.above.up({ type: 'applied', store: this.replica.store, changes, outcomes });
    this.finishDrain();
  }

  /** A leaver sees its own operations through, and stays until those who copy from it can carry on without it. */
  private finishDrain(): void {
    if (!this.draining || this.frozen) return;
    if (this.awaited || !this.uploads.idle || (this.terms && !this.requests.idle)) return;
    this.draining = false;
    this.below.down({ type: 'drain' });
  }
}
