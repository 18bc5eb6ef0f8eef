import { encode } from '../codec.ts';
import type { Context } from '../context.ts';
import { votes } from '../primary/inheritance.ts';
import type { Terms } from '../primary/messages.ts';
import { Queue } from '../queue.ts';
import { idsOf, type View } from '../view.ts';
import type { Batch, Send } from './messages.ts';
import type { Replica } from './replica.ts';
import { wallToken } from './store.ts';

/** While this many batches await their commit, operations gather into the next. */
const PIPELINE_BATCHES = 4;
const BATCH_BYTES = 256 * 1024;

export interface SequencerOutlet {
  readonly send: Send;
  commit(index: number): void;
  /** Batches wait for the network. A sole voter commits with no answer from anyone, so only this holds it back. */
  congested(): boolean;
}

/** The coordinator's part, for one primary view: it puts operations in batches, and commits each that every voter has. */
export class Sequencer {
  readonly flush: () => void;
  private readonly context: Context;
  private readonly replica: Replica;
  private readonly outlet: SequencerOutlet;
  private readonly view: View;
  private readonly terms: Terms;
  private readonly stored: Map<string, number>;
  private readonly waiting = new Queue<Batch['submissions'][number]>();
  private opened = false;
  private announced: number;
  private closed = false;

  constructor(context: Context, replica: Replica, view: View, terms: Terms, outlet: SequencerOutlet) {
    this.context = context;
    this.replica = replica;
    this.outlet = outlet;
    this.view = view;
    this.terms = terms;
    this.stored = new Map(view.members.filter((member) => votes(terms, member)).map(({ id }) => [id, 0]));
    this.announced = replica.applied;
    this.flush = context.job(() => this.sendWhatIsDue());
    // A turn later, so that what services do about the new view goes into its first batch.
    context.host.defer(() => context.turn(this.flush));
  }

  submit(origin: string, submission: Uint8Array): void {
    this.waiting.push([origin, submission]);
    this.flush();
  }

  onStored(voter: string, index: number): void {
    if (this.closed || !this.stored.has(voter)) return;
    this.stored.set(voter, index);
    let committed = index;
    for (const other of this.stored.values()) {
      if (other <= this.replica.applied) return;
      committed = Math.min(committed, other);
    }
    this.outlet.commit(committed);
    this.flush();
  }

  close(): void {
    this.closed = true;
  }

  private get due(): boolean {
    const { end, applied } = this.replica;
    return this.waiting.length > 0 && end - applied < PIPELINE_BATCHES && !this.outlet.congested();
  }

  private sendWhatIsDue(): void {
    const { replica, context, view } = this;
    if (this.closed) return;
    while (!this.opened || this.due) {
      const batch = this.cut();
      replica.append(batch);
      const index = replica.end;
      this.announced = replica.applied;
      if (view.members.length > 1) {
        this.outlet.send(undefined, { type: 'batch', view: view.id, index, batch, committed: this.announced });
      }
      context.whenSynced(() => this.onStored(context.self.id, index));
    }
    if (this.announced === replica.applied || view.members.length === 1) return;
    this.announced = replica.applied;
    this.outlet.send(undefined, { type: 'commit', view: view.id, committed: this.announced });
  }

  private cut(): Uint8Array {
    const submissions: Batch['submissions'][number][] = [];
    for (let bytes = 0; bytes < BATCH_BYTES && this.due; ) {
      const submission = this.waiting.shift() as Batch['submissions'][number];
      submissions.push(submission);
      bytes += submission[1].length;
    }
    const stamp = Math.max(wallToken(this.context.host.clock), this.replica.token + 1, this.terms.founding.stamp);
    const members = this.opened ? undefined : idsOf(this.view.members);
    this.opened = true;
    return new Uint8Array(encode({ stamp, members, submissions } satisfies Batch));
  }
}
