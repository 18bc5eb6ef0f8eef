// How a simulated cluster is set up, and what its setting promises when hosts are lost for good.
import type { ChannelOptions } from '../../src/index.ts';

export const SETTINGS = ['host', 'seeds', 'count', 'voters', 'database', 'kubernetes'] as const;
export type Setting = (typeof SETTINGS)[number];

export const TIMEOUT_MS = 2000;
export const HOSTS = [...'abcdefgh'];

/** What has happened to the hosts, by name. */
export interface Losses {
  /** They never come back. */
  lost: Set<string>;
  /** A process has ended on each of these. */
  ended: Set<string>;
  /** All hosts were in one primary view before the first fault. */
  formed: boolean;
  wiped: boolean;
}

export class Deployment {
  readonly setting: Setting;
  /** The hosts on which a member should run. */
  readonly names: string[];
  voters: string[];
  /** With no multicast, members find each other through DNS or the arbiter. */
  unicast = false;
  /** Hosts come and go. With voters, every host has a disk and the list changes. */
  elastic = false;
  arbiterLeaseMs = TIMEOUT_MS;

  constructor(setting: Setting, size: number) {
    this.setting = setting;
    this.names = HOSTS.slice(0, size);
    this.voters = [...this.names];
  }

  get hasArbiter() {
    return ['host', 'database', 'kubernetes'].includes(this.setting);
  }

  get durable() {
    return ['host', 'database', 'voters'].includes(this.setting);
  }

  optionsFor(name: string): ChannelOptions {
    const { names, voters, setting, unicast, elastic, arbiterLeaseMs } = this;
    const common = { name, multicast: !unicast };
    if (setting === 'host') return { ...common, arbiterLeaseMs };
    const lan = { ...common, bind: 'eth0', secret: 'a secret of the simulation', port: 7800 };
    if (setting === 'database') return { ...lan, arbiterLeaseMs, database: 'postgres://simulated/test' };
    if (setting === 'kubernetes') return { ...lan, arbiterLeaseMs, quorum: 'kubernetes' };
    const seeded = { ...lan, seeds: unicast || setting === 'seeds' ? ['members.test'] : [] };
    if (setting === 'voters')
      return { ...seeded, voters, dataDir: elastic || voters.includes(name) ? 'data' : undefined };
    return { ...seeded, quorum: setting === 'seeds' ? 'seeds' : Math.floor(names.length / 2) + 1 };
  }

  /**
   * Under `quorum: n`, a founding needs a new process for each silent member. With one too few, the rest cannot tell
   * two lost hosts from the other side of a split that has grown past 2n.
   */
  mayLackOutsiders({ lost, ended, formed }: Losses) {
    return this.setting === 'count' && lost.size > 1 && (!formed || [...ended].some((name) => !lost.has(name)));
  }

  /** Whether the hosts that are left must get a leader, with no help from an operator. */
  promisesLeader({ lost, ended, formed, wiped }: Losses) {
    const keepsMajorityOf = (names: string[]) => 2 * names.filter((name) => !lost.has(name)).length > names.length;
    if (lost.size === 0 || this.hasArbiter) return true;
    if (this.elastic) return false;
    if (this.setting === 'count') return keepsMajorityOf(this.names);
    // A disk counts only once it has been in a primary view.
    if (this.setting === 'voters') return formed && !wiped && keepsMajorityOf(this.voters);
    // A founding needs every seed, so the rest must be able to inherit.
    return formed && keepsMajorityOf(this.names) && [...ended].every((name) => lost.has(name));
  }
}
