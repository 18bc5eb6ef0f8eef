import type { ShardsReport } from '../operator/shards.ts';

/** Each provider with its share, as in "node1 (128)", or with why it has none. */
export function spreadOf({ count, providers }: ShardsReport): string[] {
  return providers.map((provider) => {
    if (provider.count !== count) return `${provider.member} (none: its count is ${provider.count})`;
    return `${provider.member} (${provider.draining && provider.shards === 0 ? 'drained' : provider.shards})`;
  });
}
