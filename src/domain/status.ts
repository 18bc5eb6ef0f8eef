import type { Source } from './config/follower.ts';
import type { Role } from './master/election.ts';
import type { DomainState } from './watcher.ts';

export interface HostSummary {
  readonly name: string;
  readonly role: Role;
  readonly version: string;
  /** The revision that it runs on. */
  readonly revision: number | null;
  /** Whether the current configuration and all its content are on its disk. */
  readonly synced: boolean;
}

/** One host's own account of the domain. It is plain JSON. */
export interface DomainStatus {
  readonly name: string;
  readonly role: Role;
  readonly version: string;
  readonly isMaster: boolean;
  readonly master: string | null;
  readonly masterUrl: string | null;
  /** Why there is no master. */
  readonly why?: string;
  readonly revision: number;
  /** Where the configuration came from, or null before the first. */
  readonly source: Source | null;
  /** Empty without a quorum, as is `content`. */
  readonly hosts: readonly HostSummary[];
  readonly content: readonly { hash: string; size: number; used: boolean; holders: string[] }[];
}

export function overviewOf(domain: DomainState | undefined): Pick<DomainStatus, 'hosts' | 'content'> {
  if (!domain) return { hosts: [], content: [] };
  return {
    hosts: domain.hosts.map(({ name, role, version, revision = null, stored }) => ({
      name,
      role,
      version,
      revision,
      synced: stored === domain.stamp,
    })),
    content: [...domain.catalogue].map(([hash, { size, stamp }]) => ({
      hash,
      size,
      used: domain.config.references.includes(hash),
      holders: domain.hosts.filter(({ holds }) => holds?.includes(stamp)).map(({ name }) => name),
    })),
  };
}
