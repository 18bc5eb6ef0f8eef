import type { RoundTrip } from './round-trip.ts';

const FIRST_WINDOW_BYTES = 32 * 1024;
const LEAST_WINDOW_BYTES = 8 * 1024;
/** Fills 1 Gbit at 200 ms. */
export const MAX_WINDOW_BYTES = 32 * 2 ** 20;
/** The window holds this much of the path's rate beyond a round trip, to ride out a receiver's short pauses. */
const SLACK_MS = 25;
const STARTING_GAIN = 2;
const WINDOW_GAIN = 1.25;
/** The pace of each round, as a share of the rate: try for more, drain what that has queued, and go on steadily. */
const CYCLE = [1.25, 0.75, 1, 1, 1, 1];
const DRAINING = 1;
const LEAST_ROUND_MS = 10;
/** A rate that rises by this much has not found its limit. The start ends after a few rounds in which it does not. */
const GROWTH = 1.15;
const FLAT_ROUNDS = 3;
/** Loss above this share of a stretch is congestion. Less is taken for a noisy link, which a lower rate cannot help. */
const HEAVY_LOSS = 0.25;
const LOSS_STRETCH_BYTES = 64 * 1024;
/** What may go at once after a pause, in bytes or in time. A timer that fires late may make up for more. */
const BURST_BYTES = 16 * 1024;
const BURST_MS = 2;
const LATE_BURST_MS = 10;

/** How things stood when a segment was sent. Its acknowledgement turns that into a sample of the rate. */
export interface Departure {
  readonly sentAt: number;
  readonly delivered: number;
  readonly deliveredAt: number;
  /** When the newest segment that had been acknowledged was sent. */
  readonly lastSentAt: number;
}

/**
 * Fits a stream to its path, after BBR (Cardwell and others, 2016). It sends at the rate that the path has lately
 * delivered, and keeps little more than a round trip of that in flight, so that routers hold no long queue for
 * heartbeats to wait in. Rates are in bytes a millisecond.
 */
export class Congestion {
  readonly roundTrip: RoundTrip;
  /** How much may be in flight. */
  window = FIRST_WINDOW_BYTES;
  private readonly bufferBytes: number;
  private delivered = 0;
  private deliveredAt = 0;
  private lastSentAt = 0;
  /** The best samples of this cycle and of the last. */
  private best = 0;
  private lastBest = 0;
  private starting = true;
  private phase = 0;
  private flatRounds = 0;
  private rateToBeat = 0;
  private round = { startedAt: -Infinity, blockedMs: 0, leastMs: Infinity };
  private blockedSince: number | undefined;
  private queuedSince: number | undefined;
  private stretch = { passed: 0, delivered: 0 };
  private sendAt = -Infinity;

  /** `bufferBytes` is what a receiver can hold while it does not read. */
  constructor(roundTrip: RoundTrip, bufferBytes: number) {
    this.roundTrip = roundTrip;
    this.bufferBytes = bufferBytes;
  }

  private get rate(): number {
    return Math.max(this.best, this.lastBest);
  }

  private get baseMs(): number {
    const { baseMs } = this.roundTrip;
    return baseMs === Infinity ? 0 : baseMs;
  }

  private get leastWindow(): number {
    return this.starting ? FIRST_WINDOW_BYTES : LEAST_WINDOW_BYTES;
  }

  /** How long the next packet has to wait for its turn. */
  waitMs(now: number): number {
    return this.sendAt - now;
  }

  /** Counts bytes against the pace. */
  spend(bytes: number, now: number): void {
    const gain = this.starting ? STARTING_GAIN : (CYCLE[this.phase] as number);
    const pace = Math.max(gain * this.rate, (2 * this.leastWindow) / Math.max(this.baseMs, 0.01));
    const burstMs = Math.max(BURST_BYTES / pace, this.blockedSince === undefined ? BURST_MS : LATE_BURST_MS);
    this.sendAt = Math.max(this.sendAt, now - burstMs) + bytes / pace;
  }

