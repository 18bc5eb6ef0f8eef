import type { LayerClass } from '../../protocols/layer.ts';
import type { Logger } from '../common/logger.ts';
import type { DatabasePool } from './database.ts';

/** The multicast group in which members find each other. */
export interface MulticastOptions {
  /** The group's address. By default 239.255.77.77, or ff15::7777 for IPv6. */
  address?: string | undefined;
  /** The group's port. 27770 by default. */
  port?: number | undefined;
  /** The packets' time to live. The default, 1, keeps them on the local network. */
  ttl?: number | undefined;
}

/** docs/options.md has the defaults, the limits and the environment variables. */
export interface ChannelOptions {
  /** For people to read. By default the host name and a suffix. */
  name?: string | undefined;
  /** `'loopback'` (the default), an interface name, an address or a CIDR range. */
  bind?: string | undefined;
  /** This member's own port, for UDP and TCP. By default any free one. */
  port?: number | undefined;
  /** The `host:port` at which others reach this member, if not the one that it binds: behind a published port or NAT. */
  advertise?: string | undefined;
  /** At least 16 characters. Of a list, the first seals and all open. */
  secret?: string | readonly string[] | undefined;
  /** `false` for unicast only. */
  multicast?: MulticastOptions | boolean | undefined;
  /**
   * `host:port` of other members. A DNS name stands for all its records. Names are looked up in the hosts file and then
   * in DNS, again and again, without holding up your own lookups. One that DNS denies, or one like `pi.local`, goes on
   * to the system's resolver, and an exit waits for that lookup.
   */
  seeds?: readonly string[] | string | undefined;
  /** What it takes to be primary off loopback: this many members, one at every seed, or a Kubernetes `Lease`. */
  quorum?: number | 'seeds' | 'kubernetes' | undefined;
  /** A PostgreSQL URL or a `pg` pool: the arbiter, the list of members, and the state. `false` ignores the variable. */
  database?: string | DatabasePool | false | undefined;
  /** The names of the members that keep the registry on disk. */
  voters?: readonly string[] | undefined;
  /** The folder in which a voter keeps the registry, and a domain host its copy. */
  dataDir?: string | undefined;
  /** Labels that other members see, as `member.roles`. */
  roles?: readonly string[] | undefined;
  /** Named strings that other members see, as `member.meta`. */
  meta?: Readonly<Record<string, string>> | undefined;
  /** How long a member may be silent. All other timing derives from it. */
  failureTimeoutMs?: number | undefined;
  /** The longest outage of the arbiter that the cluster rides out. */
  arbiterLeaseMs?: number | undefined;
  /** Packets grow to what each path carries, but no further than this. By default, what fits the interface. */
  maxDatagramBytes?: number | undefined;
  /** With `false`, a crash is noticed only after the failure time-out. */
  exitWatch?: boolean | undefined;
  /** For a script that runs with a member's environment: it leaves that member its name, port and data folder. */
  guest?: boolean | undefined;
  /** `false` keeps the stack on the caller's thread, where a blocked application looks dead. */
  thread?: boolean | undefined;
  /** How long a blocked application keeps its terms. */
  maxBlockedMs?: number | undefined;
  /** From the default layers, network first, to the ones to use. */
  stack?: ((layers: LayerClass[]) => readonly LayerClass[]) | undefined;
  /** A pino logger. By default, warnings go to stderr. */
  logger?: Logger | undefined;
}

export type Environment = Readonly<Record<string, string | undefined>>;
