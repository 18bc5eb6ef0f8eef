// The entries of a job that no member provides any more.

import { Pacer } from '../../channel/pacer.ts';
import { Scope } from '../../common/scope.ts';
import { sleep, type WaitOptions } from '../../common/wait.ts';
import { nameIn } from '../names.ts';
import { type AnyChannel, prefixOf } from '../service.ts';
import { type Placement, survey } from '../singleton/placement.ts';
import { KEYS, recordsOf } from '../singleton/records.ts';
import { CRON_KEYS } from './ledger.ts';

const SWEEP_EVERY_MS = 3_600_000;
/** How long a job's entries outlast its last provider. */
const KEEP_MS = 30 * 24 * 3_600_000;

/** Who provides the job with this prefix, and who runs it, by this member's own copy. */
export function placementOfCron(channel: AnyChannel, prefix: string): Placement {
  return survey(recordsOf(prefix, channel.registry.peekAll(prefix)), channel);
}

/** Resolves to whether there was anything to remove, or to undefined if the entries changed first. */
export async function removeLedger({ registry }: AnyChannel, prefix: string, wait: WaitOptions) {
  const entries = registry.peekAll(prefix).filter(({ owner }) => owner === undefined);
  if (entries.length === 0) return false;
  const seat = { key: prefix + KEYS.seat, version: registry.peek(prefix + KEYS.seat)?.version };
  const version = await registry.transact({ if: [seat, ...entries], delete: entries.map(({ key }) => key) }, wait);
  return version === undefined ? undefined : true;
}

const sweeps = new WeakMap<AnyChannel, { jobs: number; scope: Scope }>();

/** Has the channel remove the entries of long-gone jobs, for as long as it has any job. Returns what undoes this. */
export function keepSweeping(channel: AnyChannel): () => void {
  const shared = sweeps.get(channel) ?? { jobs: 0, scope: new Scope() };
  sweeps.set(channel, shared);
  if (shared.jobs++ === 0) void sweepHourly(channel, shared.scope.signal);
  return () => {
    if (--shared.jobs > 0) return;
    sweeps.delete(channel);
    shared.scope.end();
  };
}

async function sweepHourly(channel: AnyChannel, signal: AbortSignal): Promise<void> {
  // No timer runs before then, as it would keep a process alive whose channel never connected.
  if (!channel.lease) await new Promise((resolve) => channel.once('lease', resolve));
  while (!signal.aborted) {
    await sleep(channel.clock, SWEEP_EVERY_MS, signal);
    // Whatever fails now is tried again in an hour.
    if (channel.lease && !signal.aborted) await sweep(channel, signal).catch(() => {});
  }
}

/** The time is by the wall clock, so that it counts across restarts. A wrong one can harm only a job that is gone. */
async function sweep(channel: AnyChannel, signal: AbortSignal): Promise<void> {
  const { registry, clock } = channel;
  for (const name of cronNames(channel)) {
    await Pacer.of(channel).turn();
    const prefix = prefixOf('cron', name);
    const key = prefix + CRON_KEYS.gone;
    const since = registry.peek<number>(key)?.value;
    const now = Math.floor(clock.wallMs());
    if (placementOfCron(channel, prefix).providers.length > 0) {
      if (since !== undefined) await registry.delete(key, { signal });
    } else if (since === undefined || since > now + SWEEP_EVERY_MS) {
      if (registry.peekKeys(prefix).length > 0) await registry.put(key, now, { signal });
    } else if (now - since >= KEEP_MS) await removeLedger(channel, prefix, { signal });
  }
}

/** The jobs that have a provider, a ledger or a pause, in order, by this member's own copy. */
export function cronNames({ registry }: AnyChannel, prefix = 'cron/'): string[] {
  const isOfJob = (key: string) => {
    const part = key.split('/')[2];
    return part === CRON_KEYS.ledger || part === CRON_KEYS.paused || `${part}/` === KEYS.offer;
  };
  return [...new Set(registry.peekKeys(prefix).filter(isOfJob).map(nameIn))];
}
