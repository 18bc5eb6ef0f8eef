// What the services keep in the registry, as plain JSON. It is read from the member's own copy, so it costs the
// cluster nothing and needs no primary view. Only a member with a lease can know who holds what.
import type { Entry } from '../channel/registry.ts';
import { byService, nameIn } from '../services/names.ts';
import { Pacer } from '../services/pacer.ts';
import { readState } from '../services/processor/state.ts';
import { statusOf } from '../services/processor/status.ts';
import { type AnyChannel, prefixOf } from '../services/service.ts';
import { type Placement, stateOf, survey } from '../services/singleton/placement.ts';
import { KINDS, recordsOf, type SingletonKind } from '../services/singleton/records.ts';
import { queuesOf } from './locks.ts';

const entriesByName = ({ registry }: AnyChannel, kind: string) => byService(registry.peekAll(`${kind}/`));

export function placementOf(channel: AnyChannel, kind: SingletonKind, name: string, entries?: Entry[]): Placement {
  const prefix = prefixOf(kind, name);
  return survey(recordsOf(prefix, entries ?? channel.registry.peekAll(prefix)), channel);
}

export function describeSingleton(channel: AnyChannel, kind: SingletonKind, name: string, placement: Placement) {
  const { state, why } = channel.lease
    ? stateOf(placement)
    : ({ state: 'unknown', why: 'this view is not primary, so it cannot tell' } as const);
  const holder = state === 'running' ? placement.holder?.member : undefined;
  return {
    name,
    kind,
    state,
    primaryProvider: holder?.name ?? null,
    primaryProviderId: holder?.id,
    token: holder && placement.seatVersion,
    /** Why it has no primary provider. */
    why,
    /** The providers whose last `start` threw, also while another runs it. */
    failures: placement.candidates.flatMap(({ member, failure }) =>
      failure ? [{ member: member.name, error: failure }] : [],
    ),
    quorum: placement.quorum,
    providers: placement.providers.map(({ name }) => name),
    policy: placement.policy,
    overridden: placement.overridden,
  };
}

export type SingletonReport = ReturnType<typeof describeSingleton>;

/** Undefined if it has neither a provider nor a policy that was set. */
export function singletonOf(channel: AnyChannel, kind: SingletonKind, name: string, entries?: Entry[]) {
  const report = describeSingleton(channel, kind, name, placementOf(channel, kind, name, entries));
  return report.providers.length > 0 || report.overridden ? report : undefined;
}

/** With elections and cron jobs. */
export function singletonsOf(channel: AnyChannel): SingletonReport[] {
  return KINDS.flatMap((kind) =>
    entriesByName(channel, kind).flatMap(([name, entries]) => singletonOf(channel, kind, name, entries) ?? []),
  );
}

/** As `singletonsOf`, but lets the event loop turn, since 10,000 of them take some 300 ms. */
export async function collectSingletons(channel: AnyChannel): Promise<SingletonReport[]> {
  const reports: SingletonReport[] = [];
  for (const kind of KINDS) {
    for (const name of new Set(channel.registry.peekKeys(`${kind}/`).map(nameIn))) {
      await Pacer.of(channel).turn();
      const report = singletonOf(channel, kind, name);
      if (report) reports.push(report);
    }
  }
  return reports;
}

export function describeProcessor(channel: AnyChannel, name: string, entries: Entry[]) {
  const { maxAttempts, timeoutMs, ...status } = statusOf(name, readState(prefixOf('processor', name), entries));
  const workers = status.workers.filter(({ id }) => channel.lease && channel.member(id));
  // JSON has no infinity.
  const finite = (limit: number) => (limit === Infinity ? ('unlimited' as const) : limit);
  return { ...status, workers, maxAttempts: finite(maxAttempts), timeoutMs: finite(timeoutMs) };
}

export type ProcessorReport = ReturnType<typeof describeProcessor>;

export function processorsOf(channel: AnyChannel): ProcessorReport[] {
  return entriesByName(channel, 'processor').map(([name, entries]) => describeProcessor(channel, name, entries));
}

export function countersOf(channel: AnyChannel) {
  return entriesByName(channel, 'counter').map(([name, [entry]]) => ({ name, value: Number(entry?.value) }));
}

export function locksOf(channel: AnyChannel) {
  return queuesOf(channel, 'lock').flatMap(({ name, holders, token, waiting }) =>
    holders.map(({ member, memberId }) => ({ name, holder: member, holderId: memberId, token, waiting })),
  );
}

/** A program may make a counter or a lock for each of its records. */
const MAX_LISTED = 500;

export function someOf<T>(all: T[]): { items: T[]; total: number } {
  return { items: all.slice(0, MAX_LISTED), total: all.length };
}
