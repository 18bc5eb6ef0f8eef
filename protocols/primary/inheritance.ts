import { idsOf, type Member, type Peer } from '../view.ts';
import type { Configuration, PrimaryRecord } from './messages.ts';

// Dynamic voting (Yeger Lotem, Keidar and Dolev, PODC 1997). Two disjoint groups can never both inherit from one
// record, whichever of the dead each has heard of: each would have to be at least as large as the other, and to
// hold the oldest of the two together.

/** Everything that these members count as: their ids, and their disks' ids. */
export function presenceOf(members: readonly Member[]): Set<string> {
  const present = new Set<string>();
  for (const { id, disk } of members) present.add(id).add(disk ?? id);
  return present;
}

/** Whether a member of the view with this configuration is one of its voters. */
export function votes({ voters }: Configuration, { id, disk }: Member): boolean {
  return voters === undefined || voters.includes(id) || (disk !== undefined && voters.includes(disk));
}

/** The ids of the members, or of the disks, that took the record's log. */
export function votersOf({ members, configuration }: PrimaryRecord): readonly string[] {
  return configuration.voters ?? idsOf(members);
}

/** All who count toward a majority of a record with no disks: its voters, oldest first, and then its standby. */
export function electorsOf({ members, configuration: { voters, standby = [] } }: PrimaryRecord): Peer[] {
  return [...(voters ? members.filter(({ id }) => voters.includes(id)) : members), ...standby];
}

export function inherits(
  record: PrimaryRecord,
  present: ReadonlySet<string>,
  discounted: ReadonlySet<string>,
): boolean {
  const { disks } = record.configuration;
  if (disks) return 2 * disks.filter(({ disk }) => disk !== undefined && present.has(disk)).length > disks.length;
  // Only a voter is sure to have every commit, and to know that there were any.
  if (!votersOf(record).some((id) => present.has(id))) return false;
  const counted = idsOf(electorsOf(record)).filter((id) => present.has(id) || !discounted.has(id));
  const held = counted.filter((id) => present.has(id)).length;
  return 2 * held > counted.length || (2 * held === counted.length && present.has(counted[0] ?? ''));
}
