import { integer, list, type Of, struct, text } from '../shape.ts';
import type { Peer } from '../view.ts';

/** How many bytes of each sender's multicasts a member has received in its view. Silent senders are left out. */
export const receivedShape = list(struct({ origin: text, count: integer }));
export type Received = Of<typeof receivedShape>;

/** How many every member delivers before the next view, and who can supply them. */
export const cutShape = list(struct({ origin: text, count: integer, holder: text }));
export type Cut = Of<typeof cutShape>;

/** The multicast streams of a view, as a ballot ends them. */
export interface Flushable {
  /** Stops sending and delivering, for a ballot of these members, and says how far each stream has come. It cancels a flush. */
  freeze(proposed: readonly Peer[]): Received;
  /** Fetches and delivers all up to the cut. */
  flush(cut: Cut, done: () => void): void;
}

/** Whatever one survivor has received, all deliver. It has acknowledged that, and the sender may have left since. */
export function cutOf(reports: Iterable<{ readonly id: string; readonly received: Received }>): Cut {
  const most = new Map<string, Cut[number]>();
  for (const { id, received } of reports) {
    for (const { origin, count } of received) {
      if (count > (most.get(origin)?.count ?? 0)) most.set(origin, { origin, count, holder: id });
    }
  }
  return [...most.values()];
}