  depart(flightBytes: number, now: number): Departure {
    if (flightBytes === 0) this.deliveredAt = this.lastSentAt = now;
    return { sentAt: now, delivered: this.delivered, deliveredAt: this.deliveredAt, lastSentAt: this.lastSentAt };
  }

  /** Whether data waits for the window or the pace. Only then does a low rate say anything about the path. */
  setBlocked(blocked: boolean, now: number): void {
    if (this.blockedSince !== undefined) this.round.blockedMs += now - this.blockedSince;
    this.blockedSince = blocked ? now : undefined;
  }

  /** Every reader has this much more, in whatever order. */
  onDelivered(bytes: number, now: number): void {
    this.delivered += bytes;
    this.deliveredAt = now;
    this.stretch.delivered += bytes;
    const { rate } = this;
    const inPath = (this.starting ? STARTING_GAIN : WINDOW_GAIN) * rate * this.baseMs;
    const wanted = Math.min(inPath + Math.min(rate * SLACK_MS, this.bufferBytes), MAX_WINDOW_BYTES);
    this.window = Math.max(this.leastWindow, Math.min(wanted, this.window + bytes));
  }

  /** Every reader has seen, or missed, `bytes` more of the flight, up to the segment of this departure. */
  onPassed(departure: Departure, bytes: number, flightBytes: number, tripMs: number | undefined, now: number): void {
    const tookMs = Math.max(now - departure.deliveredAt, departure.sentAt - departure.lastSentAt, 0.01);
    const sample = (this.delivered - departure.delivered) / tookMs;
    this.lastSentAt = departure.sentAt;
    this.best = Math.max(this.best, sample);
    if (tripMs !== undefined) {
      this.roundTrip.sample(tripMs);
      this.round.leastMs = Math.min(this.round.leastMs, tripMs);
      this.queuedSince = tripMs > 1.4 * this.baseMs + 2 * SLACK_MS ? (this.queuedSince ?? now) : undefined;
    }
    const queued = now - (this.queuedSince ?? now) >= SLACK_MS && flightBytes > LEAST_WINDOW_BYTES;
    if (this.losesHeavily(bytes) || queued) this.backOff(sample);
    if (departure.sentAt >= this.round.startedAt && now - this.round.startedAt >= LEAST_ROUND_MS) this.endRound(now);
  }

  private losesHeavily(bytes: number): boolean {
    this.stretch.passed += bytes;
    const { passed, delivered } = this.stretch;
    if (passed < LOSS_STRETCH_BYTES) return false;
    this.stretch = { passed: 0, delivered: 0 };
    return delivered < (1 - HEAVY_LOSS) * passed;
  }

  /** The path is full, so what it delivers now is its rate, whatever it did before. */
  private backOff(sample: number): void {
    this.best = this.lastBest = sample;
    this.settle();
  }

  private settle(): void {
    this.starting = false;
    this.phase = DRAINING;
    this.rateToBeat = Infinity;
  }

  private start(): void {
    this.starting = true;
    this.flatRounds = 0;
    this.rateToBeat = GROWTH * this.rate;
  }

  private endRound(now: number): void {
    this.setBlocked(this.blockedSince !== undefined, now);
    const { startedAt, blockedMs, leastMs } = this.round;
    this.round = { startedAt: now, blockedMs: 0, leastMs: Infinity };
    if (blockedMs < (now - startedAt) / 2) return;
    if (this.window === LEAST_WINDOW_BYTES && leastMs < Infinity && leastMs > 1.4 * this.baseMs + SLACK_MS / 2) {
      // So small a window makes no queue. The route has changed, or the queue is other people's.
      this.roundTrip.baseMs = leastMs;
      this.queuedSince = undefined;
      this.start();
    } else if (this.rate > this.rateToBeat) this.start();
    else if (!this.starting) this.nextPhase();
    else if (++this.flatRounds >= FLAT_ROUNDS) this.settle();
  }

  private nextPhase(): void {
    this.phase = (this.phase + 1) % CYCLE.length;
    if (this.phase > 0) return;
    [this.lastBest, this.best] = [this.best, 0];
    this.rateToBeat = GROWTH * this.rate;
  }
}
