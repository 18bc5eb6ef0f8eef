// What is wrong with a domain, and the way out. test/domain/recovery.test.ts follows each piece of advice.
import type { AnyChannel } from '../services/service.ts';
import { candidatesIn, elect, type HostIdentity, namesOf } from './master/election.ts';
import type { DomainState } from './watcher.ts';

/** Something that an operator should know, as plain data. */
export interface DomainFinding<Reason extends string> {
  /** Stable: programs may switch on it. */
  readonly reason: Reason;
  /** What is the matter, in whole sentences and with hosts' names. */
  readonly why: string;
  /** What to do about it. */
  readonly help: string;
}

/**
 * Why there is no master. The finding's `help` has the way out.
 * - `electing`, `no-lease`: a master is being chosen, or this host is joining. These end by themselves.
 * - `no-quorum`: no majority of the candidates is here with its data.
 * - `no-candidate`: the voters run, but not as candidates.
 * - `no-content`: no candidate can get or store the content.
 * - `newer-host`: no candidate is as new as some host.
 * - `drained`: each eligible candidate is drained.
 * - `refused`, `closed`: this host is not in the domain.
 */
export type NoMasterReason =
  | 'electing'
  | 'no-lease'
  | 'no-quorum'
  | 'no-candidate'
  | 'no-content'
  | 'newer-host'
  | 'drained'
  | 'refused'
  | 'closed';

/** Why a domain is less safe than it could be, master or no master. */
export type WarningReason = 'few-candidates' | 'candidate-missing' | 'not-a-voter' | 'not-a-candidate';

/** The finding of a host that knows of no master. */
export type NoMaster = DomainFinding<NoMasterReason>;

const PROMOTE = 'If all are gone for good, promote a backup: start it as the only voter, with fixed and promote.';

/** For a host without a lease. `voters` is the list as the host last knew it. */
export function withoutLease(channel: AnyChannel, voters: readonly string[]): NoMaster {
  const { reason, why = '', help = '', view } = channel.status();
  if (reason !== 'minority') return { reason: 'no-lease', why, help };
  const here = voters.filter((voter) => view.members.some(({ name }) => name === voter));
  const absent = voters.filter((voter) => !here.includes(voter)).join(', ');
  const lacking = absent
    ? `Not running, or out of reach: ${absent}.`
    : 'All are running, but too many with empty folders.';
  const start = absent ? `Start or reconnect ${absent}, with the data folders. ` : '';
  const force =
    'A candidate with an empty folder does not count until a majority has given it the state. If the missing data ' +
    'is gone for good, make sure that no missing candidate runs, and then run `coterie force-primary`. The domain ' +
    `goes on with ${here.join(', ')}, and loses only changes that a majority made without the data that is here.`;
  return {
    reason: 'no-quorum',
    why: `A majority of the voters (${voters.join(', ')}) must be together, with their data. ${lacking}`,
    help: start + (here.length > 0 ? force : PROMOTE),
  };
}

/** For a host with a lease, which therefore knows the state of the election. */
export function withoutMaster(domain: DomainState): NoMaster {
  const { winner, obstacle, why } = elect(domain);
  const electing = (why: string) => ({ reason: 'electing', why, help: 'Wait: this ends by itself.' }) as const;
  if (winner) return electing(`${winner.name} is about to take over.`);
  if (obstacle === 'undecided') return electing(why);
  if (obstacle === 'newer-host') {
    return { reason: obstacle, why, help: 'Start a candidate of that version, or stop the newer hosts.' };
  }
  if (obstacle === 'drained') return { reason: obstacle, why, help: 'Run `coterie drain NAME --undo` for one.' };
  if (obstacle === 'no-candidate') {
    const help = `Start ${domain.voters.join(', ')} with the option candidate. ${PROMOTE}`;
    return { reason: obstacle, why, help };
  }

  const stamps = domain.config.references.map((hash) => ({ hash, stamp: domain.catalogue.get(hash)?.stamp ?? 0 }));
  // A host that is still checking its files may hold anything.
  const lost = stamps.filter(({ stamp }) => !domain.hosts.some(({ holds }) => holds?.includes(stamp) ?? true));
  if (lost.length > 0) {
    return {
      reason: 'no-content',
      why: `${why} No running host has ${lost.map(({ hash }) => hash).join(', ')}.`,
      help:
        'Start a host that has it. If there is none, stop all candidates, and push a configuration that does not ' +
        'refer to it, with electFirst.',
    };
  }
  const full = candidatesIn(domain).filter(({ rejects }) => stamps.some(({ stamp }) => rejects.includes(stamp)));
  if (full.length === 0) return electing(`${why} It is being fetched.`);
  return { reason: 'no-content', why, help: `Make room on the disk of ${namesOf(full)}, or mend it.` };
}

/** Empty for a domain that has three or more candidates, all running, and for that of a fixed master. */
export function warningsOf(domain: DomainState): DomainFinding<WarningReason>[] {
  const { hosts, voters } = domain;
  const warnings: DomainFinding<WarningReason>[] = [];
  const warn = (reason: WarningReason, why: string, help: string) => warnings.push({ reason, why, help });
  if (voters.length < 3 && !hosts.some(({ role }) => role === 'fixed')) {
    const why = `With fewer than three candidates (${voters.join(', ')}), the loss of any one leaves no master.`;
    warn('few-candidates', why, 'Start more with the option candidate, and run `coterie voters add NAME` for each.');
  }
  for (const voter of voters) {
    if (hosts.some(({ name }) => name === voter)) continue;
    const help = `Start ${voter}. If it is gone for good, start a new one of that name with an empty data folder.`;
    warn('candidate-missing', `The candidate ${voter} is not running, or is out of reach.`, help);
  }
  return [...warnings, ...hosts.flatMap((host) => misfitOf(host, voters) ?? [])];
}

/** The candidates should be the voters, and no other host should be one. */
export function misfitOf(
  { name, role }: Pick<HostIdentity, 'name' | 'role'>,
  voters: readonly string[],
): DomainFinding<WarningReason> | undefined {
  if (role === 'candidate' && !voters.includes(name)) {
    const why = `${name} is a candidate but not one of the voters, so it cannot be elected.`;
    return { reason: 'not-a-voter', why, help: `Run \`coterie voters add ${name}\`.` };
  }
  if (role !== 'ordinary' || !voters.includes(name)) return undefined;
  const why = `${name} is one of the voters but no candidate, so it counts toward a majority that it cannot lead.`;
  return { reason: 'not-a-candidate', why, help: `Run \`coterie voters remove ${name}\`.` };
}
