import { integer, list, type Of, struct, text } from '../shape.ts';

/** How many segments of each sender's multicasts a member has delivered in its view. Silent senders are left out. */
export const deliveredShape = list(struct({ origin: text, count: integer }));
export type Delivered = Of<typeof deliveredShape>;

/** How many every member delivers before the next view, and who can supply them. */
export const cutShape = list(struct({ origin: text, count: integer, holder: text }));
export type Cut = Of<typeof cutShape>;

/** Whatever one survivor has delivered, all must. */
export function cutOf(reports: Iterable<{ readonly id: string; readonly delivered: Delivered }>): Cut {
  const most = new Map<string, Cut[number]>();
  for (const { id, delivered } of reports) {
    for (const { origin, count } of delivered) {
      if (count > (most.get(origin)?.count ?? 0)) most.set(origin, { origin, count, holder: id });
    }
  }
  return [...most.values()];
}
