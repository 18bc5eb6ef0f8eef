import type { Context, Timer } from '../context.ts';
import type { Segment } from './outbox.ts';
import type { Joiner } from './segments.ts';

/** An acknowledgement waits this long for other traffic to ride on. */
export const ACK_DELAY_MS = 5;
export const MAX_MISSING = 64;
const FIRST_ASK_AGAIN_MS = 2;
/** No window holds this many segments. */
const MAX_AHEAD = 8192;
/** A quarter of the smallest window that a sender is likely to have. */
const ACK_EVERY_SEGMENTS = 16;

/** What a datagram takes of a receive buffer: the kernel charges for its bookkeeping too. */
export function costOf(bytes: Uint8Array): number {
  return bytes.length + 768;
}

/** The receiving end of a stream. It puts segments in order, and asks for a missing one as soon as it sees the gap. */
export class Inbox {
  /** The number of segments handed on. */
  delivered = 0;
  private readonly context: Context;
  private readonly joiner: Joiner;
  private readonly acknowledge: (next: number, missing: number[]) => void;
  private readonly segments = new Map<number, Uint8Array>();
  private readonly timer: Timer;
  /** The first segment that has not arrived, and the one after the last that has. */
  private next = 0;
  private end = 0;
  private keptFrom = 0;
  private limit = Infinity;
  private owedSegments = 0;
  private owedBytes = 0;
  private askAgainMs = FIRST_ASK_AGAIN_MS;

  constructor(context: Context, joiner: Joiner, acknowledge: (next: number, missing: number[]) => void) {
    this.context = context;
    this.joiner = joiner;
    this.acknowledge = acknowledge;
    this.timer = context.timer(() => this.onTimer());
  }

  /** The number of segments that have arrived with no gap, whether or not they are held back. */
  get received(): number {
    return this.next;
  }

  /** Whether part of a message has been handed on, and the rest is to come. */
  get inMessage(): boolean {
    return this.joiner.unfinished;
  }

  /** Segments from `stable` on are kept after delivery, as another member may need them if the sender dies. */
  accept({ seq, stable, probe, bytes }: Segment): void {
    if (seq >= this.next + MAX_AHEAD) return;
    const gapFrom = this.end;
    const before = this.next;
    if (seq >= this.next) this.segments.set(seq, bytes);
    this.end = Math.max(this.end, seq + 1);
    while (this.segments.has(this.next)) this.next++;
    if (this.next > before) this.askAgainMs = FIRST_ASK_AGAIN_MS;
    this.owedSegments += Math.max(1, this.next - before);
    this.owedBytes += bytes.length;

    const muchOwed = this.owedSegments >= ACK_EVERY_SEGMENTS || this.owedBytes >= this.context.settings.windowBytes / 8;
    const repaired = this.next > before + 1;
    if (probe) this.ack(this.missing(this.next, this.end));
    else if (seq > gapFrom) this.ack(this.missing(gapFrom, this.end));
    else if (muchOwed || repaired) this.ack([]);
    if (!this.timer.armed) this.timer.set(this.next < this.end ? this.askAgainMs : ACK_DELAY_MS);

    this.deliverUpTo(this.limit);
    this.forget(stable);
  }

  /** Delivers the first `limit` segments as they arrive, and holds back the rest. */
  deliverUpTo(limit: number): void {
    this.limit = limit;
    while (this.delivered < Math.min(this.next, this.limit)) {
      this.joiner.push(this.segments.get(this.delivered++) as Uint8Array);
    }
  }

  forget(stable: number): void {
    while (this.keptFrom < Math.min(stable, this.delivered)) this.segments.delete(this.keptFrom++);
  }

  kept(seq: number): Uint8Array | undefined {
    return this.segments.get(seq);
  }

  missing(from: number, end: number): number[] {
    const missing: number[] = [];
    for (let seq = Math.max(from, this.next); seq < end && missing.length < MAX_MISSING; seq++) {
      if (!this.segments.has(seq)) missing.push(seq);
    }
    return missing;
  }

  /** A packet is going to the sender anyway. */
  ackNow(): void {
    if (this.owedSegments > 0) this.ack([]);
  }

  close(): void {
    this.limit = 0;
    this.timer.cancel();
  }

  private ack(missing: number[]): void {
    this.owedSegments = 0;
    this.owedBytes = 0;
    this.acknowledge(this.next, missing);
  }

  private onTimer(): void {
    const missing = this.missing(this.next, this.end);
    if (missing.length > 0 || this.owedSegments > 0) this.ack(missing);
    this.askAgainMs *= missing.length > 0 ? 2 : 1;
    // After a few tries the sender's probes take over, so a dead sender is not asked for ever.
    if (missing.length > 0 && this.askAgainMs < this.context.beatMs) this.timer.set(this.askAgainMs);
  }
}
