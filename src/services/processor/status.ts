import type { ProcessorSettings } from './settings.ts';
import { type Failure, failureOf, type Hanging, type Retried, runningClaims, type State } from './state.ts';
import type { StoreStatus } from './store.ts';

/** A processor as the whole cluster sees it. What stores and handlers report is about a second old. */
export interface ProcessorStatus extends ProcessorSettings {
  /** The processor's name. */
  readonly name: string;
  /** False while it is deactivated, or a message has failed. */
  readonly active: boolean;
  /** The members that may run tasks, and any other that still does, each with how many it runs. */
  readonly workers: readonly { readonly id: string; readonly name: string; readonly tasks: number }[];
  /** The messages that have had all their attempts, and keep the processor inactive. */
  readonly failed: readonly Failure[];
  /** The messages that have failed, and have attempts left. */
  readonly retrying: readonly Failure[];
  /** What became of the messages that were last given fresh attempts. */
  readonly retried: readonly Retried[];
  /** Handlers that have run for over 30 s, and past any `timeoutMs`. */
  readonly hanging: readonly Hanging[];
  /** Members that run no tasks because their store fails. */
  readonly faults: readonly { readonly member: string; readonly error: string }[];
  /** The connection of each member that has the store. */
  readonly stores: readonly (Pick<StoreStatus, 'connection' | 'error'> & { readonly member: string })[];
  /** How many messages wait, without those in hand. Undefined if no store can tell. */
  readonly depth: number | undefined;
  /** How many dead letters wait. Counted only with `deadLetter`. */
  readonly deadLetters: number | undefined;
}

/** What a processor's entries in the registry come to. */
export function statusOf(name: string, state: State): ProcessorStatus {
  const running = runningClaims(state);
  const names = new Map([
    ...state.workers.map(({ owner = '', value }) => [owner, value.name] as const),
    ...running.map(({ owner = '', value }) => [owner, value] as const),
  ]);
  const failures = state.failures.map(({ value }) => failureOf(value));
  const health = state.health.map(({ value }) => value).sort((a, b) => a.member.localeCompare(b.member));
  // The latest count.
  const counts = state.health.findLast(({ value }) => value.depth !== undefined)?.value;
  const outcomes = new Map(state.outcomes.map(({ value }) => [value.id, value.outcome]));
  for (const { id, retries, state } of failures) {
    if (retries > 0) outcomes.set(id, state === 'retrying' ? 'pending' : 'failed');
  }
  return {
    name,
    active: state.active,
    ...state.settings,
    workers: [...names].map(([id, name]) => ({ id, name, tasks: running.filter(({ owner }) => owner === id).length })),
    failed: failures.filter((failure) => failure.state !== 'retrying'),
    retrying: failures.filter((failure) => failure.state === 'retrying' && failure.attempts > 0),
    retried: [...outcomes].map(([id, outcome]) => ({ id, outcome })),
    hanging: health.flatMap(({ hanging }) => hanging),
    faults: state.participants.flatMap(({ value }) => (value.fault ? { member: value.name, error: value.fault } : [])),
    stores: health.flatMap(({ member, connection, error }) => (connection ? { member, connection, error } : [])),
    depth: counts?.depth,
    deadLetters: counts?.deadLetters,
  };
}
