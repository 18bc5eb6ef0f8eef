import { nameIn } from '../services/names.ts';
import type { AnyChannel } from '../services/service.ts';

/** One `ReplicatedMap` that has entries. */
export interface MapReport {
  readonly name: string;
  /** With any whose time is up, and that are about to be deleted. */
  readonly entries: number;
}

/** A count is kept for this many times as long as it took, so that counting takes a small share of a member's time. */
const KEEP_FACTOR = 100;
/** A count that is quicker than this is made anew each time. */
const QUICK_MS = 10;

const counted = new WeakMap<AnyChannel, { maps: MapReport[]; until: number }>();

/** The maps by name, from this member's own copy. Counting walks every key, so the sizes of large maps are a little old. */
export function mapsOf(channel: AnyChannel): MapReport[] {
  const { clock, registry } = channel;
  const startedAt = clock.now();
  const last = counted.get(channel);
  if (last && startedAt < last.until) return last.maps;
  const sizes = new Map<string, number>();
  for (const key of registry.peekKeys('map/')) {
    const name = nameIn(key);
    sizes.set(name, (sizes.get(name) ?? 0) + 1);
  }
  const maps = [...sizes].map(([name, entries]) => ({ name, entries }));
  const tookMs = clock.now() - startedAt;
  if (tookMs > QUICK_MS) counted.set(channel, { maps, until: startedAt + KEEP_FACTOR * tookMs });
  return maps;
}
