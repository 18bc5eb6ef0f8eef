import { someOf } from '../operator/inventory.ts';
import { locksOf } from '../operator/locks.ts';
import { mapsOf } from '../operator/maps.ts';
import { reportOn } from '../operator/report.ts';
import type { AnyChannel } from '../services/service.ts';

/** All that one scrape reads of a member. The report is the one that `coterie status` gets. */
export type Snapshot = Awaited<ReturnType<typeof take>>;

const underWay = new WeakMap<AnyChannel, Promise<Snapshot>>();

/** A registry asks for all its metrics at once, so they share one reading. */
export function snapshotOf(channel: AnyChannel): Promise<Snapshot> {
  const snapshot = underWay.get(channel) ?? take(channel).finally(() => underWay.delete(channel));
  underWay.set(channel, snapshot);
  return snapshot;
}

async function take(channel: AnyChannel) {
  const report = await reportOn(channel);
  const held = locksOf(channel).filter(({ holders }) => holders.some(({ memberId }) => memberId === channel.self.id));
  return { channel, report, held: someOf(held).items, maps: someOf(mapsOf(channel)).items };
}
