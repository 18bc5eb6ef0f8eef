// What the services keep in the registry, as plain JSON. It is read from the member's own copy, so it costs the
// cluster nothing and needs no primary view. Only a member with a lease can know who holds what.

import { Pacer } from '../channel/pacer.ts';
import type { Entry } from '../channel/registry.ts';
import { byService, nameIn } from '../services/names.ts';
import { readState } from '../services/processor/state.ts';
import { statusOf } from '../services/processor/status.ts';
import { type AnyChannel, prefixOf } from '../services/service.ts';
import { type Placement, stateOf, survey } from '../services/singleton/placement.ts';
import { KINDS, recordsOf, type SingletonKind } from '../services/singleton/records.ts';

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

/** A short list is read in one turn, and so at one instant. */
const READ_AT_ONCE = 128;

/** Maps a list, and lets the event loop turn if it is long: 10,000 singletons take some 300 ms. */
export async function mapPaced<T, R>(channel: AnyChannel, items: Iterable<T>, read: (item: T) => R): Promise<R[]> {
  const results: R[] = [];
  for (const item of items) {
    if (results.length >= READ_AT_ONCE) await Pacer.of(channel).turn();
    results.push(read(item));
  }
  return results;
}

/** With elections and cron jobs. */
export async function collectSingletons(channel: AnyChannel): Promise<SingletonReport[]> {
  const namesOf = (kind: string) => [...new Set(channel.registry.peekKeys(`${kind}/`).map(nameIn))];
  const all = KINDS.flatMap((kind) => namesOf(kind).map((name) => ({ kind, name })));
  const reports = await mapPaced(channel, all, ({ kind, name }) => singletonOf(channel, kind, name));
  return reports.filter((report) => report !== undefined);
}

export function describeProcessor(channel: AnyChannel, name: string, entries: Entry[]) {
  const state = readState(prefixOf('processor', name), entries);
  const { maxAttempts, timeoutMs, ...status } = statusOf(name, state);
  const workers = status.workers.filter(({ id }) => channel.lease && channel.member(id));
  // JSON has no infinity.
  const finite = (limit: number) => (limit === Infinity ? ('unlimited' as const) : limit);
  return {
    ...status,
    /** How many members have it, workers or not. */
    participants: state.participants.length,
    workers,
    maxAttempts: finite(maxAttempts),
    timeoutMs: finite(timeoutMs),
  };
}

export type ProcessorReport = ReturnType<typeof describeProcessor>;

export function processorsOf(channel: AnyChannel): ProcessorReport[] {
  return entriesByName(channel, 'processor').map(([name, entries]) => describeProcessor(channel, name, entries));
}

export function countersOf(channel: AnyChannel) {
  return entriesByName(channel, 'counter').map(([name, [entry]]) => ({ name, value: Number(entry?.value) }));
}

/** A program may make a counter or a lock for each of its records. */
export const MAX_LISTED = 500;

export function someOf<T>(all: T[]): { items: T[]; total: number } {
  return { items: all.slice(0, MAX_LISTED), total: all.length };
}
