import type { Context, Timer } from '../context.ts';
import type { FrameOf, Range } from '../frames.ts';
import { type Chunk, Chunks, endOf } from './chunks.ts';
import { MAX_WINDOW_BYTES } from './congestion.ts';
import type { Joiner } from './segments.ts';

/** An acknowledgement that the sender has not asked for waits this long for other traffic to ride on. */
export const ACK_DELAY_MS = 10;
/** An acknowledgement with this delay says nothing about the round trip. */
export const UNTIMED = 255;
/** So many ranges fit the smallest packet. */
export const MAX_MISSING = 32;
/** No sender runs further ahead of a gap. */
export const MAX_AHEAD_BYTES = 2 * MAX_WINDOW_BYTES;
const MAX_PIECES_AHEAD = 65_536;
/** After so many requests with no answer the sender's probes take over, so a dead sender is not asked for ever. */
const MAX_UNANSWERED = 5;

/** What an acknowledgement says of its inbox. */
export type Progress = Pick<FrameOf<'ack'>, 'next' | 'end' | 'got' | 'delayMs' | 'missing'>;

interface Gap extends Range {
  /** When to ask for it, and how often that was done. */
  askAt: number;
  asked: number;
}

/** The receiving end of a stream. It puts bytes in order, and asks for missing ones as soon as it sees the gap. */
export class Inbox {
  /** The number of bytes handed on. */
  delivered = 0;
  /** The number of bytes that have arrived with no gap, whether or not they are held back. */
  received = 0;
  /** Those of them that are held back, or that another member may need if the sender dies. */
  readonly kept = new Chunks();
  private readonly context: Context;
  private readonly joiner: Joiner;
  private readonly acknowledge: ((progress: Progress) => void) | undefined;
  /** By offset, what has come behind a gap. */
  private readonly ahead = new Map<number, Uint8Array>();
  private readonly gaps: Gap[] = [];
  private readonly timer: Timer;
  private timerAt = Infinity;
  private end = 0;
  /** When `end` last moved, unless a probe moved it. */
  private endAt = -Infinity;
  private got = 0;
  private limit = Infinity;
  private owedSince: number | undefined;
  private retryMs = 1;
  private unanswered = 0;
  /** A repair has proved needless, so on this path a gap may only mean that packets overtake each other. */
  private reorders = false;

  /** A member acknowledges nothing to itself. */
  constructor(context: Context, joiner: Joiner, acknowledge?: (progress: Progress) => void) {
    this.context = context;
    this.joiner = joiner;
    this.acknowledge = acknowledge;
    this.timer = context.timer(() => this.onTimer());
  }

  /** Whether part of a message has been handed on, and the rest is to come. */
  get inMessage(): boolean {
    return this.joiner.unfinished;
  }

  accept(segment: FrameOf<'segment'>): void {
    const { end, got, received } = this;
    const gaps = this.gaps.length;
    const now = this.context.now();
    this.retryMs = Math.max(1, segment.retryMs);
    if (!this.store(segment, now)) return;
    if (this.acknowledge) {
      if (this.end > end) this.endAt = segment.probe ? -Infinity : now;
      if (this.got === got && !segment.probe) this.reorders = true;
      this.owedSince ??= now;
      this.unanswered = 0;
      const newGap = segment.offset > end && !this.reorders;
      const mended = gaps > 0 && this.received > received && this.gaps.length < gaps;
      if (segment.ask || segment.probe || newGap || mended) this.ack(now);
      if (this.owedSince !== undefined) this.wakeBy(this.owedSince + ACK_DELAY_MS, now);
      if (this.gaps.length > 0) this.wakeBy(now + (this.reorders ? this.retryMs / 2 : this.retryMs), now);
    }
    this.deliverUpTo(this.limit);
    this.forget(segment.lane === 'group' ? segment.stable : Infinity);
  }

  /** Takes bytes that another member has passed on. */
  acceptRelayed(chunk: Chunk): void {
    if (this.store(chunk, this.context.now())) this.deliverUpTo(this.limit);
  }

  /** Delivers the first `limit` bytes as they arrive, and holds back the rest. */
  deliverUpTo(limit: number): void {
    this.limit = limit;
    while (this.delivered < Math.min(this.received, this.limit)) {
      const bytes = this.kept.read(this.delivered, this.limit) as Uint8Array;
      this.delivered += bytes.length;
      this.joiner.push(bytes);
    }
  }

