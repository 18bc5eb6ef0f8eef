import type { AnyChannel } from '../services/service.ts';
import { collectCrons } from './cron.ts';
import { drainsOf } from './drain.ts';
import { domainFindings, domainOf } from './findings/domain.ts';
import { gravestFirst } from './findings/finding.ts';
import { membershipFindings } from './findings/membership.ts';
import { cronFindings, processorFindings, shardsFindings, singletonFindings } from './findings/services.ts';
import { stateFindings } from './findings/state.ts';
import { collectSingletons, processorsOf, someOf } from './inventory.ts';
import { shardsOf } from './shards.ts';
import { votersOf } from './voters.ts';

const NO_CRONS = { crons: [], total: 0, troubled: [] };

/** The input of the request `status`. */
export interface ReportOptions {
  /** Leaves out the services and their findings, which may be thousands, for a caller that only looks for views. */
  brief?: boolean;
}

/** The cluster as one member sees it, and what is amiss in it. It needs no primary view, and is plain JSON. */
export async function reportOn(channel: AnyChannel, { brief = false }: ReportOptions = {}) {
  const singletons = brief ? [] : await collectSingletons(channel);
  const { crons, total: cronsInAll, troubled } = brief ? NO_CRONS : await collectCrons(channel);
  const { cluster, self, view, primary, reason, why, help, departed, storage } = channel.status();
  const [shards, processors] = brief ? [[], []] : [shardsOf(channel), processorsOf(channel)];
  // Without a lease nothing runs, and the member's copy of what did is out of date.
  const ofServices = primary
    ? [
        ...singletons.flatMap(singletonFindings),
        ...troubled.flatMap(cronFindings),
        ...shards.flatMap(shardsFindings),
        ...processors.flatMap(processorFindings),
      ]
    : [];
  const findings = someOf(
    gravestFirst([
      ...membershipFindings(channel),
      ...stateFindings(channel),
      ...domainFindings(channel),
      ...ofServices,
    ]),
  );
  return {
    cluster,
    primary,
    reason,
    why,
    help,
    /** The first 500, with the problems first. */
    findings: findings.items,
    findingsInAll: findings.total,
    view: view.id,
    cause: view.cause,
    coordinator: view.coordinator.name,
    members: view.members,
    departed,
    drains: drainsOf(channel),
    /** The names of the members whose application is blocked. */
    blocked: view.members.filter(({ id }) => channel.blocked.has(id)).map(({ name }) => name),
    voters: votersOf(channel),
    storage,
    domain: domainOf(channel),
    singletons,
    /** The first 500. */
    crons,
    cronsInAll,
    shards,
    processors,
    answeredBy: self,
  };
}

/** The answer to the request `status`. */
export type Report = Awaited<ReturnType<typeof reportOn>>;
