// Who may join a domain, and who is its master. Each rule is a pure function of what the registry shows, so all
// hosts come to the same verdict.
import compare from 'semver/functions/compare.js';

export type Role = 'candidate' | 'fixed' | 'ordinary';

export interface HostIdentity {
  readonly id: string;
  readonly name: string;
  readonly role: Role;
  readonly version: string;
}

export interface ElectionHost extends HostIdentity {
  /** The stamp of the configuration that is on its disk with all its content. */
  readonly stored: number | undefined;
  /** It must be elected first, and brings a configuration of its own. */
  readonly pushing: boolean;
  /** It has seen a master since it started. */
  readonly sawMaster: boolean;
}

export interface ElectionState<Host extends ElectionHost = ElectionHost> {
  readonly voters: readonly string[];
  /** Oldest first. */
  readonly hosts: readonly Host[];
  /** Voters that have just joined, and have not yet said what they are. */
  readonly awaited: readonly string[];
  /** The id of the member that has the seat. */
  readonly incumbent: string | undefined;
  /** The stamp of the current configuration. */
  readonly stamp: number;
}

export type ElectionResult =
  { readonly winner: ElectionHost; readonly why?: never } | { winner?: never; readonly why: string };

export function elect(state: ElectionState): ElectionResult {
  const { awaited, incumbent, stamp } = state;
  const candidates = candidatesIn(state);
  const newest = newestOf(state.hosts);
  const upToDate = candidates.filter(({ version }) => compare(version, newest) === 0);
  const [eligible] = upToDate.filter(({ stored, pushing }) => stored === stamp && !pushing);

  const master = candidates.find(({ id }) => id === incumbent);
  if (master) return { winner: upToDate.includes(master) ? master : (eligible ?? master) };

  if (awaited.length > 0) return { why: `The election waits for ${awaited.join(', ')}, which just joined.` };
  if (candidates.length === 0) return { why: 'No candidate is running.' };
  const pusher = candidates.find(({ pushing }) => pushing);
  if (pusher) {
    const objection = objectionToFirst(pusher, state);
    return objection ? { why: `${pusher.name} must be elected first, but ${objection}.` } : { winner: pusher };
  }
  if (eligible) return { winner: eligible };
  if (upToDate.length > 0) {
    return { why: `No candidate of version ${newest} has the configuration and all its content: ${names(upToDate)}.` };
  }
  const newer = state.hosts.filter(({ version }) => compare(version, newest) === 0);
  return { why: `No candidate runs ${newest}, the version of ${names(newer)}. Start one that does, or stop those.` };
}

/** Why a host that must be elected first cannot be. */
export function objectionToFirst(self: HostIdentity, state: ElectionState): string | undefined {
  const others = candidatesIn(state).filter(({ id }) => id !== self.id);
  const master = others.find(({ id }) => id === state.incumbent);
  if (master) return `${master.name} is master already`;
  const rivals = others.filter(({ pushing }) => pushing);
  if (rivals.length > 0) return rivalry(names(rivals));
  const sawMaster = others.filter(({ sawMaster }) => sawMaster);
  if (sawMaster.length > 0) return `this is not the first election for ${names(sawMaster)}`;
  const newest = newestOf(state.hosts);
  return compare(self.version, newest) < 0 ? `it runs ${self.version}, and the domain has ${newest}` : undefined;
}

export const rivalry = (rivals: string) => `${rivals} must be elected first too`;

export type Admission = 'admitted' | 'undecided' | { readonly refusal: string };

export function admit({ name, role, version }: HostIdentity, state: ElectionState): Admission {
  const fixed = state.hosts.find((host) => host.role === 'fixed');
  if (role === 'candidate' && fixed) return { refusal: `${fixed.name} is a fixed master, so there are no candidates` };
  const candidates = candidatesIn(state);
  if (role === 'ordinary' && candidates.length === 0) return 'undecided';
  const refusal = mismatch(name, role, state.voters);
  if (refusal) return { refusal };
  if (role !== 'ordinary') return 'admitted';

  const newest = newestOf(candidates);
  if (compare(version, newest) <= 0) return 'admitted';
  if (state.awaited.length > 0) return 'undecided';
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
export function candidatesIn<Host extends ElectionHost>({ hosts, voters }: ElectionState<Host>): Host[] {
  return hosts.filter(({ role, name }) => role !== 'ordinary' && voters.includes(name));
}

function newestOf(hosts: readonly HostIdentity[]): string {
  return hosts.reduce((newest, { version }) => (compare(version, newest) > 0 ? version : newest), '0.0.0-0');
}

const names = (hosts: readonly HostIdentity[]) => hosts.map(({ name }) => name).join(', ');
