import type { AnyChannel } from '../services/service.ts';
import { drainsOf } from './drain.ts';
import { processorsOf, singletonsOf } from './inventory.ts';
import { shardsOf } from './shards.ts';

/** The cluster as one member sees it. It needs no primary view, and is plain JSON. */
export function reportOn(channel: AnyChannel, singletons = singletonsOf(channel)) {
  const { cluster, self, view, primary, reason, why, help, voters } = channel.status();
  return {
    cluster,
    primary,
    reason,
    why,
    help,
    view: view.id,
    cause: view.cause,
    coordinator: view.coordinator.name,
    members: view.members,
    drains: drainsOf(channel),
    voters,
    singletons,
    shards: shardsOf(channel),
    processors: processorsOf(channel),
    answeredBy: self,
  };
}

export type Report = ReturnType<typeof reportOn>;
