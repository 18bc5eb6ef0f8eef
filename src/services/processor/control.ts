// What an operator does to a processor. These need only a channel, on any member.

import type { Entry } from '../../channel/registry.ts';
import { CoterieError } from '../../common/errors.ts';
import { countdown, type WaitOptions } from '../../common/wait.ts';
import { type AnyChannel, prefixOf } from '../service.ts';
import { type ProcessorSettings, readSetting } from './settings.ts';
import { type FailureRecord, readState, type State } from './state.ts';
import { statusOf } from './status.ts';

/** The first part of every processor's keys. */
export const KIND = 'processor';
const HANDLERS_TIMEOUT_MS = 30_000;
const RETRY_SETTINGS = ['maxAttempts', 'retryDelayMs', 'timeoutMs', 'deadLetter'];

/** `null` clears an override, and what is left out stays. */
export interface RetrySettings {
  /** Attempts at one message. */
  maxAttempts?: number | null | undefined;
  /** The pause between attempts. */
  retryDelayMs?: number | null | undefined;
  /** The time limit of one attempt, also of one that is under way. */
  timeoutMs?: number | null | undefined;
  /** Whether a message that has had its attempts is moved aside. */
  deadLetter?: boolean | null | undefined;
}

/** Reads the status through the coordinator, so it shows every earlier change. */
export async function processorStatus(channel: AnyChannel, name: string, options?: WaitOptions) {
  return statusOf(name, await fetchState(channel, name, options));
}

/** Undoes `deactivate`, and gives every failed message a fresh set of attempts. */
export async function activateProcessor(channel: AnyChannel, name: string, options?: WaitOptions): Promise<void> {
  const left = countdown(channel.clock, options);
  for (;;) {
    const state = await fetchState(channel, name, left());
    if (state.active) return;
    const renewal = freshAttempts(
      state,
      state.failures.filter(({ value }) => value.state !== 'discarding'),
    );
    renewal.delete.push(`${prefixOf(KIND, name)}deactivated`);
    if (await channel.registry.transact(renewal, left())) return;
  }
}

/** Resolves once every task has ended. */
export async function deactivateProcessor(channel: AnyChannel, name: string, options?: WaitOptions): Promise<void> {
  const left = countdown(channel.clock, options);
  const { registry } = channel;
  const prefix = prefixOf(KIND, name);
  const version = await registry.put(`${prefix}deactivated`, true, left());
  const ended = () => registry.peekAll(`${prefix}tasks/`).every((claim) => claim.version > version);
  await channel.until(ended, withDefaultTimeout(left()), `the last handlers of ${name} (it is deactivated)`);
}

/** `null` goes back to the number in the code. */
export function setProcessorTasks(channel: AnyChannel, name: string, tasks: number | null, options?: WaitOptions) {
  return override(channel, name, [['tasks', tasks]], options);
}

/** Overrides the settings that are given. */
export async function setProcessorRetry(
  channel: AnyChannel,
  name: string,
  retry: RetrySettings,
  options?: WaitOptions,
) {
  const given = Object.entries(retry ?? {}).filter(([, value]) => value !== undefined);
  if (given.length === 0 || given.some(([key]) => !RETRY_SETTINGS.includes(key))) {
    throw new CoterieError('INVALID_ARGUMENT', `The retry settings are ${RETRY_SETTINGS.join(', ')}`);
  }
  await override(channel, name, given as [keyof RetrySettings, unknown][], options);
}

/** Gives a failed message, or without `id` each of them, a fresh set of attempts. Resolves to their ids. */
export async function retryFailed(channel: AnyChannel, name: string, id?: string, options?: WaitOptions) {
  const left = countdown(channel.clock, options);
  for (;;) {
    const state = await fetchState(channel, name, left());
    const failed = pickFailed(state, name, id, ['failed']);
    if (await channel.registry.transact(freshAttempts(state, failed), left()))
      return failed.map(({ value }) => value.id);
  }
}

/**
 * Has a member with the store remove a failed message, or without `id` each of them. Resolves to their ids. By its
 * id, it also takes one that has attempts left.
 */
export async function discardFailed(channel: AnyChannel, name: string, id?: string, options?: WaitOptions) {
  const left = countdown(channel.clock, options);
  const { registry } = channel;
  for (;;) {
    const state = await fetchState(channel, name, left());
    const failed = pickFailed(state, name, id, ['failed', 'discarding', ...(id === undefined ? [] : ['retrying'])]);
    if (!state.participants.some(({ value }) => value.hasStore)) {
      throw new CoterieError('NOT_RUNNING', `No member has the store of ${name}, so nothing can be discarded`);
    }
    const unmarked = failed.filter(({ value }) => value.state !== 'discarding');
    const put = unmarked.map(({ key, value }) => ({ key, value: { ...value, state: 'discarding' } }));
    if (!(await registry.transact({ if: failed, put }, left()))) continue;
    const gone = () => failed.every(({ key }) => registry.peek<FailureRecord>(key)?.value.state !== 'discarding');
    await channel.until(gone, withDefaultTimeout(left()), `the store of ${name} (discarding goes on)`);
    return failed.map(({ value }) => value.id);
  }
}

/** Reads all of a processor's entries through the coordinator. */
export async function fetchState(channel: AnyChannel, name: string, options: WaitOptions | undefined): Promise<State> {
  const prefix = prefixOf(KIND, name);
  return readState(prefix, await channel.registry.list(prefix, options));
}

/** The records stay, so that the outcome can be told. The outcomes of earlier retries go. */
function freshAttempts({ outcomes }: State, failures: readonly Entry<FailureRecord>[]) {
  const put = failures.map(({ key, value }) => {
    const retries = (value.retries ?? 0) + Number(value.state === 'failed');
    return { key, value: { ...value, attempts: 0, state: 'retrying', retries } satisfies FailureRecord };
  });
  return { if: failures, put, delete: outcomes.map(({ key }) => key) };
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

function pickFailed(
  { failures }: State,
  name: string,
  id: string | undefined,
  states: string[],
): Entry<FailureRecord>[] {
  if (id !== undefined && typeof id !== 'string') {
    throw new CoterieError('INVALID_ARGUMENT', 'A failed message is named by its id, which is a string');
  }
  const failed = failures.filter(({ value }) => states.includes(value.state) && (id ?? value.id) === value.id);
  if (failed.length > 0) return failed;
  const which = id === undefined ? '' : ` with the id ${JSON.stringify(id)}`;
  throw new CoterieError('INVALID_ARGUMENT', `${name} has no failed message${which}`);
}

function withDefaultTimeout({ signal, timeoutMs = HANDLERS_TIMEOUT_MS }: WaitOptions): WaitOptions {
  return { signal, timeoutMs };
}
