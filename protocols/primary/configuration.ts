import { idsOf, type Member, peerOf } from '../view.ts';
import { electorsOf } from './inheritance.ts';
import type { Configuration, NamedDisk, Petition } from './messages.ts';
import type { Plan } from './replicator.ts';
import { type Case, isHeir, objectionTo } from './rules.ts';

// Who counts in the next primary view. Each function gives undefined while too few of them hold the log.

export type Electors = Pick<Configuration, 'voters' | 'standby' | 'disks'>;

/**
 * In memory. A member that is lost by silence stays an elector, or the primary view could shrink to where a majority
 * of fixed hosts has no leader. With an arbiter, any view can found, so there is no such need.
 */
export function electorsInMemory(
  { settings: { quorum }, answers, basis }: Case,
  { holders, lagging }: Plan<unknown>,
  { minimum, forced, retired }: { minimum: number; forced: boolean; retired: ReadonlySet<string> },
): Electors | undefined {
  const members = answers.map(({ member }) => member);
  const fixedHosts = (quorum.kind === 'count' || quorum.kind === 'seeds') && !forced;
  const former = fixedHosts && basis.last ? electorsOf(basis.last).filter(({ id }) => !basis.discounted.has(id)) : [];
  const formerAddresses = new Set(former.map(({ address }) => address));
  const addresses = new Set(members.map(({ address }) => address));
  const room = Math.min(members.length, quorum.kind === 'count' ? 2 * quorum.count - 1 - members.length : Infinity);
  const absent = former
    .filter(({ id, address }) => !basis.present.has(id) && !addresses.has(address) && !retired.has(id))
    .slice(0, Math.max(0, room));

  const holding = new Set(holders);
  const withVoters = (voters: readonly Member[]): Electors | undefined => {
    const voting = new Set(voters);
    const waiting = members.filter(
      (member) => !voting.has(member) && (holding.has(member) || formerAddresses.has(member.address)),
    );
    const standby = [...waiting.map(peerOf), ...absent];
    if (voters.length < Math.max(standby.length, minimum)) return undefined;
    // A host that has restarted must count while it copies the log, or the loss of one other could leave no heir.
    const copying = fixedHosts ? members.filter((member) => !voting.has(member) && !waiting.includes(member)) : [];
    standby.push(...copying.slice(0, voters.length - standby.length).map(peerOf));
    return {
      voters: voters.length < members.length ? idsOf(voters) : undefined,
      standby: standby.length > 0 ? standby : undefined,
    };
  };
  const inStep = holders.filter(({ id }) => !lagging.has(id));
  return (2 * inStep.length > members.length ? withVoters(inStep) : undefined) ?? withVoters(holders);
}

/** With the setting `voters`, whose names are `configured`. */
export function electorsOnDisk(
  view: Case,
  configured: readonly string[],
  holders: readonly Member[],
  petition: Petition | undefined,
): Electors | undefined {
  const known = view.basis.records.at(-1)?.configuration.disks ?? [];
  const before = isHeir(view) ? known : [];
  let names = before.length > 0 ? before.map(({ name }) => name) : configured;
  // Voters that had to be forced go on alone: the missing ones could otherwise outvote them.
  if (objectionTo(view)) {
    const listed = [...configured, ...known.map(({ name }) => name)];
    names = forcedVoters(
      view.answers.map(({ member }) => member),
      listed,
      petition,
    );
  }
  return assignDisks(amend(names, petition), holders, before) ?? assignDisks(names, holders, before);
}

/** Who votes after a forced view: those that the operator names; or else the voters that are left, or any with a disk. */
export function forcedVoters(members: readonly Member[], listed: readonly string[], petition: Petition | undefined) {
  const withDisks = members.flatMap(({ name, disk }) => (disk === undefined ? [] : [name]));
  const chosen = withDisks.filter((name) => (petition?.voters ?? listed).includes(name));
  return chosen.length > 0 || petition?.voters ? chosen : withDisks;
}

/** The list of voters after an operator's change. It changes by one name at a time. */
export function amend(names: readonly string[], petition: Petition | undefined): readonly string[] {
  if (petition?.add !== undefined) return names.includes(petition.add) ? names : [...names, petition.add];
  return names.filter((name) => name !== petition?.remove);
}

/**
 * Gives each name the disk of the member that has that name and holds the log. So a wiped voter counts again only
 * after a view that is primary without it.
 */
export function assignDisks(
  names: readonly string[],
  holders: readonly Member[],
  before: readonly NamedDisk[],
): Electors | undefined {
  const diskOf = (name: string) => holders.find((member) => member.name === name && member.disk !== undefined)?.disk;
  const voters = names.flatMap((name) => diskOf(name) ?? []);
  if (2 * voters.length <= names.length) return undefined;
  const disks = names.map((name) => ({ name, disk: diskOf(name) ?? before.find((old) => old.name === name)?.disk }));
  return { disks, voters };
}
