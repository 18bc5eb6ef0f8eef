// Who may join a domain, and who is its master. Each rule is a pure function of what the registry shows, so all
// hosts come to the same result.
import compare from 'semver/functions/compare.js';
import { preferAwake } from '../../services/service.ts';

/** A candidate can be elected, a fixed master needs no election, and an ordinary host is never master. */
export type Role = 'candidate' | 'fixed' | 'ordinary';

/** What is known of a host before it is admitted. */
export interface HostIdentity {
  readonly id: string;
  readonly name: string;
  readonly role: Role;
  readonly version: string;
}

/** A master's wish to be followed by a certain candidate. */
export interface Handover {
  /** The id of the successor. */
  readonly to: string;
  /** Of the term in which it was asked for. */
  readonly token: number;
}

/** What an election needs to know of a host. */
export interface ElectionHost extends HostIdentity {
  /** The stamp of the configuration that is on its disk with all its content. */
  readonly stored: number | undefined;
  /** It must be elected first, and brings a configuration of its own. */
  readonly pushing: boolean;
  /** It has seen a master since it started. */
  readonly sawMaster: boolean;
  /** Its member takes no work. */
  readonly draining: boolean;
  /** Set from when an operator moves the master off this host until there is another. */
  readonly handover: Handover | undefined;
}

/** What an election needs to know of the domain. */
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
  /** As `channel.blocked`. Only `elect` asks. */
  readonly blocked?: ReadonlySet<string>;
}

type Obstacle = 'undecided' | 'no-candidate' | 'drained' | 'stale' | 'newer-host';

/** The host that should be master, or why there is none. */
export type ElectionResult =
  | { readonly winner: ElectionHost; readonly obstacle?: never; readonly why?: never }
  | { readonly winner?: never; readonly obstacle: Obstacle; readonly why: string };

/** A master that is not the winner steps down, and the winner claims the seat once it is free. */
export function elect(state: ElectionState): ElectionResult {
  const { hosts, awaited, incumbent, stamp, blocked } = state;
  const candidates = candidatesIn(state);
  const newest = newestOf(hosts);
  const upToDate = candidates.filter(({ version }) => compare(version, newest) === 0);
  const willing = upToDate.filter(({ draining }) => !draining);
  const eligible = willing.filter(({ stored, pushing }) => stored === stamp && !pushing);
  const isBlocked = ({ id }: ElectionHost) => blocked?.has(id) ?? false;
  const ready = preferAwake(eligible, isBlocked);
  const successorIn = (handover: Handover | undefined) => ready.find(({ id }) => id === handover?.to);
  const none = (obstacle: Obstacle, why: string) => ({ obstacle, why });

  const master = candidates.find(({ id, draining }) => id === incumbent && !draining);
  if (master) {
    const successor = successorIn(master.handover) ?? (upToDate.includes(master) ? undefined : ready[0]);
    return { winner: successor && !isBlocked(successor) ? successor : master };
  }

  if (awaited.length > 0) return none('undecided', `The election waits for ${awaited.join(', ')}, which just joined.`);
  if (candidates.length === 0) return none('no-candidate', 'No candidate is running.');
  const pusher = candidates.find(({ pushing }) => pushing);
  if (pusher?.draining) return none('drained', `${pusher.name} must be elected first, but it is drained.`);
  if (pusher) {
    // With an objection, the pusher fails its start and withdraws.
    const objection = objectionToFirst(pusher, state);
    return objection
      ? none('undecided', `${pusher.name} must be elected first, but ${objection}.`)
      : { winner: pusher };
  }
  const [lastHandover] = hosts.flatMap(({ handover }) => handover ?? []).sort((a, b) => b.token - a.token);
  const winner = successorIn(lastHandover) ?? ready[0];
  if (winner) return { winner };
  if (willing.length > 0) {
    const stale = namesOf(willing);
    return none('stale', `No candidate of version ${newest} has the configuration and all its content: ${stale}.`);
  }
  if (upToDate.length > 0)
    return none('drained', `Each candidate of version ${newest} is drained: ${namesOf(upToDate)}.`);
  const newer = hosts.filter(({ version }) => compare(version, newest) === 0);
  return none('newer-host', `No candidate runs ${newest}, the version of ${namesOf(newer)}.`);
}

/** Why a host that must be elected first cannot be. */
export function objectionToFirst(self: HostIdentity, state: ElectionState): string | undefined {
  const others = candidatesIn(state).filter(({ id }) => id !== self.id);
  const master = others.find(({ id }) => id === state.incumbent);
  if (master) return `${master.name} is master already`;
  const rivals = others.filter(({ pushing }) => pushing);
  if (rivals.length > 0) return rivalry(namesOf(rivals));
  const running = others.filter(({ sawMaster }) => sawMaster);
  if (running.length > 0) return `this is not the first election for ${namesOf(running)}`;
  return objectionToVersion(self, state);
}

/** Why a host is too old to be master. */
export function objectionToVersion({ version }: HostIdentity, { hosts }: ElectionState): string | undefined {
  const newest = newestOf(hosts);
  return compare(version, newest) < 0 ? `it runs ${version}, and the domain has ${newest}` : undefined;
}

/** The objection of two hosts that each must be elected first. */
export const rivalry = (rivals: string) => `${rivals} must be elected first too`;

/** Whether a host may enter the domain. It is undecided until enough candidates have said what they run. */
export type Admission = 'admitted' | 'undecided' | { readonly refusal: string };

/**
 * A candidate that is no voter and a voter that is no candidate are both let in, since an operator mends either
 * with `coterie voters`, which needs them running.
 */
export function admit({ name, role, version }: HostIdentity, state: ElectionState): Admission {
  const fixed = state.hosts.find((host) => host.role === 'fixed');
  if (role === 'candidate' && fixed) {
    return { refusal: `${fixed.name} is a fixed master, so there are no candidates. First restart it as a candidate` };
  }
  const refusal = role === 'fixed' && objectionToFixed(name, state.voters);
  if (refusal) return { refusal };
  if (role !== 'ordinary' && state.voters.includes(name)) return 'admitted';

  // A host that cannot be elected must not be the newest, or nobody could be.
  const candidates = candidatesIn(state);
  if (candidates.length === 0) return 'undecided';
  const newest = newestOf(candidates);
  if (compare(version, newest) <= 0) return 'admitted';
  if (state.awaited.length > 0) return 'undecided';
  const those = fixed ? 'the fixed master' : 'every candidate';
  return { refusal: `it runs ${version}, which is newer than ${those} (${newest} at most). Upgrade there first` };
}

/** Why a host of this name cannot be the fixed master among these voters. */
export function objectionToFixed(name: string, voters: readonly string[]): string | undefined {
  if (voters.length === 1 && voters[0] === name) return undefined;
  return `a fixed master is the only voter and never mixes with candidates, but the voters are ${voters.join(', ')}`;
}

/** The hosts that could be master: the fixed one, or the candidates that vote. */
export function candidatesIn<Host extends ElectionHost>({ hosts, voters }: ElectionState<Host>): Host[] {
  return hosts.filter(({ role, name }) => role !== 'ordinary' && voters.includes(name));
}

/** For messages. */
export const namesOf = (hosts: readonly HostIdentity[]) => hosts.map(({ name }) => name).join(', ');

function newestOf(hosts: readonly HostIdentity[]): string {
  return hosts.reduce((newest, { version }) => (compare(version, newest) > 0 ? version : newest), '0.0.0-0');
}
