// What an operator does to a processor. These need only a channel, on any member.

import type { Entry } from '../../channel/registry.ts';
import { CoterieError } from '../../common/errors.ts';
import { countdown, type WaitOptions } from '../../common/wait.ts';
import { type AnyChannel, prefixOf } from '../service.ts';
import { type ProcessorSettings, readSetting } from './settings.ts';
import { type Failure, readState, runningClaims, type State } from './state.ts';

export const KIND = 'processor';
const HANDLERS_TIMEOUT_MS = 30_000;

export interface ProcessorStatus extends ProcessorSettings {
  readonly name: string;
  readonly active: boolean;
  /** The members that may run tasks, and any other that still does, each with how many it runs. */
  readonly workers: readonly { readonly id: string; readonly name: string; readonly tasks: number }[];
  /** The messages that have had all their attempts, and keep the processor inactive. */
  readonly failed: readonly Failure[];
  readonly retrying: readonly Failure[];
  /** Members that run no tasks because their store fails. */
  readonly faults: readonly { readonly member: string; readonly error: string }[];
}

/** `null` clears an override, and what is left out stays. */
export interface RetrySettings {
  maxAttempts?: number | null | undefined;
  retryDelayMs?: number | null | undefined;
  deadLetter?: boolean | null | undefined;
}

export async function processorStatus(channel: AnyChannel, name: string, options?: WaitOptions) {
  return statusOf(name, await fetchState(channel, name, options));
}

/** Undoes `deactivate`, and gives every failed message a fresh set of attempts. */
export async function activateProcessor(channel: AnyChannel, name: string, options?: WaitOptions): Promise<void> {
  const left = countdown(channel.clock, options);
  for (;;) {
    const { active, failures } = await fetchState(channel, name, left());
    if (active) return;
    const cleared = failures.filter(({ value }) => value.state !== 'discarding');
    const keys = [`${prefixOf(KIND, name)}deactivated`, ...cleared.map(({ key }) => key)];
    if (await channel.registry.transact({ if: cleared, delete: keys }, left())) return;
  }
}

/** Resolves once every task has ended. */
export async function deactivateProcessor(channel: AnyChannel, name: string, options?: WaitOptions): Promise<void> {
  const left = countdown(channel.clock, options);
  const { registry } = channel;
  const prefix = prefixOf(KIND, name);
  const version = await registry.put(`${prefix}deactivated`, true, left());
  const ended = () => registry.peekAll(`${prefix}tasks/`).every((claim) => claim.version > version);
  await channel.until(ended, patient(left()), `the last handlers of ${name} (it is deactivated)`);
}

export function setProcessorTasks(channel: AnyChannel, name: string, tasks: number | null, options?: WaitOptions) {
  return override(channel, name, [['tasks', tasks]], options);
}

export async function setProcessorRetry(
  channel: AnyChannel,
  name: string,
  retry: RetrySettings,
  options?: WaitOptions,
) {
  const given = Object.entries(retry ?? {}).filter(([, value]) => value !== undefined);
  if (given.length === 0 || given.some(([key]) => !['maxAttempts', 'retryDelayMs', 'deadLetter'].includes(key))) {
    throw new CoterieError('INVALID_ARGUMENT', 'The retry settings are maxAttempts, retryDelayMs and deadLetter');
  }
  await override(channel, name, given as [keyof RetrySettings, unknown][], options);
}

/** Gives a failed message, or without `id` each of them, a fresh set of attempts. Resolves to their ids. */
export async function retryFailed(channel: AnyChannel, name: string, id?: string, options?: WaitOptions) {
  const left = countdown(channel.clock, options);
  for (;;) {
    const failed = pickFailed(await fetchState(channel, name, left()), name, id, ['failed']);
    const transaction = { if: failed, delete: failed.map(({ key }) => key) };
    if (await channel.registry.transact(transaction, left())) return failed.map(({ value }) => value.id);
  }
}

/** Has a member with the store remove a failed message, or without `id` each of them. Resolves to their ids. */
export async function discardFailed(channel: AnyChannel, name: string, id?: string, options?: WaitOptions) {
  const left = countdown(channel.clock, options);
  const { registry } = channel;
  for (;;) {
    const state = await fetchState(channel, name, left());
    const failed = pickFailed(state, name, id, ['failed', 'discarding']);
    if (!state.participants.some(({ value }) => value.hasStore)) {
      throw new CoterieError('NOT_RUNNING', `No member has the store of ${name}, so nothing can be discarded`);
    }
    const unmarked = failed.filter(({ value }) => value.state === 'failed');
    const put = unmarked.map(({ key, value }) => ({ key, value: { ...value, state: 'discarding' } }));
    if (!(await registry.transact({ if: failed, put }, left()))) continue;
    const gone = () => failed.every(({ key }) => registry.peek<Failure>(key)?.value.state !== 'discarding');
    await channel.until(gone, patient(left()), `the store of ${name} (discarding goes on)`);
    return failed.map(({ value }) => value.id);
  }
}

async function fetchState(channel: AnyChannel, name: string, options: WaitOptions | undefined): Promise<State> {
  const prefix = prefixOf(KIND, name);
  return readState(prefix, await channel.registry.list(prefix, options));
}

export function statusOf(name: string, state: State): ProcessorStatus {
  const running = runningClaims(state);
  const names = new Map([
    ...state.workers.map(({ owner = '', value }) => [owner, value.name] as const),
    ...running.map(({ owner = '', value }) => [owner, value] as const),
  ]);
  const failures = state.failures.map(({ value }) => value);
  return {
    name,
    active: state.active,
    ...state.settings,
    workers: [...names].map(([id, name]) => ({ id, name, tasks: running.filter(({ owner }) => owner === id).length })),
    failed: failures.filter((failure) => failure.state !== 'retrying'),
    retrying: failures.filter((failure) => failure.state === 'retrying'),
    faults: state.participants.flatMap(({ value }) => (value.fault ? { member: value.name, error: value.fault } : [])),
  };
}

async function override(
  channel: AnyChannel,
  name: string,
  settings: [keyof ProcessorSettings, unknown][],
  options: WaitOptions | undefined,
): Promise<void> {
  const writes = settings.map(([setting, value]) => ({
    key: `${prefixOf(KIND, name)}settings/${setting}`,
    value: value === null ? null : readSetting(setting, value, 'INVALID_ARGUMENT'),
  }));
  const cleared = writes.filter(({ value }) => value === null).map(({ key }) => key);
  await channel.registry.transact({ put: writes.filter(({ value }) => value !== null), delete: cleared }, options);
}

function pickFailed({ failures }: State, name: string, id: string | undefined, states: string[]): Entry<Failure>[] {
  if (id !== undefined && typeof id !== 'string') {
    throw new CoterieError('INVALID_ARGUMENT', 'A failed message is named by its id, which is a string');
  }
  const failed = failures.filter(({ value }) => states.includes(value.state) && (id ?? value.id) === value.id);
  if (failed.length > 0) return failed;
  const which = id === undefined ? '' : ` with the id ${JSON.stringify(id)}`;
  throw new CoterieError('INVALID_ARGUMENT', `${name} has no failed message${which}`);
}

function patient({ signal, timeoutMs = HANDLERS_TIMEOUT_MS }: WaitOptions): WaitOptions {
  return { signal, timeoutMs };
}
