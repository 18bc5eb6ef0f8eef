import type { Settings } from '../settings.ts';
import type { Peer } from '../view.ts';
import { type Answer, type Basis, hasForgotten, holdsLogOf, isOutsider } from './basis.ts';
import { electorsOf, inherits } from './inheritance.ts';
import { type PrimaryRecord, type Refusal, refusal } from './messages.ts';
import { foundingOf } from './records.ts';

// When a view may be primary: one small rule for each kind of deployment. A process that starts while cut off
// cannot tell that from being first, so each rule says what else must hold for a view that does not inherit.

export interface Case {
  readonly settings: Settings;
  readonly answers: readonly Answer[];
  readonly basis: Basis;
  /** Where members should be, if the rule needs that and it could be had. */
  readonly roll?: readonly string[] | undefined;
}

const FORCE = 'If they are gone for good, force the view to be primary.';
const WAIT = 'Wait: this ends by itself.';

export const NO_QUORUM_SETTING = refusal(
  'no-quorum-setting',
  'Off loopback, Coterie cannot tell being first from being cut off until it is told what the deployment is.',
  "Set database to a PostgreSQL URL; or quorum: 'kubernetes' in a pod; or voters and dataDir, to keep state on " +
    "your own disks; or for fixed hosts, quorum: n (more than half of them) or quorum: 'seeds'.",
);

export const CATCHING_UP = refusal('catching-up', 'Members are copying the newest state.', WAIT);

/** Whether the view inherits from every record, so that no other view of their foundings can be primary. */
export function isHeir({ basis: { last, records, present, discounted } }: Case): boolean {
  return last !== undefined && records.every((record) => inherits(record, present, discounted));
}

/**
 * Whether a voter of `last` is here with its log, and no view that a member has recorded began from a later one. Short
 * of an heir, an attempt that built on a later view shows commits that this log may lack.
 */
export function hasWholeLog(view: Case): boolean {
  const { last, records } = view.basis;
  if (!last || !view.answers.some((answer) => holdsLogOf(answer, last))) return false;
  return isHeir(view) || records.every(({ builtOn: [base = last.id] }) => base <= last.id);
}

/** Whether the view goes on in the founding of the last primary view. Any other primary view begins a new one. */
export function continues(view: Case): boolean {
  const { answers, basis } = view;
  const { last, records } = basis;
  if (!last || !isHeir(view) || !hasWholeLog(view)) return false;
  const { id, stamp } = last.configuration.founding;
  if (records.some((record) => foundingOf(record) !== id)) return false;
  if (hasArbiter(view.settings)) {
    return !answers.some((answer) => answer.report.deposed === id || hasForgotten(answer, last));
  }
  // A member that went down to this stamp would forget its own founding, and could then help a stale view of it.
  if (basis.outranked || mayHaveBeenReplaced(view)) return false;
  // If another founding has handed out tokens since this one began, no term of either may go on.
  return !answers.some(
    (answer) => answer.report.last && isOutsider(answer, records) && answer.report.label.issued > stamp,
  );
}

/**
 * Under `quorum: n`, others may have founded while fewer than n of this founding were left. If it then went on, the
 * later of the two to act would have the lower stamp, and members would prefer the other's view and state.
 */
function mayHaveBeenReplaced(view: Case): boolean {
  const { settings, answers, basis } = view;
  if (settings.quorum.kind !== 'count' || isLeased(view)) return false;
  const insiders = answers.filter((answer) => !isOutsider(answer, basis.records));
  return insiders.length < Math.min(answers.length, basis.last?.configuration.minimum ?? 0);
}

/** A lease that still runs in this founding proves that no other view has been primary. */
function isLeased({ answers, basis }: Case): boolean {
  return answers.some((answer) => answer.report.leased && !isOutsider(answer, basis.records));
}

/** On one host, while the arbiter's lease runs out. */
export function silentOnHost(addresses: readonly string[]): Refusal {
  const who = processesAt(addresses).replace('the', 'The');
  const why =
    addresses.length === 1
      ? `${who} is running on this host but does not answer. It may be paused.`
      : `${who} are running on this host but do not answer. They may be paused.`;
  const help =
    'Resume it or end it. If it stays silent, this view takes over after arbiterLeaseMs. If it runs, give it the same secret.';
  return refusal('arbiter', why, help);
}

export function hasArbiter({ quorum }: Settings): boolean {
  return quorum.kind === 'host' || quorum.kind === 'arbiter';
}

/** The addresses of the roll at which the view has no member. */
export function absentFrom(roll: readonly string[], answers: readonly Answer[]): string[] {
  const here = new Set(answers.map(({ member }) => member.address));
  return roll.filter((address) => !here.has(address));
}

/** For the settings with no arbiter: why the view may not be primary; undefined if it may. */
export function objectionTo(view: Case): Refusal | undefined {
  const { quorum } = view.settings;
  if (quorum.kind === 'count') return countRule(view, quorum.count) ?? proposerRule(view);
  if (quorum.kind === 'seeds') return isHeir(view) ? proposerRule(view) : seedsRule(view);
  if (isHeir(view)) return undefined;
  return quorum.kind === 'voters' ? votersRule(view, quorum.names) : NO_QUORUM_SETTING;
}

/**
 * The proposer may install the view long after its other members have ended, and others have founded. So it must
 * itself be old enough, or a member of a running cluster, for such a founding to be ruled out.
 */
function proposerRule(view: Case): Refusal | undefined {
  const proposer = view.answers.slice(0, 1);
  return proposer[0]?.report.leased ? undefined : settling(view, proposer, 1);
}

