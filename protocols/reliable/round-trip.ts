const UNMEASURED_TIMEOUT_MS = 5;
/** Timers are no finer than this. */
const LEAST_MARGIN_MS = 2;
const MAX_TIMEOUT_MS = 60_000;

/** How long an answer takes, smoothed as TCP does it (RFC 6298). */
export class RoundTrip {
  /** Undefined until the first sample. */
  smoothedMs: number | undefined;
  /** The round trip when no queue is in the way. Infinite until the first sample. */
  baseMs = Infinity;
  private variationMs = 0;

  /** After this long, an answer that has not come is probably lost. A whole number. */
  get timeoutMs(): number {
    if (this.smoothedMs === undefined) return UNMEASURED_TIMEOUT_MS;
    const marginMs = Math.max(4 * this.variationMs, this.smoothedMs / 4, LEAST_MARGIN_MS);
    return Math.min(Math.round(this.smoothedMs + marginMs), MAX_TIMEOUT_MS);
  }

  sample(ms: number): void {
    const smoothedMs = this.smoothedMs ?? ms;
    this.baseMs = Math.min(this.baseMs, ms);
    this.variationMs += (Math.abs(ms - smoothedMs) - this.variationMs) / 4;
    this.smoothedMs = smoothedMs + (ms - smoothedMs) / 8;
  }
}
