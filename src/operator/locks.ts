import { holdersOf, type Place } from '../services/lock/queue.ts';
import { byService } from '../services/names.ts';
import type { AnyChannel } from '../services/service.ts';

/** One lock or semaphore, as plain JSON. */
export type QueueReport = ReturnType<typeof describeQueue>;

/** The locks or the semaphores that are held. Only a member with a lease can know them. */
export function queuesOf(channel: AnyChannel, kind: 'lock' | 'semaphore'): QueueReport[] {
  if (!channel.lease) return [];
  return byService(channel.registry.peekAll(`${kind}/`)).flatMap(([name, entries]) => {
    const places = (entries as Place[]).filter(({ owner }) => channel.member(owner));
    places.sort((a, b) => a.version - b.version);
    return places.length > 0 ? [describeQueue(channel, kind, name, places)] : [];
  });
}

/** Both kinds, those with the most waiters first. */
export function locksOf(channel: AnyChannel): QueueReport[] {
  return [...queuesOf(channel, 'lock'), ...queuesOf(channel, 'semaphore')].sort((a, b) => b.waiting - a.waiting);
}

function describeQueue(channel: AnyChannel, kind: 'lock' | 'semaphore', name: string, places: Place[]) {
  const holders = holdersOf(places);
  const waiters = places.slice(holders.length);
  return {
    kind,
    name,
    /** The least that a holder or the next waiter states. */
    permits: places.slice(0, holders.length + 1).reduce((least, { value }) => Math.min(least, value), Infinity),
    held: holders.length,
    waiting: waiters.length,
    /** That of the oldest hold. */
    token: holders[0]?.version,
    holders: byMember(channel, holders),
    /** The member whose turn is next comes first. */
    waiters: byMember(channel, waiters),
  };
}

/** A member may have thousands of places, so they are counted. */
function byMember(channel: AnyChannel, places: readonly Place[]) {
  const counts = new Map<string, number>();
  for (const { owner = '' } of places) counts.set(owner, (counts.get(owner) ?? 0) + 1);
  return [...counts].map(([memberId, count]) => ({ member: channel.member(memberId)?.name ?? '', memberId, count }));
}
