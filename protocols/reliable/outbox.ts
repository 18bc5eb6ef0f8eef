import type { Context, Timer } from '../context.ts';
import type { FrameOf } from '../frames.ts';
import { Queue } from '../queue.ts';
import { HEADER_BYTES, TAG_BYTES } from '../transport/packet.ts';
import type { Peer } from '../view.ts';
import { ACK_DELAY_MS, costOf, MAX_MISSING } from './inbox.ts';
import { Cutter } from './segments.ts';

/** The most that the other fields of a segment frame take. */
const FRAME_OVERHEAD_BYTES = 120;
const FIRST_PROBE_MS = 4 * ACK_DELAY_MS;
/** Longer than the failure time-out, so that heartbeats find a member that is simply silent. */
const STALLED_TIMEOUTS = 1.25;

export type Segment = Pick<FrameOf<'segment'>, 'seq' | 'stable' | 'probe' | 'bytes'>;

export interface Outlet {
  /** To one reader, or to all. */
  transmit(segment: Segment, to?: Peer): void;
  /** More was sent or acknowledged. */
  progressed(): void;
  /** Said again and again while the reader acknowledges nothing. */
  stalled(reader: Peer): void;
}

interface Reader {
  readonly peer: Peer;
  next: number;
  /** Counted in probe intervals, so a stall of our own adds nothing. */
  waitedMs: number;
  moved: boolean;
}

/** The sending end of a stream. It keeps each segment until every reader has it, and no more than a window of them. */
export class Outbox {
  /** The first segment that some reader may lack. */
  stable = 0;
  private readonly context: Context;
  private readonly outlet: Outlet;
  private readonly cutter: Cutter;
  private readonly readers: Map<string, Reader>;
  private readonly unstable = new Queue<{ bytes: Uint8Array; lacking: number }>();
  private readonly prober: Timer;
  private readonly pump: () => void;
  private inFlight = 0;
  private probeMs = FIRST_PROBE_MS;
  private paused = false;
  /** The members whose backlog is full. While there are any, only urgent topics are sent. */
  private readonly holders = new Set<string>();
  private readonly asker: Timer;
  private asking = false;
  /** Of what waited at `mark()`: the lines that have yet to cut theirs, and the segment after the last that holds any. */
  private uncut: (() => boolean)[] = [];
  private markedEnd = 0;

  constructor(context: Context, readers: readonly Peer[], outlet: Outlet, cutter = new Cutter()) {
    this.context = context;
    this.outlet = outlet;
    this.cutter = cutter;
    this.readers = new Map(readers.map((peer) => [peer.id, { peer, next: 0, waitedMs: 0, moved: true }]));
    this.prober = context.timer(() => this.probe());
    this.asker = context.timer(() => {
      this.asking = this.unstable.length === 0;
      this.pump();
    });
    this.pump = context.job(() => this.sendWhatFits());
    if (cutter.bytes > 0) this.pump();
  }

  /** The registry's and total order's messages do not count, or either could hold up a sender for ever. */
  get full(): boolean {
    return this.cutter.ordinary.plainBytes >= this.context.settings.windowBytes / 2;
  }

  get idle(): boolean {
    return this.cutter.bytes === 0 && this.unstable.length === 0;
  }

  /** Whether every reader has all that was pushed before `mark()`. */
  get pastMark(): boolean {
    return this.uncut.length === 0 && this.stable >= this.markedEnd;
  }

  private get next(): number {
    return this.stable + this.unstable.length;
  }

  push(topic: number, body: Uint8Array): void {
    this.cutter.push(topic, body);
    this.pump();
  }

  mark(): void {
    this.uncut = [this.cutter.urgent.mark(), this.cutter.ordinary.mark()];
    this.moveMark();
  }

  discardViewBound(): void {
    this.cutter.discardViewBound();
  }

  hold(full: boolean, id = this.context.self.id): void {
    if (full) this.holders.add(id);
    else if (this.holders.delete(id)) this.pump();
  }

