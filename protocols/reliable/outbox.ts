import type { Context, Timer } from '../context.ts';
import type { FrameOf, Lane } from '../frames.ts';
import { SMALLEST_PACKET_BYTES } from '../transport/packet.ts';
import type { Peer } from '../view.ts';
import { type Chunk, Chunks } from './chunks.ts';
import type { Congestion, Departure } from './congestion.ts';
import { ACK_DELAY_MS, MAX_AHEAD_BYTES, MAX_MISSING, UNTIMED } from './inbox.ts';
import { Lowest } from './lowest.ts';
import { type Path, roomIn } from './path.ts';
import { Reader } from './reader.ts';
import { Cutter } from './segments.ts';

/** What a datagram takes of a receive buffer beside its bytes: the kernel charges for its bookkeeping too. */
const DATAGRAM_COST_BYTES = 768;
/** While a gap is being repaired, the sender may run this many windows ahead of it. */
const WINDOWS_AHEAD = 4;
/** Longer than the failure time-out, so that heartbeats find a member that is simply silent. */
const STALLED_TIMEOUTS = 1.25;
/** After so many probes, a reader that answers and gets no further is losing our larger packets. */
const PROBES_TO_DOUBT = 3;
const NO_BYTES = new Uint8Array(0);

interface Sent extends Chunk {
  readonly departure: Departure;
}

/** One stream, as its outbox sees it. */
export interface Outlet {
  readonly lane: Lane;
  readonly stream: number;
  readonly congestion: Congestion;
  viewId(): number;
  /** The size of segment to cut when this much waits. */
  room(waitingBytes: number): number;
  /** Sends a new segment to all readers. */
  transmit(segment: FrameOf<'segment'>, readers: readonly Reader[]): void;
  /** Whether a reader's backlog is full. Only urgent topics are sent then. */
  held(): boolean;
  isBacklogged(id: string): boolean;
  /** More was sent or acknowledged. */
  progressed(): void;
  /** Said again and again while the reader acknowledges nothing. */
  stalled(reader: Peer): void;
}

/** The sending end of a stream. It sends as fast as the path allows, and keeps each byte until every reader has it. */
export class Outbox {
  /** Sends what can go now, later in this turn. */
  readonly pump: () => void;
  private readonly context: Context;
  private readonly outlet: Outlet;
  private readonly cutter: Cutter;
  private readonly readers: readonly Reader[];
  private readonly readersById: ReadonlyMap<string, Reader>;
  /** The slowest reader's `next`, `end` and `got`. */
  private readonly slowest: Record<'next' | 'end' | 'got', Lowest>;
  private readonly unstable = new Chunks<Sent>();
  /** What some reader has neither seen nor missed yet. */
  private readonly flight = new Chunks<Sent>();
  private readonly repairing = new Set<Reader>();
  private readonly pacer: Timer;
  private readonly ticker: Timer;
  private tickMs = 0;
  private tickFrom = 0;
  /** How long the ticker has run since the last tick. It counts no more than it was set for, so a stall adds nothing. */
  private tickedMs = 0;
  private sent = 0;
  private unaskedBytes = 0;
  private paused = false;
  private closed = false;
  /** Of what waited at `mark()`: the lines that have yet to cut theirs, and the offset after the last that holds any. */
  private uncut: (() => boolean)[] = [];
  private markedEnd = 0;

  constructor(context: Context, paths: readonly Path[], outlet: Outlet, cutter = new Cutter()) {
    const { length } = paths;
    this.context = context;
    this.outlet = outlet;
    this.cutter = cutter;
    this.readers = paths.map((path, index) => new Reader(path, index));
    this.readersById = new Map(this.readers.map((reader) => [reader.path.peer.id, reader]));
    this.slowest = { next: new Lowest(length), end: new Lowest(length), got: new Lowest(length) };
    this.pump = context.job(() => this.sendWhatFits());
    this.pacer = context.timer(this.pump);
    this.ticker = context.timer(() => this.tick());
    if (cutter.bytes > 0) this.pump();
  }

  /** The first byte that some reader may lack. */
  get stable(): number {
    return Math.min(this.sent, this.slowest.next.value);
  }

  /** The registry's and total order's messages do not count, or either could hold up a sender for ever. */
  get full(): boolean {
    return this.cutter.ordinary.plainBytes >= this.context.settings.windowBytes / 2;
  }

  get idle(): boolean {
    return this.cutter.bytes === 0 && this.stable === this.sent;
  }

  /** Whether every reader has all that was pushed before `mark()`. */
  get pastMark(): boolean {
    return this.uncut.length === 0 && this.stable >= this.markedEnd;
  }

  private get flightBytes(): number {
    return Math.max(0, this.sent - this.slowest.end.value);
  }

