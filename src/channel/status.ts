import type { Counters } from '../../protocols/counters.ts';
import type { Reason, Verdict } from '../../protocols/primary/messages.ts';
import { NO_QUORUM_SETTING } from '../../protocols/primary/rules.ts';
import type { Config } from './config.ts';
import type { Member, View } from './view.ts';

export type State = 'new' | 'connecting' | 'connected' | 'closing' | 'closed';

type Named = Pick<Member, 'name' | 'address'>;

export interface NotPrimary {
  /** A stable code for why this member may not act. */
  readonly reason: Reason | 'not-connected' | 'no-lease';
  /** The reason in plain words. */
  readonly why: string;
  /** What would make it primary. */
  readonly help: string;
}

/** Where a cluster keeps its state when every member has stopped. */
export interface StorageStatus {
  /** With `none`, the state is only in the members' memory. */
  readonly kind: 'home' | 'database' | 'voters' | 'none';
  /** The cluster's folder in `COTERIE_HOME`, from `connect()` on; or this voter's data folder. */
  readonly path: string | undefined;
}

/** What `channel.status()` returns. */
export interface Status extends Partial<NotPrimary> {
  /** Where the channel is in its life. */
  readonly state: State;
  /** The name that was given to `connect()`. */
  readonly cluster: string | undefined;
  /** This member. */
  readonly self: Member;
  /** The current view. */
  readonly view: View;
  /** Whether this member may act now. If not, `reason`, `why` and `help` are set. */
  readonly primary: boolean;
  /** The id of the line of primary views that this member was last in. */
  readonly founding: string | undefined;
  /** With `voters`: the list as the cluster now has it, and whether each votes in this view. */
  readonly voters: readonly { readonly name: string; readonly voting: boolean }[] | undefined;
  /** With `voters`: their names as this member last knew them, also while its view is not primary. */
  readonly lastVoters: readonly string[] | undefined;
  /** Where the state is kept. */
  readonly storage: StorageStatus;
  /** The last 256 members to have left this member's views, the latest last. */
  readonly departed: readonly Named[];
  /** How long the last view change held this member still. */
  readonly lastViewChangeMs: number;
  /** Totals of packets, stalls and view changes. */
  readonly counters: Counters;
}

/** For a member that holds no lease. */
export function whyNotPrimary(state: State, verdict: Verdict | undefined, quorumSet: boolean): NotPrimary {
  if (state === 'closed') {
    return { reason: 'not-connected', why: 'The channel is closed.', help: 'Make a new channel.' };
  }
  if (!verdict) {
    return { reason: 'not-connected', why: 'The channel has no view yet.', help: 'Call connect(), and await it.' };
  }
  if (verdict.type === 'primary' && quorumSet) {
    return {
      reason: 'no-lease',
      why: 'This member has no lease, and so may not act: others are silent, the arbiter does not answer, or it is catching up.',
      help: 'Wait: either the lease is renewed, or a new view follows within the failure time-out.',
    };
  }
  const { reason, why, help } = verdict.type === 'primary' ? NO_QUORUM_SETTING : verdict;
  return { reason, why, help };
}

export function votersOf(verdict: Verdict | undefined): Status['voters'] {
  if (verdict?.type !== 'primary') return undefined;
  const { disks, voters = [] } = verdict.configuration;
  return disks?.map(({ name, disk }) => ({ name, voting: voters.includes(disk ?? '') }));
}

const MAX_DEPARTED = 256;
/** Not one that stands beside a name already. */
const ADDRESS = /(the process at )?(?<!\()(\[[^\]\s]+\]:\d+|\b\d+(?:\.\d+){3}:\d+)/gi;

/** The name of the last of these members to have had the address. */
export function nameAt(address: string, known: readonly Named[]): string | undefined {
  return known.findLast((member) => member.address === address)?.name;
}

/** Puts names in a refusal. An address that the operator must compare with a setting stays, beside its name. */
export function withNames(text: string, known: readonly Named[]): string {
  return text.replace(ADDRESS, (whole, isProcess, address) => {
    const name = nameAt(address, known);
    return name === undefined ? whole : isProcess ? name : `${name} (${address})`;
  });
}

/** What a member remembers of its past views, to speak by name of those who are no longer in its view. */
export class Acquaintances {
  /** The voters of the last primary view. */
  voters: readonly string[] | undefined;
  /** The last to have left, the latest last. */
  departed: readonly Named[] = [];

  /** Learns from a view, and gives its verdict with names in place of addresses. */
  meet({ members, left }: View, verdict: Verdict): Verdict {
    this.departed = [...this.departed, ...left.map(({ name, address }) => ({ name, address }))].slice(-MAX_DEPARTED);
    if (verdict.type !== 'primary') return { ...verdict, why: withNames(verdict.why, [...this.departed, ...members]) };
    this.voters = votersOf(verdict)?.map(({ name }) => name);
    return verdict;
  }
}

export function storageOf({ quorum, database, dataDir }: Config, stateFolder: string | undefined): StorageStatus {
  if (quorum.kind === 'host') return { kind: 'home', path: stateFolder };
  if (quorum.kind === 'voters') return { kind: 'voters', path: dataDir };
  return { kind: database ? 'database' : 'none', path: undefined };
}
