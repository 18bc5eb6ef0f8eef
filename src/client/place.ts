import type { Keyring } from '../../protocols/host.ts';
import type { Config } from '../channel/config.ts';
import type { MulticastOptions } from '../channel/options.ts';
import { listedByArbiter } from '../node/arbiters.ts';
import { inHome } from '../node/home.ts';
import type { Nic } from '../node/interfaces.ts';
import { LocalMembers } from '../node/local-members.ts';
import { type Resolved, Seeds } from '../node/seeds.ts';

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
  /** What the seeds resolve to, and what the arbiter lists. */
  readonly seeds: readonly string[];
  readonly unresolved: Resolved['failed'];
  readonly unreachable: Resolved['unreachable'];
  /** Why the arbiter could not be asked. Members may still be found by multicast or seeds. */
  readonly arbiterError?: string | undefined;
}

export async function expectedAt({ cluster, config, nic, timeoutMs }: Place): Promise<Expected> {
  const listLocals = async (home: string) => {
    const locals = await LocalMembers.open(home, cluster);
    return locals.take().finally(() => locals.close());
  };
  const askArbiter = (): Promise<{ listed?: readonly string[]; arbiterError?: string }> =>
    listedByArbiter(config, cluster, timeoutMs / 2).then(
      (listed) => ({ listed }),
      ({ message }) => ({ arbiterError: message }),
    );
  const [living, { addresses, failed, unreachable }, arbiter] = await Promise.all([
    config.loopback ? inHome(listLocals) : [],
    Seeds.resolveOnce(config.seeds, nic.address, timeoutMs),
    config.quorum.kind === 'arbiter' ? askArbiter() : undefined,
  ]);
  const seeds = [...new Set([...addresses, ...(arbiter?.listed ?? [])])];
  return { living, seeds, unresolved: failed, unreachable, arbiterError: arbiter?.arbiterError };
}