  private get windowIsOpen(): boolean {
    const { window } = this.outlet.congestion;
    const { windowBytes } = this.context.settings;
    const ahead = Math.min(Math.max(windowBytes, WINDOWS_AHEAD * window), MAX_AHEAD_BYTES - 65_536);
    const packetsFit = this.flight.length * DATAGRAM_COST_BYTES < windowBytes + window;
    return this.flightBytes < window && packetsFit && this.sent - this.stable < ahead;
  }

  /** How long a repair may take. A round trip that was once very long must not put repairs off once it is short again. */
  private get retryMs(): number {
    return Math.min(this.outlet.congestion.roundTrip.timeoutMs, Math.ceil(2 * this.context.beatMs));
  }

  /** How long a reader may take to acknowledge. */
  private get patienceMs(): number {
    return this.retryMs + ACK_DELAY_MS + 2;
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

  /** Sends nothing new, but still repairs. */
  pause(): void {
    this.paused = true;
  }

  close(): void {
    this.paused = this.closed = true;
    this.pacer.cancel();
    this.ticker.cancel();
  }

  /** Returns whether the reader got further. */
  onAck(readerId: string, ack: FrameOf<'ack'>): boolean {
    const reader = this.readersById.get(readerId);
    if (!reader || Math.max(ack.next, ack.end, ack.got) > this.sent) return false;
    const now = this.context.now();
    const moved = ack.next > reader.next;
    reader.next = Math.max(reader.next, ack.next);
    reader.end = Math.max(reader.end, ack.end);
    reader.answered = true;
    if (moved || reader.next === this.sent) reader.onProgress(now);
    for (const { from, to } of ack.missing.slice(0, MAX_MISSING)) reader.request({ from, to: Math.min(to, this.sent) });
    if (reader.repairs.length > 0) this.repairing.add(reader);
    this.measure(reader, ack, now);
    this.unstable.dropTo(this.stable);
    this.pump();
    return moved;
  }

  /** Asks every reader that lags to say now how far it is. */
  hurry(): void {
    for (const reader of this.readers) if (reader.next < this.sent) this.probe(reader);
  }

  private measure({ index }: Reader, ack: FrameOf<'ack'>, now: number): void {
    const { next, end, got } = this.slowest;
    const { congestion } = this.outlet;
    const { flightBytes } = this;
    const [endBefore, gotBefore] = [end.value, got.value];
    next.raise(index, ack.next);
    end.raise(index, ack.end);
    got.raise(index, ack.got);
    if (got.value > gotBefore) congestion.onDelivered(got.value - gotBefore, now);
    const departure = end.value > endBefore ? this.flight.find(end.value - 1)?.departure : undefined;
    if (!departure) return;
    // The delay counts from the newest segment that this reader has seen, which another reader may not have.
    const timed = ack.delayMs < UNTIMED && ack.end === end.value;
    const tripMs = timed ? Math.max(0, now - departure.sentAt - ack.delayMs) : undefined;
    this.flight.dropTo(end.value);
    congestion.onPassed(departure, end.value - endBefore, flightBytes, tripMs, now);
  }

  private sendWhatFits(): void {
    if (this.closed) return;
    const { outlet } = this;
    const now = this.context.now();
    const blocked = !this.sendRepairs(now) || !this.sendNew(now);
    outlet.congestion.setBlocked(blocked, now);
    const waitMs = outlet.congestion.waitMs(now);
    if (blocked && waitMs > 0 && !this.pacer.armed) this.pacer.set(waitMs);
    this.watch(now);
    outlet.progressed();
  }

  /** Returns false if the window or the pace keeps some back. */
  private sendNew(now: number): boolean {
    const { outlet, cutter, readers } = this;
    const { congestion } = outlet;
    const held = outlet.held();
    const line = held ? cutter.urgent : cutter;
    let room: number | undefined;
    while (!this.paused && line.bytes > 0) {
      if (readers.length > 0 && (!this.windowIsOpen || congestion.waitMs(now) > 0)) return false;
      room ??= Math.min(outlet.room(line.bytes), Math.floor(congestion.window / 2));
      const [offset, bytes] = [this.sent, held ? cutter.cutUrgent(room) : cutter.cut(room)];
      if (readers.length > 0) {
        const chunk = { offset, bytes, departure: congestion.depart(this.flightBytes, now) };
        this.unstable.push(chunk);
        this.flight.push(chunk);
        congestion.spend(bytes.length, now);
      }
      this.sent += bytes.length;
      this.unaskedBytes += bytes.length + DATAGRAM_COST_BYTES / 4;
      const marked = this.uncut.length > 0;
      const ask = marked || this.unaskedBytes >= Math.min(congestion.window, this.context.settings.windowBytes) / 4;
      if (ask) this.unaskedBytes = 0;
      if (marked) this.moveMark();
      outlet.transmit(this.segment(offset, bytes, ask, false), readers);
    }
    return true;
  }

  /** Returns false if the pace keeps some back. */
  private sendRepairs(now: number): boolean {
    const { congestion } = this.outlet;
    for (const reader of this.repairing) {
      const { repairs, path } = reader;
      for (let range = repairs[0]; range; range = repairs[0]) {
        if (congestion.waitMs(now) > 0) return false;
        const from = Math.max(range.from, reader.next);
        const bytes = from < range.to ? this.unstable.read(from, Math.min(range.to, from + path.room)) : undefined;
        range.from = bytes ? from + bytes.length : range.to;
        if (range.from >= range.to) repairs.shift();
        if (!bytes) continue;
        this.context.counters.retransmissions++;
        // The rate is that of one reader's path, and each reader loses other packets.
        congestion.spend(bytes.length / this.readers.length, now);
        path.sendSegment(this.segment(from, bytes, false, false));
      }
      this.repairing.delete(reader);
    }
    return true;
  }

  private segment(offset: number, bytes: Uint8Array, ask: boolean, probe: boolean): FrameOf<'segment'> {
    const { outlet, stable, retryMs } = this;
    const { lane, stream } = outlet;
    return { type: 'segment', view: outlet.viewId(), lane, stream, offset, stable, retryMs, ask, probe, bytes };
  }

  private moveMark(): void {
    this.uncut = this.uncut.filter((isCut) => !isCut());
    this.markedEnd = this.sent;
  }

  private get waitsForBacklog(): boolean {
    return !this.paused && this.cutter.ordinary.bytes > 0 && this.outlet.held();
  }

  /** Keeps the ticker going while any reader owes an answer. No probe is due for `calmMs`. */
  private watch(now: number, calmMs = 0): void {
    const owed = this.stable < this.sent;
    if (this.closed || !(owed || this.waitsForBacklog)) return;
    const tickMs = Math.min(owed ? Math.max(this.patienceMs / 2, calmMs) : Infinity, this.context.beatMs / 2);
    if (this.ticker.armed && this.tickMs <= 2 * tickMs) return;
    if (this.ticker.armed) this.tickedMs += Math.min(now - this.tickFrom, this.tickMs);
    this.tickMs = tickMs;
    this.tickFrom = now;
    this.ticker.set(tickMs);
  }

  /**
   * Nothing follows the last segment to show that it was lost, so a reader that stands still is probed. So is one
   * whose backlog is full, as the word that it has room again may be lost.
   */
  private tick(): void {
    const { context, outlet, patienceMs, waitsForBacklog } = this;
    const now = context.now();
    const longestMs = Math.max(ACK_DELAY_MS, context.beatMs / 2);
    const stalled: Peer[] = [];
    const tickedMs = this.tickedMs + this.tickMs;
    let calmMs = Infinity;
    this.tickedMs = 0;
    for (const reader of this.readers) {
      const { peer } = reader.path;
      const lags = reader.next < this.sent;
      if (!lags && !(waitsForBacklog && outlet.isBacklogged(peer.id))) continue;
      if (reader.probes > 0) reader.waitedMs += tickedMs;
      if (reader.piping && reader.waitedMs >= 2 * context.beatMs) reader.path.pipe.fail();
      const sentAt = this.unstable.find(reader.next)?.departure.sentAt;
      const againMs = lags ? Math.min(patienceMs * 2 ** reader.probes, longestMs) : longestMs;
      const waitMs = lags && reader.probes === 0 ? patienceMs : againMs;
      const leftMs = waitMs - (now - Math.max(reader.quietSince, sentAt ?? 0));
      calmMs = Math.min(calmMs, leftMs > 0 ? leftMs : againMs);
      if (leftMs > 0) continue;
      if (reader.probes >= PROBES_TO_DOUBT && reader.answered) reader.path.size.doubt();
      reader.probes++;
      reader.answered = false;
      reader.quietSince = now;
      this.probe(reader);
      if (reader.waitedMs >= STALLED_TIMEOUTS * context.timeoutMs) stalled.push(peer);
    }
    this.watch(now, calmMs);
    for (const peer of stalled) outlet.stalled(peer);
  }

  /** A probe fits any path. It repeats the stream's last bytes, which are often all that is missing. */
  private probe(reader: Reader): void {
    const lastOffset = this.unstable.at(this.unstable.length - 1)?.offset ?? this.sent;
    const from = Math.max(reader.end, lastOffset, this.sent - roomIn(SMALLEST_PACKET_BYTES));
    const bytes = this.unstable.read(from, this.sent) ?? NO_BYTES;
    if (bytes.length > 0) this.context.counters.retransmissions++;
    reader.send(this.segment(from, bytes, true, true));
  }
}
