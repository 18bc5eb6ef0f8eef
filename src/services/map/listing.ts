import type { CallOptions } from '../../channel/registry.ts';
import { sleep } from '../../common/wait.ts';
import type { AnyChannel } from '../service.ts';

/** Decoding this many small values takes under 10 ms. */
const ENTRIES_PER_TURN = 1000;

/** Visits the entries under a prefix as they were at one instant, in the order of their keys. */
export async function visitAll<V>(
  channel: AnyChannel,
  prefix: string,
  wait: CallOptions | undefined,
  visit: (key: string, value: V) => void,
): Promise<void> {
  const { registry, clock } = channel;
  if (registry.peekKeys(prefix).length <= ENTRIES_PER_TURN) {
    for (const { key, value } of await registry.list<V>(prefix, wait)) visit(key, value);
    return;
  }
  // `list` holds a second copy of them all. So this reads the local copy once that is current, and undoes what changes meanwhile.
  await registry.get(prefix, wait);
  const earlier = new Map<string, V | undefined>();
  const unwatch = registry.watch<V>(
    prefix,
    ({ key, previous }) => earlier.has(key) || earlier.set(key, previous?.value),
  );
  try {
    for (const [index, key] of registry.peekKeys(prefix).entries()) {
      if (index % ENTRIES_PER_TURN === 0) await channel.awaited(sleep(clock, 0));
      visit(key, (earlier.has(key) ? earlier.get(key) : registry.peek<V>(key)?.value) as V);
    }
  } finally {
    unwatch();
  }
}
