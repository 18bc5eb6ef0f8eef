// A processor is these entries under its prefix. Every member reads the same from them, so none has to decide.
//
//   members/UNIQUE   owned: a Participant
//   tasks/UNIQUE     owned: a claim. The oldest claims run, as many as there are tasks; the rest wait
//   stated           what the workers' code last said, for when none is there
//   settings/NAME    an override
//   deactivated      present while an operator has stopped it
//   failures/ID      a FailureRecord: the attempts at one message
//   outcomes/ID      a Retried: what became of a message that was given fresh attempts, until the next retry
//   health/UNIQUE    owned: a Health
//   redrives/UNIQUE  owned: a RedriveRequest. Its answer is redriven/UNIQUE, owned by the member that served it

import type { Entry } from '../../channel/registry.ts';
import { preferAwake, type Roster } from '../service.ts';
import { DEFAULTS, type ProcessorSettings, type Stated } from './settings.ts';
import type { StoreStatus } from './store.ts';

/** One member's processor object. */
export interface Participant {
  readonly name: string;
  readonly roles: readonly string[];
  readonly stated: Stated;
  readonly hasHandler: boolean;
  readonly hasStore: boolean;
  /** Its member takes no work. */
  readonly draining?: boolean;
  /** Why it runs no tasks for now. */
  readonly fault?: string | undefined;
}

/** A message whose handler has failed. */
export interface Failure {
  /** The message's id or, if it has none, a hash of its content. */
  readonly id: string;
  /** How many have failed since it was last given a fresh set. */
  readonly attempts: number;
  /** What the last attempt threw, with its chain of causes. */
  readonly error: string;
  /** Where that attempt ran. */
  readonly member: string;
  /** `failed` has had all its attempts. It and `discarding` keep the processor inactive. */
  readonly state: 'retrying' | 'failed' | 'discarding';
  /** How often it has been given a fresh set of attempts. */
  readonly retries: number;
}

/** A `Failure` as it is stored. With no attempts yet, it only shows that the message has been seen. */
export interface FailureRecord extends Omit<Failure, 'retries'> {
  readonly retries?: number | undefined;
  /** The attempt that is under way. If its claim is gone, its task died with it. */
  readonly running?: { readonly claim: string; readonly member: string } | undefined;
}

/** What became of a failed message that was given a fresh set of attempts. */
export interface Retried {
  /** As in its `Failure`. */
  readonly id: string;
  /** With `failed`, the status lists it again among the failed messages. */
  readonly outcome: 'pending' | 'succeeded' | 'failed' | 'dead-letter';
}

/** A handler that has run for suspiciously long. */
export interface Hanging {
  /** Its message, named as in a `Failure`. */
  readonly id: string;
  /** Where it runs. */
  readonly member: string;
  /** From 1. */
  readonly attempt: number;
  /** How long it has run, rounded down to 10 s. */
  readonly runningMs: number;
}

/** What one member reports of its store and its handlers. */
export interface Health extends Partial<StoreStatus> {
  readonly member: string;
  readonly hanging: readonly Hanging[];
}

/** Asks for the dead letters with this id, or for all. */
export interface RedriveRequest {
  readonly id: string | undefined;
}

/** Each list has the oldest first. */
export interface State {
  readonly active: boolean;
  readonly settings: ProcessorSettings;
  readonly participants: readonly Entry<Participant>[];
  /** The participants that may run tasks. */
  readonly workers: readonly Entry<Participant>[];
  /** Their values are the names of their members. */
  readonly claims: readonly Entry<string>[];
  readonly failures: readonly Entry<FailureRecord>[];
  readonly outcomes: readonly Entry<Retried>[];
  readonly health: readonly Entry<Health>[];
  /** Those without an answer. */
  readonly redrives: readonly Entry<RedriveRequest>[];
}

/** Where the attempts at a message are counted. */
export const failureKey = (prefix: string, id: string) => `${prefix}failures/${id}`;
/** Where the outcome of a message's retry is kept. */
export const outcomeKey = (prefix: string, id: string) => `${prefix}outcomes/${id}`;
/** Where the answer to a `RedriveRequest` goes. */
export const answerKey = (requestKey: string) => requestKey.replace(/redrives(?=\/[^/]*$)/, 'redriven');

/** The part of a record that users see. */
export function failureOf({ id, attempts, error, member, state, retries = 0 }: FailureRecord): Failure {
  return { id, attempts, error, member, state, retries };
}

/** Reads a processor from all the entries under its prefix. */
export function readState(prefix: string, entries: readonly Entry[]): State {
  const under = <T>(folder: string) =>
    entries.filter(({ key }) => key.startsWith(prefix + folder)).sort((a, b) => a.version - b.version) as Entry<T>[];
  const participants = under<Participant>('members/');
  const failures = under<FailureRecord>('failures/');
  const deactivated = under('deactivated').length > 0;
  const overrides = under('settings/').map(({ key, value }) => ({ [key.slice(key.lastIndexOf('/') + 1)]: value }));
  // Where members' code differs, the oldest with a handler has its way, so one that joins changes nothing.
  const oldest = participants.find(({ value }) => value.hasHandler);
  const stated = oldest?.value.stated ?? under<Stated>('stated')[0]?.value ?? participants[0]?.value.stated;
  const settings: ProcessorSettings = Object.assign({}, DEFAULTS, stated, ...overrides);
  const mayWork = ({ hasHandler, fault, draining, roles, stated }: Participant) =>
    hasHandler &&
    !fault &&
    !draining &&
    [settings.role, stated.role].every((role) => role === undefined || roles.includes(role));
  return {
    active: !deactivated && failures.every(({ value }) => value.state === 'retrying'),
    settings,
    participants,
    workers: participants.filter(({ value }) => mayWork(value)),
    claims: under('tasks/'),
    failures,
    outcomes: under('outcomes/'),
    health: under('health/'),
    redrives: under<RedriveRequest>('redrives/').filter(({ key }) => !entries.some((e) => e.key === answerKey(key))),
  };
}

/** How many tasks a participant should run. A blocked member keeps those that it runs, and the others share the rest. */
export function shareOf(state: State, blocked: Roster['blocked'], participantKey: string): number {
  const { active, workers, settings } = state;
  const self = workers.find(({ key }) => key === participantKey);
  if (!active || !self) return 0;
  const isBlocked = ({ owner = '' }: Entry) => blocked.has(owner);
  const isHere = ({ owner }: Entry) => owner === self.owner;
  const kept = runningClaims(state).filter(isBlocked);
  return (
    evenShare(kept.filter(isHere).length, workers.filter(isHere), self) +
    evenShare(settings.tasks - kept.length, preferAwake(workers, isBlocked), self)
  );
}

/** The remainder goes to the oldest. So a leave, or a block, takes no task from the others. */
function evenShare(tasks: number, among: readonly Entry[], worker: Entry): number {
  const rank = among.indexOf(worker);
  return rank >= 0 ? Math.floor(tasks / among.length) + Number(rank < tasks % among.length) : 0;
}

/** The claims whose turn it is. */
export function runningClaims({ claims, settings }: State): Entry<string>[] {
  return claims.slice(0, settings.tasks);
}
