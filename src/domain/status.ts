import type { Source } from './config/follower.ts';
import { type DomainFinding, type NoMaster, type WarningReason, warningsOf } from './findings.ts';
import type { Role } from './master/election.ts';
import type { DomainState } from './watcher.ts';

/** One host, as the others see it. */
export interface HostSummary {
  /** The name of its member. */
  readonly name: string;
  /** What its options make it. */
  readonly role: Role;
  /** Of its software. */
  readonly version: string;
  /** The revision that it runs on, or null before the first. */
  readonly revision: number | null;
  /** Whether the current configuration and all its content are on its disk. */
  readonly synced: boolean;
}

/** One host's own account of the domain, as plain JSON. It has `reason`, `why` and `help` just when `master` is null. */
export interface DomainStatus extends Partial<NoMaster> {
  /** Of the host that answers. */
  readonly name: string;
  /** What its options make it. */
  readonly role: Role;
  /** Of its software. */
  readonly version: string;
  /** Whether it is the master itself. */
  readonly isMaster: boolean;
  /** The master's name, or null if this host knows of none. */
  readonly master: string | null;
  /** Of the master's management interface, if that is open. */
  readonly masterUrl: string | null;
  /** The revision that this host runs on. */
  readonly revision: number;
  /** Where the configuration came from, or null before the first. */
  readonly source: Source | null;
  /** What keeps the domain from surviving the loss of a host. Empty without a quorum. */
  readonly warnings: readonly DomainFinding<WarningReason>[];
  /** Oldest first. Empty without a quorum. */
  readonly hosts: readonly HostSummary[];
  /** All content that the candidates keep, and the names of the hosts that hold each. Empty without a quorum. */
  readonly content: readonly { hash: string; size: number; used: boolean; holders: string[] }[];
}

/** The parts of a status that are the same on every host with a lease. */
export function overviewOf(domain: DomainState | undefined): Pick<DomainStatus, 'warnings' | 'hosts' | 'content'> {
  if (!domain) return { warnings: [], hosts: [], content: [] };
  return {
    warnings: warningsOf(domain),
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
