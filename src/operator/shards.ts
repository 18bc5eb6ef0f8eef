import { byService } from '../services/names.ts';
import { type AnyChannel, prefixOf } from '../services/service.ts';
import { type Allocation, allocate, KIND } from '../services/shards/allocation.ts';

/** `unknown` on a member with no lease. `moving` while some shard has no owner, and is about to get one. */
export type ShardsState = 'running' | 'moving' | 'failing' | 'drained' | 'unknown';

/** One set of shards, as plain JSON. */
export type ShardsReport = ReturnType<typeof describeShards>;

/** Every set of shards that has a provider. */
export function shardsOf(channel: AnyChannel): ShardsReport[] {
  return byService(channel.registry.peekAll(`${KIND}/`))
    .map(([name, entries]) => describeShards(channel, name, allocate(prefixOf(KIND, name), entries, channel)))
    .filter(({ providers }) => providers.length > 0);
}

function describeShards({ lease }: AnyChannel, name: string, allocation: Allocation) {
  const { count = 0, candidates, owners } = allocation;
  const held = new Map<string | undefined, number>();
  for (const claim of lease ? owners : []) held.set(claim?.provider, (held.get(claim?.provider) ?? 0) + 1);
  const unowned = lease ? (held.get(undefined) ?? 0) : count;
  const [state, why]: [ShardsState, string?] = lease
    ? stateOf(allocation, unowned)
    : ['unknown', 'this view is not primary, so it cannot tell'];
  return {
    name,
    count,
    /** How many shards have an owner. */
    owned: count - unowned,
    state,
    /** What is amiss, unless it is running. */
    why,
    /** Oldest first. One whose `count` differs runs no shard. */
    providers: candidates.map(({ id, member, count, draining, failing, failure }) => ({
      member: member.name,
      memberId: member.id,
      shards: held.get(id) ?? 0,
      count,
      draining,
      failing,
      error: failure ?? undefined,
    })),
  };
}

function stateOf({ count, candidates }: Allocation, unowned: number): [ShardsState, string?] {
  const failed = candidates.filter(({ failing }) => failing > 0);
  if (failed.length > 0) {
    const each = failed.map(({ member, failing, failure }) => `for ${failing} on ${member.name}: ${failure}`);
    return ['failing', `start() fails ${each.join('; ')}`];
  }
  if (unowned === 0) return ['running'];
  if (candidates.some((one) => one.count === count && !one.draining))
    return ['moving', `${unowned} are changing hands`];
  return ['drained', 'every provider is drained'];
}