  forget(stable: number): void {
    this.kept.dropTo(Math.min(stable, this.delivered));
  }

  /** All that has not arrived of the first `count` bytes. */
  missing(count: number): Range[] {
    return [...this.gaps, { from: this.end, to: count }]
      .filter(({ from }) => from < count)
      .map(({ from, to }) => ({ from, to: Math.min(to, count) }));
  }

  /** A packet is going to the sender anyway. An acknowledgement rides on it, if one has been owed for `owedMs`. */
  ackIfOwed(owedMs = 0): void {
    if (this.owedSince === undefined) return;
    const now = this.context.now();
    if (now - this.owedSince >= owedMs) this.ack(now);
  }

  ack(now = this.context.now()): void {
    const missing: Range[] = [];
    const { received: next, end, got, retryMs } = this;
    const delayMs = Math.min(Math.floor(now - this.endAt), UNTIMED);
    for (const gap of this.gaps) {
      if (gap.askAt > now) continue;
      gap.askAt = now + Math.min(retryMs * 2 ** (gap.asked++ >> 1), Math.max(retryMs, this.context.beatMs / 2));
      if (missing.length === MAX_MISSING) this.acknowledge?.({ next, end, got, delayMs, missing: missing.splice(0) });
      missing.push({ from: gap.from, to: gap.to });
    }
    this.owedSince = undefined;
    this.acknowledge?.({ next, end, got, delayMs, missing });
  }

  close(): void {
    this.limit = 0;
    this.timer.cancel();
  }

  /** Keeps what is new of a chunk. Returns false for one that no sender would send. */
  private store(chunk: Chunk, now: number): boolean {
    const { offset, bytes } = chunk;
    const to = endOf(chunk);
    if (offset < 0 || to > this.received + MAX_AHEAD_BYTES) return false;
    if (offset > this.received && this.ahead.size + this.gaps.length >= MAX_PIECES_AHEAD) return false;
    if (offset < this.end) this.fillGaps(chunk, now);
    else if (offset > this.end) {
      this.gaps.push({ from: this.end, to: offset, askAt: this.reorders ? now + this.retryMs / 2 : now, asked: 0 });
    }
    if (to <= this.end) return true;
    const from = Math.max(offset, this.end);
    this.end = to;
    if (from < to) this.keep(from, from === offset ? bytes : bytes.subarray(from - offset));
    return true;
  }

  private fillGaps(chunk: Chunk, now: number): void {
    const { gaps } = this;
    for (let index = 0; index < gaps.length; index++) {
      const gap = gaps[index] as Gap;
      if (gap.from >= endOf(chunk)) return;
      const [from, to] = [Math.max(gap.from, chunk.offset), Math.min(gap.to, endOf(chunk))];
      if (from >= to) continue;
      // The rest of a long repair is on its way.
      const rest = { ...gap, from: to, askAt: gap.asked > 0 ? now + this.retryMs : gap.askAt };
      const left = [{ ...gap, to: from }, rest].filter((part) => part.from < part.to);
      gaps.splice(index, 1, ...left);
      index += left.length - 1;
      this.keep(from, chunk.bytes.subarray(from - chunk.offset, to - chunk.offset));
    }
  }

  private keep(offset: number, piece: Uint8Array): void {
    this.got += piece.length;
    if (offset > this.received) return void this.ahead.set(offset, piece);
    for (let bytes: Uint8Array | undefined = piece; bytes; bytes = this.ahead.get(this.received)) {
      this.ahead.delete(this.received);
      this.kept.push({ offset: this.received, bytes });
      this.received += bytes.length;
    }
  }

  private wakeBy(at: number, now: number): void {
    if (at >= this.timerAt) return;
    this.timerAt = at;
    this.timer.set(at - now);
  }

  private onTimer(): void {
    // A timer may fire a little early.
    const now = Math.max(this.context.now(), this.timerAt);
    const firstAskAt = () => this.gaps.reduce((first, { askAt }) => Math.min(first, askAt), Infinity);
    const owedAt = () => (this.owedSince ?? Infinity) + ACK_DELAY_MS;
    this.timerAt = Infinity;
    if (Math.min(firstAskAt(), owedAt()) <= now) {
      this.unanswered++;
      this.ack(now);
    }
    this.wakeBy(this.unanswered > MAX_UNANSWERED ? owedAt() : Math.min(firstAskAt(), owedAt()), now);
  }
}
