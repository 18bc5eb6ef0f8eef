import { NO_VIEW, type View } from '../view.ts';

/** A coordinator and its view, as far as a merge cares. */
export interface Rank {
  readonly id: string;
  readonly view: number;
  readonly primary: boolean;
  readonly size: number;
  readonly bornMs: number;
}

/**
 * Whether `a` leads a merge with `b`, and so stays first. Nothing here changes within a view, so both sides reach
 * the same answer. Wall clocks only break ties, where any order will do.
 */
export function outranks(a: Rank, b: Rank): boolean {
  if (a.primary !== b.primary) return a.primary;
  // Of two primary views, the earlier has usually been replaced without knowing it yet.
  if (a.primary && a.view !== b.view) return a.view > b.view;
  if ((a.view === NO_VIEW) !== (b.view === NO_VIEW)) return b.view === NO_VIEW;
  if (a.size !== b.size) return a.size > b.size;
  return a.bornMs === b.bornMs ? a.id < b.id : a.bornMs < b.bornMs;
}

export function rankOf(id: string, bornMs: number, view: Omit<View, 'protocol'>): Rank {
  return { id, view: view.id, primary: view.primary, size: view.members.length, bornMs };
}
