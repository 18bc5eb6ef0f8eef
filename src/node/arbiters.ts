// The arbiters outside this host. Each is loaded only where it is used.
import type { Arbiter, Storage } from '../../protocols/host.ts';
import type { Config } from '../channel/config.ts';

/** The settings that say which arbiter to use. They are plain data, unless a pool's options hold a function. */
export type ArbiterSettings = Pick<Config, 'database' | 'failureTimeoutMs' | 'arbiterLeaseMs'>;

export interface OpenArbiter {
  readonly arbiter: Arbiter;
  readonly storage?: Storage;
  close(): void;
}

/** Opens the database, or else the Kubernetes Lease. The signal ends a wait for a database that is down. */
export async function openArbiter(
  { database, failureTimeoutMs, arbiterLeaseMs }: ArbiterSettings,
  cluster: string,
  signal?: AbortSignal,
): Promise<OpenArbiter> {
  if (database) {
    const { openDatabase } = await import('../postgres/open.ts');
    return openDatabase({ database, cluster, failureTimeoutMs, arbiterLeaseMs, signal });
  }
  const arbiter = await leaseOf(cluster, failureTimeoutMs);
  await arbiter.checkRights().catch((error) => {
    arbiter.close();
    throw error;
  });
  return { arbiter, close: () => arbiter.close() };
}

/** For the command: the addresses that the arbiter lists. It writes nothing. */
export async function listedByArbiter({ database }: ArbiterSettings, cluster: string, timeoutMs: number) {
  if (database) return (await import('../postgres/open.ts')).listedInDatabase(database, cluster, timeoutMs);
  const arbiter = await leaseOf(cluster, timeoutMs);
  const held = await arbiter.held().finally(() => arbiter.close());
  return held?.claim.addresses ?? [];
}

async function leaseOf(cluster: string, timeoutMs: number) {
  const [{ thisPod }, { KubernetesArbiter }] = await Promise.all([
    import('../kubernetes/api.ts'),
    import('../kubernetes/arbiter.ts'),
  ]);
  return new KubernetesArbiter(await thisPod(process.env), cluster, timeoutMs);
}
