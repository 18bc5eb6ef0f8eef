import type { Member } from '../view.ts';
import type { Petition, Seat, Terms } from './messages.ts';

/** The list of voters after an operator's change. It changes by one name at a time. */
export function amend(names: readonly string[], petition: Petition | undefined): readonly string[] {
  if (petition?.add !== undefined) return names.includes(petition.add) ? names : [...names, petition.add];
  return names.filter((name) => name !== petition?.remove);
}

/**
 * Gives each name's seat to the disk of the member that has that name and holds the registry. So a wiped voter
 * is seated only by a view that is primary without it. Undefined if the seated holders are no majority.
 */
export function seat(
  names: readonly string[],
  holders: readonly Member[],
  before: readonly Seat[],
): Pick<Terms, 'seats' | 'voters'> | undefined {
  const diskOf = (name: string) => holders.find((member) => member.name === name && member.disk !== undefined)?.disk;
  const voters = names.flatMap((name) => diskOf(name) ?? []);
  if (2 * voters.length <= names.length) return undefined;
  const seats = names.map((name) => ({ name, disk: diskOf(name) ?? before.find((old) => old.name === name)?.disk }));
  return { seats, voters };
}
