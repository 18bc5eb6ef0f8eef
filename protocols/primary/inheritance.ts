import type { Member } from '../view.ts';
import type { PrimaryRecord, Terms } from './messages.ts';

// Dynamic voting (Yeger Lotem, Keidar and Dolev, PODC 1997). Two disjoint groups can never both inherit from one
// record, whichever of the dead each has heard of: each would have to be at least as large as the other, and to
// hold the oldest of the two together.

/** Everything that these members count as: their ids, and their disks' ids. */
export function presenceOf(members: readonly Member[]): Set<string> {
  const present = new Set<string>();
  for (const { id, disk } of members) present.add(id).add(disk ?? id);
  return present;
}

export function votes({ voters }: Terms, { id, disk }: Member): boolean {
  return voters === undefined || voters.includes(id) || (disk !== undefined && voters.includes(disk));
}

/** The record's voters that count, oldest first. */
export function electorateOf(record: PrimaryRecord, present: ReadonlySet<string>, discounted: ReadonlySet<string>) {
  return (record.terms.voters ?? record.members).filter((id) => present.has(id) || !discounted.has(id));
}

export function inherits(
  record: PrimaryRecord,
  present: ReadonlySet<string>,
  discounted: ReadonlySet<string>,
): boolean {
  const { seats } = record.terms;
  if (seats) return 2 * seats.filter(({ disk }) => disk !== undefined && present.has(disk)).length > seats.length;
  const electorate = electorateOf(record, present, discounted);
  const held = electorate.filter((id) => present.has(id)).length;
  return 2 * held > electorate.length || (2 * held === electorate.length && present.has(electorate[0] ?? ''));
}
