import { encode } from '../codec.ts';
import type { Context } from '../context.ts';
import { votes } from '../primary/inheritance.ts';
import type { Configuration } from '../primary/messages.ts';
import { Queue } from '../queue.ts';
import { wallToken } from '../tokens.ts';
import { idsOf, type View } from '../view.ts';
import { ENTRY_OVERHEAD_BYTES } from './entry.ts';
import type { Batch, Saved, Send } from './messages.ts';
import type { Pace } from './pace.ts';
import type { Replica } from './replica.ts';
import { CEILING_RESERVE } from './unsaved.ts';

/** While this many batches await their commit, operations gather into the next. */
const PIPELINE_BATCHES = 4;
const BATCH_BYTES = 256 * 1024;

export interface SequencerOutlet {
  readonly send: Send;
  readonly pace: Pace;
  commit(index: number): void;
  /** Operations wait while the network is behind, as a sole voter needs no answer, and while another founding may act. */
  blocked(): boolean;
}

/** The coordinator's part, for one primary view: it puts operations in batches, and commits them. */
export class Sequencer {
  readonly flush: () => void;
  private readonly context: Context;
  private readonly replica: Replica;
  private readonly outlet: SequencerOutlet;
  private readonly view: View;
  private readonly configuration: Configuration;
  /** How far each voter has stored the log in this view. */
  private readonly stored: Map<string, number>;
  private readonly waiting = new Queue<Batch['submissions'][number]>();
  /** What the storage is known to have, and whether the next batch is to say so. */
  private saved: Saved;
  private savedIsNews: boolean;
  private opened = false;
  private announced: number;
  private closed = false;

  constructor(context: Context, replica: Replica, view: View, configuration: Configuration, outlet: SequencerOutlet) {
    const { ceiling } = configuration.founding;
    this.context = context;
    this.replica = replica;
    this.outlet = outlet;
    this.view = view;
    this.configuration = configuration;
    this.stored = new Map(view.members.filter((member) => votes(configuration, member)).map(({ id }) => [id, 0]));
    this.saved = [0, ceiling ?? 0];
    this.savedIsNews = ceiling !== undefined;
    this.announced = replica.applied;
    this.flush = context.job(() => this.sendWhatIsDue());
    // A turn later, so that what services do about the new view goes into its first batch.
    context.host.defer(() => context.turn(this.flush));
  }

  submit(origin: string, submission: Uint8Array): void {
    this.waiting.push([origin, submission]);
    this.flush();
  }

  onSaved([version, ceiling]: Saved): void {
    if (version <= this.saved[0] && ceiling <= this.saved[1]) return;
    this.saved = [Math.max(version, this.saved[0]), Math.max(ceiling, this.saved[1])];
    this.savedIsNews = true;
    this.flush();
  }

  /** What blocked the operations may have ended. */
  resume(): void {
    if (this.opened && this.waiting.length > 0) this.flush();
  }

  onStored(id: string, index: number): void {
    if (this.closed) return;
    this.outlet.pace.onStored(id, index);
    if (!this.stored.has(id)) return;
    this.stored.set(id, index);
    const { disks } = this.configuration;
    const committed = disks ? this.storedByMajority(disks.length) : this.storedByAll();
    if (committed <= this.replica.applied) return;
    this.outlet.commit(committed);
    this.flush();
  }

  close(): void {
    this.closed = true;
  }

  /** In memory. Exits are discounted, so any one voter may be all that is left, and must have every commit. */
  private storedByAll(): number {
    let least = Infinity;
    for (const index of this.stored.values()) {
      if (index <= this.replica.applied) return index;
      least = Math.min(least, index);
    }
    return least;
  }

  /** On disks. Nobody is discounted, so every later view holds a majority too. */
  private storedByMajority(disks: number): number {
    return [...this.stored.values()].sort((a, b) => b - a)[Math.floor(disks / 2)] ?? 0;
  }

  /** No version in the next batch is lower. With a storage, its ceiling keeps tokens rising, and the clock need not. */
  private get stamp(): number {
    const { founding } = this.configuration;
    const wall = founding.ceiling === undefined ? wallToken(this.context.host.clock) : 0;
    return Math.max(wall, this.replica.token + 1, founding.stamp);
  }

  private get mayOperate(): boolean {
    if (this.waiting.length === 0 || this.outlet.blocked()) return false;
    const ceiling = Math.max(this.saved[1], this.replica.store.unsaved.ceiling);
    return this.configuration.founding.ceiling === undefined || this.stamp < ceiling - CEILING_RESERVE;
  }

  private get due(): boolean {
    return this.replica.end - this.replica.applied < PIPELINE_BATCHES && (this.savedIsNews || this.mayOperate);
  }

  private sendWhatIsDue(): void {
    const { replica, context, view, outlet } = this;
    if (this.closed) return;
    while (!this.opened || this.due) {
      const batch = this.cut();
      replica.append(batch);
      const { end: index, digest, applied: committed } = replica;
      this.announced = committed;
      if (view.members.length > 1)
        outlet.send(undefined, { type: 'batch', view: view.id, index, batch, digest, committed });
      outlet.pace.onSent(index);
      context.whenSynced(() => this.onStored(context.self.id, index));
    }
    if (this.announced === replica.applied || view.members.length === 1) return;
    this.announced = replica.applied;
    outlet.send(undefined, { type: 'commit', view: view.id, committed: this.announced });
  }

  private cut(): Uint8Array {
    const submissions: Batch['submissions'][number][] = [];
    const room = this.mayOperate && this.replica.end - this.replica.applied < PIPELINE_BATCHES ? BATCH_BYTES : 0;
    for (let bytes = 0; bytes < room && this.waiting.length > 0; ) {
      const submission = this.waiting.shift() as Batch['submissions'][number];
      submissions.push(submission);
      bytes += submission[1].length;
    }
    const batch: Batch = {
      stamp: this.stamp,
      overhead: ENTRY_OVERHEAD_BYTES,
      submissions,
      ...(!this.opened && { members: idsOf(this.view.members), founding: this.configuration.founding.id }),
      ...(this.savedIsNews && { saved: this.saved }),
    };
    this.opened = true;
    this.savedIsNews = false;
    return new Uint8Array(encode(batch));
  }
}
