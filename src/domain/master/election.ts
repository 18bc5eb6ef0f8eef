// Who may join a domain, and who is its master. Each rule is a pure function of what the registry shows, so all
// hosts come to the same verdict.
import compare from 'semver/functions/compare.js';

export type Role = 'candidate' | 'fixed' | 'ordinary';

export interface Applicant {
  readonly id: string;
  readonly name: string;
  readonly role: Role;
  readonly version: string;
}

export interface Participant extends Applicant {
  /** The stamp of the configuration that is on its disk with all its content. */
  readonly stored: number | undefined;
  /** It must be elected first, and brings a configuration of its own. */
  readonly pushing: boolean;
  /** It has seen a master since it started. */
  readonly seasoned: boolean;
}

export interface Electorate<Host extends Participant = Participant> {
  readonly voters: readonly string[];
  /** Oldest first. */
  readonly hosts: readonly Host[];
  /** Voters that have just joined, and have not yet said what they are. */
  readonly awaited: readonly string[];
  /** The id of the sitting master. */
  readonly incumbent: string | undefined;
  /** The stamp of the current configuration. */
  readonly stamp: number;
}

export type Verdict = { readonly winner: Participant; readonly why?: never } | { winner?: never; readonly why: string };

export function elect(electorate: Electorate): Verdict {
  const { awaited, incumbent, stamp } = electorate;
  const contenders = contendersIn(electorate);
  const newest = newestOf(electorate.hosts);
  const upToDate = contenders.filter(({ version }) => compare(version, newest) === 0);
  const [eligible] = upToDate.filter(({ stored, pushing }) => stored === stamp && !pushing);

  const sitting = contenders.find(({ id }) => id === incumbent);
  if (sitting) return { winner: upToDate.includes(sitting) ? sitting : (eligible ?? sitting) };

  if (awaited.length > 0) return { why: `The election waits for ${awaited.join(', ')}, which just joined.` };
  if (contenders.length === 0) return { why: 'No candidate is running.' };
  const pusher = contenders.find(({ pushing }) => pushing);
  if (pusher) {
    const objection = objectionToFirst(pusher, electorate);
    return objection ? { why: `${pusher.name} must be elected first, but ${objection}.` } : { winner: pusher };
  }
  if (eligible) return { winner: eligible };
  if (upToDate.length > 0) {
    return { why: `No candidate of version ${newest} has the configuration and all its content: ${names(upToDate)}.` };
  }
  const newer = electorate.hosts.filter(({ version }) => compare(version, newest) === 0);
  return { why: `No candidate runs ${newest}, the version of ${names(newer)}. Start one that does, or stop those.` };
}

/** Why a host that must be elected first cannot be. */
export function objectionToFirst(self: Applicant, electorate: Electorate): string | undefined {
  const others = contendersIn(electorate).filter(({ id }) => id !== self.id);
  const sitting = others.find(({ id }) => id === electorate.incumbent);
  if (sitting) return `${sitting.name} is master already`;
  const rivals = others.filter(({ pushing }) => pushing);
  if (rivals.length > 0) return rivalry(names(rivals));
  const seasoned = others.filter(({ seasoned }) => seasoned);
  if (seasoned.length > 0) return `this is not the first election for ${names(seasoned)}`;
  const newest = newestOf(electorate.hosts);
  return compare(self.version, newest) < 0 ? `it runs ${self.version}, and the domain has ${newest}` : undefined;
}

export const rivalry = (rivals: string) => `${rivals} must be elected first too`;

export type Admission = 'admitted' | 'undecided' | { readonly refusal: string };

export function admit({ name, role, version }: Applicant, electorate: Electorate): Admission {
  const fixed = electorate.hosts.find((host) => host.role === 'fixed');
  if (role === 'candidate' && fixed) return { refusal: `${fixed.name} is a fixed master, so there are no candidates` };
  const contenders = contendersIn(electorate);
  if (role === 'ordinary' && contenders.length === 0) return 'undecided';
  const refusal = mismatch(name, role, electorate.voters);
  if (refusal) return { refusal };
  if (role !== 'ordinary') return 'admitted';

  const newest = newestOf(contenders);
  if (compare(version, newest) <= 0) return 'admitted';
  if (electorate.awaited.length > 0) return 'undecided';
  const those = fixed ? 'the fixed master' : 'every candidate';
  return { refusal: `it runs ${version}, which is newer than ${those} (${newest} at most). Upgrade there first` };
}

/** The candidates are the voters, and a fixed master is the only one. */
export function mismatch(name: string, role: Role, voters: readonly string[]): string | undefined {
  const list = voters.join(', ');
  if (role === 'fixed' && (voters.length > 1 || voters[0] !== name)) {
    return `a fixed master is the only voter and never mixes with candidates, but the voters are ${list}`;
  }
  if (role === 'candidate' && !voters.includes(name)) return `it is a candidate, but not one of the voters (${list})`;
  if (role === 'ordinary' && voters.includes(name)) return 'it is one of the voters, but neither candidate nor fixed';
  return undefined;
}

/** The hosts that could be master. */
export function contendersIn<Host extends Participant>({ hosts, voters }: Electorate<Host>): Host[] {
  return hosts.filter(({ role, name }) => role !== 'ordinary' && voters.includes(name));
}

function newestOf(hosts: readonly Applicant[]): string {
  return hosts.reduce((newest, { version }) => (compare(version, newest) > 0 ? version : newest), '0.0.0-0');
}

const names = (hosts: readonly Applicant[]) => hosts.map(({ name }) => name).join(', ');
