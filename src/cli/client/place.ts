import type { Keyring } from '../../../protocols/host.ts';
import type { Config } from '../../channel/config.ts';
import type { MulticastOptions } from '../../channel/options.ts';
import type { HostPort } from '../../common/addresses.ts';
import { Census } from '../../node/census.ts';
import { inHome, localSecret } from '../../node/home.ts';
import { chooseInterface, type Nic } from '../../node/interfaces.ts';
import { createKeyring } from '../../node/keyring.ts';
import { Seeds } from '../../node/seeds.ts';
import { askingConfig, clusterOf, DEFAULT_TIMEOUT_MS, type Flags } from '../flags.ts';

/** Where a cluster is to be looked for, and with which secret. */
export interface Place {
  readonly cluster: string;
  readonly config: Config;
  readonly nic: Nic;
  readonly keyring: Keyring;
  readonly multicast: MulticastOptions | false;
  readonly timeoutMs: number;
}

export interface Expected {
  /** On loopback: the members that the kernel shows alive. */
  readonly living: readonly string[];
  readonly seeds: readonly string[];
  readonly unresolved: readonly HostPort[];
}

export async function placeOf(flags: Flags): Promise<Place> {
  const cluster = clusterOf(flags);
  const config = askingConfig(flags);
  const nic = chooseInterface(config.bind);
  const keyring = createKeyring(config.secrets ?? [await inHome(localSecret)], cluster);
  const multicast = nic.address !== '::1' && config.multicast;
  return { cluster, config, nic, keyring, multicast, timeoutMs: flags.timeoutMs ?? DEFAULT_TIMEOUT_MS };
}

export async function expectedAt({ cluster, config, nic, timeoutMs }: Place): Promise<Expected> {
  const takeCensus = async (home: string) => {
    const census = await Census.open(home, cluster);
    return census.take().finally(() => census.close());
  };
  const [living, { addresses, failed }] = await Promise.all([
    config.loopback ? inHome(takeCensus) : [],
    new Seeds(config.seeds, nic.family, timeoutMs).resolve(),
  ]);
  return { living, seeds: addresses, unresolved: failed };
}