/** DNS may be stale, and may drop a member that runs. So it can only add to those that a founding needs. */
function seedsRule(view: Case): Refusal | undefined {
  const { answers, basis, roll } = view;
  const own = answers[0]?.member.address ?? '';
  if (!roll) return refusal('minority', 'Not every seed resolves.', 'Check the seeds and DNS.');
  if (!roll.includes(own)) {
    return refusal('minority', `The seeds do not list the coordinator, ${own}.`, 'Make the seeds list every member.');
  }
  const absent = absentFrom(roll, answers);
  if (absent.length > 0) {
    const why = `Every seed must be present for a leader to be chosen anew, and this view lacks ${some(absent)}.`;
    return refusal('minority', why, `Start or reconnect them, or take them out of the seeds. ${FORCE}`);
  }
  const named = basis.records.flatMap((record) => [...record.members, ...electorsOf(record)]);
  const missing = [...new Set(missingOf(named, view).map(({ address }) => address))];
  if (missing.length === 0) return settling(view, answers, answers.length);
  const why = mayLeadElsewhere(missing);
  return refusal('minority', why, `Reconnect them, or start new members at their addresses. ${FORCE}`);
}

function countRule(view: Case, count: number): Refusal | undefined {
  const { answers, basis } = view;
  const heir = isHeir(view);
  const needed = heir ? Math.min(count, basis.last?.configuration.minimum ?? count) : count;
  if (answers.length < needed) {
    const why = `This view has ${answers.length} of the ${needed} members that the quorum needs.`;
    return refusal('too-few-members', why, `Start or reconnect ${needed - answers.length} more. ${FORCE}`);
  }
  if (!heir) {
    // At most one of the records can be a view that still runs.
    const [missing = []] = basis.records
      .map(({ members }) => missingOf(members, view))
      .sort((a, b) => b.length - a.length);
    const outsiders = answers.filter((answer) => isOutsider(answer, basis.records));
    if (outsiders.length < missing.length) {
      const help = `Reconnect them, or start ${missing.length - outsiders.length} new in their place. ${FORCE}`;
      return refusal('minority', mayLeadElsewhere(missing.map(({ address }) => address)), help);
    }
    // With 2n processes, n old ones may be the losing side of a split. So their age does not excuse the outsiders.
    const tooYoung = settling(view, outsiders, Math.min(1, outsiders.length));
    if (tooYoung) return tooYoung;
  }
  return heir && isLeased(view) ? undefined : settling(view, answers, needed);
}

/** A view that does not hold a majority of the disks that count is primary only as the very first. */
function votersRule(view: Case, configured: readonly string[]): Refusal | undefined {
  const { answers, basis } = view;
  const { present, records } = basis;
  const voters = answers.filter(({ member }) => member.disk !== undefined && configured.includes(member.name));
  // A voter that had acknowledged a batch would know its view as installed, and one of an heir would hold its attempt.
  const asked = new Set(voters.map(({ member }) => member.disk));
  const mayHaveGoneOn = ({ configuration: { disks = [] } }: PrimaryRecord) =>
    2 * disks.filter(({ disk }) => disk !== undefined && !asked.has(disk)).length > disks.length;
  const blank = voters.every(({ report }) => !report.last && !report.attempts.some(mayHaveGoneOn));
  const majority = Math.floor(configured.length / 2) + 1;
  if (blank && voters.length >= majority) {
    return voters.length === configured.length ? undefined : settling(view, voters, majority);
  }
  const disks = records.at(-1)?.configuration.disks;
  const absent = disks
    ? disks.filter(({ disk }) => !present.has(disk ?? '')).map(({ name }) => name)
    : configured.filter((name) => !voters.some(({ member }) => member.name === name));
  return refusal(
    'minority',
    `This view does not hold a majority of the voters: it lacks ${some(absent)}, or their data.`,
    `Start or reconnect them with their data folders. ${FORCE}`,
  );
}

/** Those that may still run elsewhere. Two processes cannot hold one address and port, so a successor is proof. */
function missingOf(peers: readonly Peer[], { answers, basis: { present, discounted } }: Case): Peer[] {
  const taken = new Set(answers.map(({ member }) => member.address));
  return peers.filter(({ id, address }) => !present.has(id) && !discounted.has(id) && !taken.has(address));
}

/**
 * A young process may stand where an earlier one backed a lease that it knows nothing of. And a running cluster
 * that DNS does not list yet has had no time to find it. Its own time-out may be the only sign that it was raised.
 */
function settling({ answers, basis }: Case, counted: readonly Answer[], needed: number): Refusal | undefined {
  const ageMs = Math.max(
    ...answers.map(({ report }) => report.timeoutMs),
    ...basis.records.map(({ configuration }) => configuration.backingMs),
  );
  if (counted.filter(({ report }) => report.upMs >= ageMs).length >= needed) return undefined;
  return refusal('settling', `A new process counts toward the quorum once it has been up for ${ageMs} ms.`, WAIT);
}

function mayLeadElsewhere(addresses: readonly string[]): string {
  return `Members are missing, and may have a leader of their own: ${processesAt(addresses)}.`;
}

/** The channel puts a member's name in place of each "the process at ADDRESS" that it knows. */
export function processesAt(addresses: readonly string[]): string {
  return some(addresses.map((address) => `the process at ${address}`));
}

export function some(names: readonly string[]): string {
  return names.length <= 5 ? names.join(', ') : `${names.slice(0, 5).join(', ')} and ${names.length - 5} more`;
}
