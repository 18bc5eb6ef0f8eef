// A processor is these entries under its prefix. Every member reads the same from them, so none has to decide.
//
//   members/UNIQUE   owned: a Participant
//   tasks/UNIQUE     owned: a claim. The oldest claims run, as many as there are tasks; the rest wait
//   stated           what the workers' code last said, for when none is there
//   settings/NAME    an override
//   deactivated      present while an operator has stopped it
//   failures/ID      the failed attempts at one message

import type { Entry } from '../../channel/registry.ts';
import { DEFAULTS, type ProcessorSettings, type Stated } from './settings.ts';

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

export interface Failure {
  /** The message's id. */
  readonly id: string;
  readonly attempts: number;
  /** What the last attempt threw, and on which member. */
  readonly error: string;
  readonly member: string;
  /** `failed` has had all its attempts. It and `discarding` keep the processor inactive. */
  readonly state: 'retrying' | 'failed' | 'discarding';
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
  readonly failures: readonly Entry<Failure>[];
}

export const failureKey = (prefix: string, id: string) => `${prefix}failures/${id.toWellFormed()}`;

export function readState(prefix: string, entries: readonly Entry[]): State {
  const under = <T>(folder: string) =>
    entries.filter(({ key }) => key.startsWith(prefix + folder)).sort((a, b) => a.version - b.version) as Entry<T>[];
  const participants = under<Participant>('members/');
  const failures = under<Failure>('failures/');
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
  };
}

/** An even share, with the remainder on the oldest. So a leave takes no task from those who stay. */
export function shareOf({ active, workers, settings: { tasks } }: State, participantKey: string): number {
  const rank = workers.findIndex(({ key }) => key === participantKey);
  return active && rank >= 0 ? Math.floor(tasks / workers.length) + Number(rank < tasks % workers.length) : 0;
}

export function runningClaims({ claims, settings }: State): Entry<string>[] {
  return claims.slice(0, settings.tasks);
}
