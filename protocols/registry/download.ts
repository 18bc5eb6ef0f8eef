import { decode } from '../codec.ts';
import { invariant } from '../invariant.ts';
import { NO_VIEW, type View } from '../view.ts';
import { digestAfter } from './digest.ts';
import type { Batch, Image, MessageOf, Part, Point, Send } from './messages.ts';
import { costOfBatch } from './replica.ts';
import { Store } from './store.ts';

/** Beyond this, the multicasts that were held are dropped, and fetched like the rest. */
const MAX_HELD_BYTES = 32 * 2 ** 20;

/** A whole copy, and what has come in this view to go on from it. */
export interface Copy {
  readonly image: Image;
  readonly state: Store;
  readonly held: readonly MessageOf<'batch'>[];
  readonly committed: number;
}

/**
 * This member's copy of another's registry, which goes on across views. It is built beside the replica, which stays as
 * it was reported until the source that a view named has said, in that view, how its log ends.
 */
export class Download {
  /** The view's ballot told this member to fetch the log. In any other view a copy goes on, but cannot end. */
  wanted = false;
  private readonly send: Send;
  private view = NO_VIEW;
  private source: string | undefined;
  /** Counts this member's copies, and the pieces of the current one. */
  private copy = 0;
  private piece = 0;
  private unfinished: Uint8Array[] = [];
  private state = new Store();
  /** The point of the log that `state` is at, once it is whole. */
  private reached: Point | undefined;
  /** The batches of the image that is on its way in this view. */
  private tail: Uint8Array[] = [];
  private held: MessageOf<'batch'>[] = [];
  private heldBytes = 0;
  private committed = 0;

  constructor(send: Send) {
    this.send = send;
  }

  /** With a `source`, the view's ballot told this member to fetch the log from there. */
  install(view: View, source: string | undefined): void {
    this.view = view.id;
    this.wanted = source !== undefined;
    this.tail = [];
    this.dropHeld();
    this.committed = 0;
    if (source !== undefined && source !== this.source) this.begin(source);
    else if (view.members.some(({ id }) => id === this.source)) this.ask();
  }

  /** This member has the log, by this copy or otherwise. */
  end(): void {
    if (this.source === undefined) return;
    this.release();
    this.wanted = false;
    this.source = this.reached = undefined;
    this.state = new Store();
    this.unfinished = [];
    this.dropHeld();
  }

  hold(message: MessageOf<'batch' | 'commit'>): void {
    this.committed = message.committed;
    if (message.type === 'commit') return;
    if (this.heldBytes > MAX_HELD_BYTES) this.dropHeld();
    this.held.push(message);
    this.heldBytes += costOfBatch(message.batch);
  }

  onPiece(from: string, { copy, piece, bytes, ends }: MessageOf<'piece'>): void {
    if (!this.isCurrent(from, copy) || piece !== this.piece) return;
    this.piece++;
    this.unfinished.push(bytes);
    if (ends) this.take(ends, Buffer.concat(this.unfinished.splice(0)));
    this.ask();
  }

  /** The source has given the copy up. */
  onLost(from: string, copy: number): void {
    if (this.isCurrent(from, copy)) this.begin(from);
  }

  onTail(from: string, { copy, batch }: MessageOf<'tail'>): void {
    if (this.wanted && this.isCurrent(from, copy)) this.tail.push(batch);
  }

  /** For an image of the current view. Returns the copy if it is now complete. */
  onImage(from: string, { copy, image, end }: MessageOf<'image'>): Copy | undefined {
    if (!this.wanted || !this.isCurrent(from, copy)) return undefined;
    const { state, reached, held, committed } = this;
    const patch = { ...image.patch, batches: this.tail.splice(0) };
    invariant(patch.from + patch.batches.length === end, 'an image comes with all its batches');
    invariant(reached?.[0] === patch.from && reached[1] === patch.digest, 'an image goes on from the copied state');
    if ((held[0]?.index ?? 0) <= end + 1) return { image: { ...image, patch }, state, held, committed };
    this.ask();
    return undefined;
  }

  private isCurrent(from: string, copy: number): boolean {
    return from === this.source && copy === this.copy;
  }

  private begin(source: string): void {
    if (source !== this.source) this.release();
    this.source = source;
    this.copy++;
    this.piece = 0;
    this.unfinished = [];
    if (!this.reached) this.state = new Store();
    this.ask();
  }

  private ask(): void {
    const { view, copy, piece, reached } = this;
    this.send(this.source, { type: 'fetch', view, copy, piece, reached, heldFrom: this.held[0]?.index });
  }

  private release(): void {
    if (this.source !== undefined) this.send(this.source, { type: 'copied', view: this.view, copy: this.copy });
  }

  private take(part: Part, bytes: Uint8Array): void {
    switch (part) {
      case 'chunk':
        // The source could not go on from what this member had.
        if (this.reached) this.state = new Store();
        this.reached = undefined;
        return this.state.load(bytes);
      case 'point':
        this.reached = decode<Point>(bytes);
        return;
      case 'batches':
        for (const batch of decode<Uint8Array[]>(bytes)) {
          invariant(this.reached !== undefined, 'batches follow a whole snapshot');
          this.state.apply(decode<Batch>(batch), '', { changes: [], outcomes: [] });
          this.reached = [this.reached[0] + 1, digestAfter(this.reached[1], batch)];
        }
    }
  }

  private dropHeld(): void {
    this.held = [];
    this.heldBytes = 0;
  }
}
