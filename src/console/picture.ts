// The cluster as the page shows it. Words and rules come from src/client, so that the page has none of its own.
import type { Survey } from '../client/client.ts';
import { cronStateOf, whyNotCron } from '../client/cron.ts';
import { placesOf } from '../client/locks.ts';
import { policyOf } from '../client/policy.ts';
import { conditionOf, describeRetried } from '../client/processor.ts';
import { spreadOf } from '../client/shards.ts';
import { verdictOn } from '../client/verdict.ts';
import type { Update } from '../operator/follow.ts';
import { someOf } from '../operator/inventory.ts';

/** All that the page shows but the timeline, as plain JSON. */
export type Picture = ReturnType<typeof pictureOf>;

/** `survey` is the latest search for other views, if there has been one since this view began. */
export function pictureOf({ report, counters, locks, maps }: Update, survey: Survey | undefined) {
  const { primary, reason, view, answeredBy, members, drains, voters, domain, crons, cronsInAll } = report;
  const here = new Set(members.map(({ id }) => id));
  const others = survey?.views.filter((other) => !other.members.some(({ id }) => here.has(id))) ?? [];
  const leads = new Map<string | undefined, string[]>();
  for (const { kind, name, primaryProviderId: id } of report.singletons) {
    if (kind === 'election' && !leads.get(id)?.push(name)) leads.set(id, [name]);
  }
  const singletons = someOf(report.singletons.filter(({ kind }) => kind !== 'cron'));
  return {
    primary,
    view,
    answeredBy: answeredBy.name,
    verdict: verdictOn([report, ...others], survey?.silent),
    /** Whether to offer it. For the other reasons, forcing is no cure. */
    forcible: (reason === 'minority' || reason === 'too-few-members') && !others.some((other) => other.primary),
    members: members.map((member) => ({
      ...member,
      /** The elections that it has won. */
      leads: leads.get(member.id) ?? [],
      isMaster: domain?.masterId === member.id,
      isVoter: voters?.some(({ name }) => name === member.name) === true,
      isBlocked: report.blocked.includes(member.name),
      drain: drains.find(({ memberId }) => memberId === member.id)?.state,
    })),
    absentVoters: voters?.flatMap(({ name, present }) => (present ? [] : name)) ?? [],
    singletons: { ...singletons, items: singletons.items.map((one) => ({ ...one, policyText: policyOf(one) })) },
    crons: {
      total: cronsInAll,
      items: crons.map((job) => ({
        ...job,
        state: primary ? cronStateOf(job) : ('unknown' as const),
        whyNot: { run: whyNotCron('run', job), abort: whyNotCron('abort', job), remove: whyNotCron('remove', job) },
      })),
    },
    shards: report.shards.map((one) => ({ ...one, spread: spreadOf(one) })),
    processors: report.processors.map((one) => ({
      ...one,
      condition: primary ? conditionOf(one) : ('unknown' as const),
      outcomes: describeRetried(one),
    })),
    counters,
    locks: {
      ...locks,
      items: locks.items.map((one) => ({ ...one, holders: placesOf(one.holders), waiters: placesOf(one.waiters) })),
    },
    maps,
  };
}
