import type { PrimaryRecord } from './messages.ts';

/** A ballot's number is unique only together with its proposer. */
export function keyOf({ id, members }: Pick<PrimaryRecord, 'id' | 'members'>): string {
  return `${id}:${members[0]?.id}`;
}

export function foundingOf(record: PrimaryRecord): string;
export function foundingOf(record: PrimaryRecord | undefined): string | undefined;
export function foundingOf(record: PrimaryRecord | undefined): string | undefined {
  return record?.configuration.founding.id;
}

/** Of two foundings, the one with the higher stamp passes for the later. */
export const stampOf = (record: PrimaryRecord) => record.configuration.founding.stamp;

/** For two installed views. Within a founding each built on the one before it, so their ids rise. */
export function isNewer(a: PrimaryRecord, b: PrimaryRecord | undefined): boolean {
  if (!b) return true;
  if (foundingOf(a) === foundingOf(b)) return a.id > b.id;
  // Founders whose clocks are behind one token pick one stamp. With no order, a member could go back to one that it forgot.
  return stampOf(a) === stampOf(b) ? foundingOf(a) > foundingOf(b) : stampOf(a) > stampOf(b);
}

/**
 * Whether the attempt can have been installed after the view `last`. Its number does not tell, since a member that
 * promised it may have been discounted in the ballot of `last`. It must have built on `last`, or on a later view.
 */
export function mayFollow(attempt: PrimaryRecord, last: PrimaryRecord | undefined): boolean {
  if (!last || foundingOf(attempt) !== foundingOf(last)) return isNewer(attempt, last);
  return attempt.builtOn.includes(last.id) || (attempt.builtOn[0] ?? -1) > last.id;
}
