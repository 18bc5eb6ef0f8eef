import type { Context, Timer } from '../context.ts';
import type { FrameOf } from '../frames.ts';
import { SMALLEST_PACKET_BYTES } from '../transport/packet.ts';
import type { RoundTrip } from './round-trip.ts';

/** Fits any IPv6 path, with room left for a tunnel. */
const SAFE_PACKET_BYTES = 1200;
/** What is left of the MTUs of common tunnels, of Ethernet and of jumbo frames, after IPv4's or IPv6's headers. */
const LADDER = [8972, 8872, 4000, 1472, 1452, 1422, 1392, 1372, 1332, 1252, 1232, 1200, 900, SMALLEST_PACKET_BYTES];
/** A size has failed once this many small soundings, each sent just behind one of that size, were answered. */
const WITNESSES = 4;
const MAX_VOLLEYS = 8;
const LEAST_VOLLEY_MS = 15;
const SEARCH_AGAIN_MS = 30_000;

/** Where the soundings go. */
export interface Sounded {
  readonly roundTrip: RoundTrip;
  /** How many members should answer. */
  count(): number;
  send(frame: FrameOf<'sounding'>): void;
  onMeasured(): void;
}

interface Search {
  readonly goal: number;
  readonly answers: Map<string, { largest: number; witnesses: number }>;
  reached: number;
  volleys: number;
}

/**
 * The largest packet that reaches a member, or all of the group. It sends padded packets and sees which are
 * answered, so it needs no ICMP (the idea of RFC 8899).
 */
export class PathSize {
  bytes: number;
  /** When a search last got an answer. */
  measuredAt: number | undefined;
  private readonly context: Context;
  private readonly sounded: Sounded;
  private readonly timer: Timer;
  private search: Search | undefined;
  private searches = 0;
  private searchedAt = -Infinity;
  private growAt = -Infinity;

  constructor(context: Context, sounded: Sounded, firstBytes = SAFE_PACKET_BYTES) {
    this.context = context;
    this.sounded = sounded;
    this.bytes = Math.min(firstBytes, context.settings.maxDatagramBytes);
    this.timer = context.timer(() => this.volley());
  }

  /** Looks for the largest size, unless it has lately. */
  grow(): void {
    const now = this.context.now();
    if (this.search || now < this.growAt) return;
    this.growAt = now + SEARCH_AGAIN_MS;
    this.begin(this.context.settings.maxDatagramBytes);
  }

  /** Small packets get through and data does not, so the path may have narrowed. */
  doubt(): void {
    if (!this.search && this.context.now() - this.searchedAt >= this.context.beatMs) this.begin(this.bytes);
  }

  /** What was found may not hold for the members that there are now. */
  expire(): void {
    this.close();
    this.growAt = -Infinity;
  }

  close(): void {
    this.search = undefined;
    this.timer.cancel();
  }

  onEcho(id: string, echo: FrameOf<'echo'>): void {
    const { search } = this;
    if (!search || echo.search !== this.searches) return;
    const answer = search.answers.get(id) ?? { largest: 0, witnesses: 0 };
    search.answers.set(id, answer);
    if (echo.size < SMALLEST_PACKET_BYTES) answer.witnesses++;
    else if (echo.size > answer.largest && echo.size <= search.goal) {
      answer.largest = echo.size;
      if (echo.size === search.goal && ++search.reached === this.sounded.count()) this.conclude(search);
    }
  }

  private begin(goal: number): void {
    this.search = { goal, answers: new Map(), reached: 0, volleys: 0 };
    this.searches++;
    this.volley();
  }

  private volley(): void {
    const { search, sounded, context } = this;
    if (!search) return;
    const answers = [...search.answers.values()];
    const settled = answers.filter(({ largest, witnesses }) => largest === search.goal || witnesses >= WITNESSES);
    if (settled.length === sounded.count() || search.volleys === MAX_VOLLEYS) return this.conclude(search);
    const known = Math.min(...answers.map(({ largest }) => largest));
    const steps = LADDER.filter((size) => size > known && size < search.goal);
    const [sentAt, first] = [context.now(), search.volleys++ === 0];
    // Most paths carry the goal, and get one sounding. The smaller sizes go only to members that are known to answer.
    for (const size of first ? [search.goal] : [search.goal, ...steps, 0]) {
      sounded.send({ type: 'sounding', search: this.searches, sentAt, size });
    }
    const { smoothedMs, timeoutMs } = sounded.roundTrip;
    this.timer.set(smoothedMs === undefined ? context.beatMs / 2 : Math.max(LEAST_VOLLEY_MS, timeoutMs));
  }

  private conclude({ answers }: Search): void {
    this.close();
    this.searchedAt = this.context.now();
    if (answers.size === 0) return;
    const sizes = [...answers.values()].map(({ largest, witnesses }) =>
      Math.max(largest, witnesses >= WITNESSES ? SMALLEST_PACKET_BYTES : this.bytes),
    );
    this.bytes = Math.min(...sizes);
    this.measuredAt = this.searchedAt;
    this.sounded.onMeasured();
  }
}
