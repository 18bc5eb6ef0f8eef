import type { Answer } from '../events.ts';
import type { Settings } from '../settings.ts';
import { electorateOf, inherits, presenceOf } from './inheritance.ts';
import { isOutsider, type Lineage } from './lineage.ts';
import type { Reason, Refusal } from './messages.ts';

// When a view may be primary: one small rule for each kind of deployment. A process that starts while cut off
// cannot tell that from being first, so each rule says what else must hold for a view that does not inherit.

export interface Case {
  readonly settings: Settings;
  readonly answers: readonly Answer[];
  readonly lineage: Lineage;
  /** The addresses of all running members, where the rule needs them and they could be had. */
  readonly roll: readonly string[] | undefined;
}

const FORCE = 'If they are gone for good, force the view to be primary.';

export const NO_QUORUM_SETTING = refusal(
  'no-quorum-setting',
  'Off loopback, Coterie cannot tell being first from being cut off until it is told what the deployment is.',
  "Set quorum: 'seeds' if the seeds list every member (Kubernetes, fixed hosts); or quorum: n, more than half of " +
    'the members, on a multicast LAN; or voters and dataDir, to keep state on disk.',
);

export const CATCHING_UP = refusal(
  'catching-up',
  'Members are copying the newest state.',
  'Wait: this ends by itself.',
);

export function isHeir({ answers, lineage }: Pick<Case, 'answers' | 'lineage'>): boolean {
  return lineage.last !== undefined && inheritsAll(answers, lineage);
}

/** Why the view may not be primary; undefined if it may. */
export function objectionTo(view: Case): Refusal | undefined {
  const { quorum } = view.settings;
  if (quorum.kind === 'count') return countRule(view, quorum.count);
  if (isHeir(view)) return undefined;
  if (quorum.kind === 'voters') return votersRule(view, quorum.names);
  return quorum.kind === 'unset' ? NO_QUORUM_SETTING : rollRule(view);
}

/** One host, or seeds: the view holds every running member, so there is no other. */
function rollRule({ settings, answers, roll, lineage }: Case): Refusal | undefined {
  const seeds = settings.quorum.kind === 'seeds';
  const own = answers[0]?.member.address ?? '';
  if (!roll) {
    const why = seeds ? 'Not every seed resolves.' : 'The members on this host could not be listed.';
    return refusal('minority', why, seeds ? 'Check the seeds and DNS.' : 'Check the folder COTERIE_HOME.');
  }
  if (!roll.includes(own)) {
    return refusal('minority', `The seeds do not list the coordinator, ${own}.`, 'Make the seeds list every member.');
  }
  const here = new Set(answers.map(({ member }) => member.address));
  const absent = roll.filter((address) => !here.has(address));
  if (absent.length === 0) {
    const accounted = new Set([...lineage.discounted, ...answers.map(({ member }) => member.id)]);
    const missing = (id: string) => !accounted.has(id) && lineage.last?.members.includes(id);
    if (!answers.some(({ primary }) => primary.unlisted.some(missing))) return undefined;
    const why = 'Members that the seeds never listed are missing, and may be primary elsewhere.';
    return refusal('minority', why, `Reconnect them, and make the seeds list every member. ${FORCE}`);
  }
  return refusal(
    'minority',
    `This view does not carry on a primary one, and lacks ${some(absent)}, ${seeds ? 'listed in the seeds' : 'alive on this host'}.`,
    seeds
      ? `Start or reconnect them, or take them out of the seeds. ${FORCE}`
      : 'If this lasts, resume or end them, or give them the same secret.',
  );
}

function countRule(view: Case, count: number): Refusal | undefined {
  const { answers, lineage } = view;
  const heir = isHeir(view);
  const needed = heir ? Math.min(count, lineage.last?.terms.minimum ?? count) : count;
  if (answers.length < needed) {
    const why = `This view has ${answers.length} of the ${needed} members that the quorum needs.`;
    return refusal('too-few-members', why, `Start or reconnect ${needed - answers.length} more. ${FORCE}`);
  }
  if (!heir) {
    const present = presenceOf(answers.map(({ member }) => member));
    const electorates = lineage.records.map((record) => electorateOf(record, present, lineage.discounted));
    // At most one of the records can be a view that still runs.
    const missing = Math.max(0, ...electorates.map((electorate) => electorate.filter((id) => !present.has(id)).length));
    const fresh = answers.filter((answer) => isOutsider(answer, lineage.records)).length;
    if (fresh < missing) {
      const why = `${missing} of the last primary view's members are missing, and may be primary elsewhere.`;
      return refusal('minority', why, `Reconnect them, or start ${missing - fresh} new in their place. ${FORCE}`);
    }
  }
  // A lease that still runs proves that no other view has been primary.
  if (heir && answers.some(({ primary }) => primary.leased)) return undefined;
  return settling(view, answers, needed);
}

/** A view that does not hold a majority of the seated disks is primary only as the very first. */
function votersRule(view: Case, configured: readonly string[]): Refusal | undefined {
  const { answers, lineage } = view;
  const seats = lineage.records.at(-1)?.terms.seats;
  const voters = answers.filter(({ member }) => member.disk !== undefined && configured.includes(member.name));
  const blank =
    voters.every(({ primary }) => !primary.last) && (lineage.last !== undefined || inheritsAll(answers, lineage));
  const majority = Math.floor(configured.length / 2) + 1;
  if (blank && voters.length >= majority) {
    return voters.length === configured.length ? undefined : settling(view, voters, majority);
  }
  const present = presenceOf(answers.map(({ member }) => member));
  const absent = seats
    ? seats.filter(({ disk }) => !present.has(disk ?? '')).map(({ name }) => name)
    : configured.filter((name) => !voters.some(({ member }) => member.name === name));
  return refusal(
    'minority',
    `This view does not hold a majority of the voters: it lacks ${some(absent)}, or their data.`,
    `Start or reconnect them with their data folders. ${FORCE}`,
  );
}

/** A young process may stand where an earlier one backed a lease that it knows nothing of. */
function settling({ settings, lineage }: Case, counted: readonly Answer[], needed: number): Refusal | undefined {
  const ageMs = Math.max(settings.failureTimeoutMs, ...lineage.records.map(({ terms }) => terms.promiseMs));
  if (counted.filter(({ primary }) => primary.upMs >= ageMs).length >= needed) return undefined;
  const why = `A new process counts toward the quorum once it has been up for ${ageMs} ms.`;
  return refusal('settling', why, 'Wait: this ends by itself.');
}

function inheritsAll(answers: readonly Answer[], { records, discounted }: Lineage): boolean {
  const present = presenceOf(answers.map(({ member }) => member));
  return records.every((record) => inherits(record, present, discounted));
}

function refusal(reason: Reason, why: string, help: string): Refusal {
  return { type: 'not-primary', reason, why, help };
}

function some(names: readonly string[]): string {
  return names.length <= 5 ? names.join(', ') : `${names.slice(0, 5).join(', ')} and ${names.length - 5} more`;
}
