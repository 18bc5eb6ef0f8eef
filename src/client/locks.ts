import type { QueueReport } from '../operator/locks.ts';

/** Holders or waiters, as in "node1, node2 (3)". */
export function placesOf(places: QueueReport['holders']): string[] {
  return places.map(({ member, count }) => (count > 1 ? `${member} (${count})` : member));
}
