// The scheduled times that must not start again. A single "last run" would do, until one member's clock was a year
// ahead for a moment and no job ran for a year. So it is a few spans, and the times between them are still free.
import type { Schedule } from './schedule.ts';

/** From and to, both included, in milliseconds since 1970. */
export type Span = readonly [number, number];

const MAX_SPANS = 8;

/** Adds a span. To stay small it closes the narrowest gap, so it may cover more than it was told, but never less. */
export function cover(spans: readonly Span[], added: Span): Span[] {
  const merged: [number, number][] = [];
  for (const [from, to] of [...spans, added].sort((a, b) => a[0] - b[0])) {
    const last = merged.at(-1);
    if (last && from <= last[1]) last[1] = Math.max(last[1], to);
    else merged.push([from, to]);
  }
  if (merged.length <= MAX_SPANS) return merged;
  const gaps = merged.slice(1).map(([from], index): Span => [(merged[index] as Span)[1], from]);
  const narrowest = gaps.reduce((best, gap) => (gap[1] - gap[0] < best[1] - best[0] ? gap : best));
  return cover(merged, narrowest);
}

/** The end of the last span that has begun by `nowMs`. */
export function coveredUntil(spans: readonly Span[], nowMs: number): number | undefined {
  return spans.findLast(([from]) => from <= nowMs)?.[1];
}

export function nextFree(spans: readonly Span[], schedule: Schedule, afterMs: number): number {
  let tick = schedule(afterMs);
  for (const [from, to] of spans) if (from <= tick && tick <= to) tick = schedule(to);
  return tick;
}