  /** Sends nothing new, but still repairs. */
  pause(): void {
    this.paused = true;
  }

  close(): void {
    this.pause();
    this.prober.cancel();
    this.asker.cancel();
  }

  /** Returns whether the reader got further. */
  onAck(readerId: string, { next, missing, full }: FrameOf<'ack'>): boolean {
    const reader = this.readers.get(readerId);
    if (!reader || next > this.next) return false;
    this.hold(full, readerId);
    for (const seq of missing.slice(0, MAX_MISSING)) if (seq >= reader.next) this.resend(seq, reader.peer, false);
    if (next <= reader.next) return false;
    for (; reader.next < next; reader.next++) {
      const segment = this.unstable.at(reader.next - this.stable);
      if (segment) segment.lacking--;
    }
    reader.moved = true;
    reader.waitedMs = 0;
    this.release();
    this.pump();
    return true;
  }

  /** Asks every reader that lags to say now how far it is. */
  hurry(): void {
    for (const { peer, next } of this.readers.values()) if (next < this.next) this.resend(this.next - 1, peer, true);
  }

  private sendWhatFits(): void {
    const { windowBytes, maxDatagramBytes } = this.context.settings;
    const room = maxDatagramBytes - HEADER_BYTES - TAG_BYTES - FRAME_OVERHEAD_BYTES;
    const { cutter } = this;
    const held = this.holders.size > 0;
    if (held && !this.paused && cutter.bytes > 0 && !this.asker.armed) this.asker.set(ACK_DELAY_MS * 2);
    while (!this.paused && (this.asking || (held ? cutter.urgent : cutter).bytes > 0) && this.inFlight < windowBytes) {
      // An empty segment asks whether the backlog is still full.
      const bytes = held ? cutter.cutUrgent(room) : cutter.cut(room);
      this.asking = false;
      const seq = this.next;
      this.unstable.push({ bytes, lacking: this.readers.size });
      this.inFlight += costOf(bytes);
      if (this.uncut.length > 0) this.moveMark();
      this.outlet.transmit({ seq, stable: this.stable, probe: false, bytes });
      this.release();
    }
    if (!this.paused && this.unstable.length > 0 && !this.prober.armed) this.prober.set(this.probeMs / 2);
    this.outlet.progressed();
  }

  private moveMark(): void {
    this.uncut = this.uncut.filter((isCut) => !isCut());
    this.markedEnd = this.next;
  }

  private release(): void {
    for (let first = this.unstable.at(0); first?.lacking === 0; first = this.unstable.at(0)) {
      this.unstable.shift();
      this.stable++;
      this.inFlight -= costOf(first.bytes);
      if (this.probeMs === FIRST_PROBE_MS) continue;
      this.probeMs = FIRST_PROBE_MS;
      this.prober.cancel();
    }
  }

  /** Nothing follows the last segment to show that it was lost, so a reader that stands still gets it again. */
  private probe(): void {
    const { beatMs, timeoutMs } = this.context;
    const intervalMs = this.probeMs / 2;
    const stalled: Peer[] = [];
    let probed = false;
    for (const reader of this.readers.values()) {
      if (reader.next === this.next) continue;
      if (reader.moved) {
        reader.moved = false;
        continue;
      }
      probed = true;
      this.resend(this.next - 1, reader.peer, true);
      reader.waitedMs += intervalMs;
      if (reader.waitedMs >= STALLED_TIMEOUTS * timeoutMs) stalled.push(reader.peer);
    }
    if (probed) this.probeMs = Math.min(2 * this.probeMs, Math.max(beatMs, FIRST_PROBE_MS));
    if (this.unstable.length > 0) this.prober.set(this.probeMs / 2);
    for (const peer of stalled) this.outlet.stalled(peer);
  }

  private resend(seq: number, to: Peer, probe: boolean): void {
    const segment = this.unstable.at(seq - this.stable);
    if (!segment) return;
    this.context.counters.retransmissions++;
    this.outlet.transmit({ seq, stable: this.stable, probe, bytes: segment.bytes }, to);
  }
}
