// The member's side of `coterie restore`. It keeps nothing between steps: the version of the mark names the attempt.
import type { Write } from '../../protocols/registry/messages.ts';
import { RESTORE_KEY } from '../channel/restoring.ts';
import { CoterieError, usageError } from '../common/errors.ts';
import type { BackupHead } from '../disk/backup-file.ts';
import { decodePage } from '../disk/pages.ts';
import { KEYS } from '../domain/keys.ts';
import type { AnyChannel } from '../services/service.ts';

/** What services write merely by running, and the content that a restore uploads first. None of it counts as state. */
const INCIDENTAL = /^(cron\/[^/]+\/(ledger|gone)|processor\/[^/]+\/stated|map:clock|domain\/content\/\w+)$/;
const WRITES_AT_ONCE = 1000;

/** The input of the request `restore`, in the order of the steps. `begin` gives the `attempt`. */
export type RestoreStep =
  | { readonly step: 'check' }
  | { readonly step: 'begin'; readonly content: readonly string[] }
  | { readonly step: 'page'; readonly attempt: number; readonly page: Uint8Array }
  | { readonly step: 'finish'; readonly attempt: number; readonly head: BackupHead };

/** The answer to the step `check`. */
export interface Readiness {
  /** The address of the domain's master. */
  readonly master: string | undefined;
  /** Whether an earlier attempt is unfinished. */
  readonly resumed: boolean;
  /** On the member's wall clock. */
  readonly nowMs: number;
}

/** Answers the request `restore`. */
export async function restoreStep(channel: AnyChannel, input: RestoreStep, signal: AbortSignal) {
  switch (input?.step) {
    case 'check': {
      const resumed = channel.registry.peek(RESTORE_KEY) !== undefined;
      if (!resumed) refuseState(channel);
      const master = channel.member(channel.registry.peek(KEYS.seat)?.owner)?.address;
      return { master, resumed, nowMs: Math.floor(channel.clock.wallMs()) } satisfies Readiness;
    }
    case 'begin':
      return begin(channel, input.content, signal);
    case 'page':
      // One write for each, so that their versions keep their order.
      return writeEach(
        channel,
        input.attempt,
        decodePage(input.page).map(([key, value]) => [key, value, false]),
        signal,
      );
    case 'finish':
      return finish(channel, input.attempt, input.head, signal);
    default:
      throw usageError('That is not a step of a restore');
  }
}

/** Sets the mark. What an earlier attempt has written is removed, and that attempt can write no more. */
async function begin(channel: AnyChannel, content: readonly string[], signal: AbortSignal): Promise<number> {
  const { registry } = channel;
  const earlier = registry.peek(RESTORE_KEY)?.version;
  if (!earlier) refuseState(channel);
  const missing = content.find((hash) => !registry.peek(KEYS.content(hash)));
  if (missing !== undefined) {
    const help = earlier ? 'Finish the restore with the file that it began with' : 'Restore again';
    throw new CoterieError('NO_CONTENT', `The domain lacks the content ${missing}. ${help}`);
  }
  const attempt = await registry.compareAndSet(RESTORE_KEY, earlier, true, { signal });
  if (!attempt) throw replaced();
  // Only now is this member's copy sure to be current.
  const found = stateOf(channel);
  if (earlier) await writeEach(channel, attempt, found.map(deletion), signal);
  else if (found.length > 0) {
    await writeEach(channel, attempt, [deletion(RESTORE_KEY)], signal);
    throw hasState(found);
  }
  return attempt;
}

async function finish(channel: AnyChannel, attempt: number, head: BackupHead, signal: AbortSignal): Promise<void> {
  const { registry, clock } = channel;
  const now = Math.floor(clock.wallMs());
  // The old cluster may have run on after the backup, and its tokens follow the clock in microseconds.
  const token = head.token + 1000 * Math.max(0, now - head.takenAtMs);
  if (!Number.isSafeInteger(token)) throw usageError("The backup's token is out of range");
  await registry.run(['advance', '', token], { signal });
  await writeEach(channel, attempt, [deletion(RESTORE_KEY)], signal);
}

/** Deletes every lasting entry, if this is the only member. If that is interrupted, it leaves an unfinished restore. */
export async function clearState(channel: AnyChannel, signal: AbortSignal): Promise<boolean> {
  const { registry, view } = channel;
  if (view.members.length > 1) throw new CoterieError('NOT_APPLIED', `Nothing was cleared, as members run: ${view}`);
  const attempt = await registry.compareAndSet(RESTORE_KEY, registry.peek(RESTORE_KEY)?.version, true, { signal });
  if (!attempt) throw replaced();
  const keys = lastingKeys(channel);
  await writeEach(channel, attempt, [...keys, RESTORE_KEY].map(deletion), signal);
  return keys.length > 0;
}

async function writeEach({ registry }: AnyChannel, attempt: number, writes: readonly Write[], signal: AbortSignal) {
  if (!(attempt > 0)) throw usageError('That is not a step of a restore');
  const write = async (one: Write) => {
    const result = await registry.run(['write', [[RESTORE_KEY, attempt]], [one]], { signal });
    if (!(result as { version: number }).version) throw replaced();
  };
  for (let from = 0; from < writes.length; from += WRITES_AT_ONCE) {
    await Promise.all(writes.slice(from, from + WRITES_AT_ONCE).map(write));
  }
}

function lastingKeys({ registry }: AnyChannel): string[] {
  return registry.stored().flatMap(({ key, owner }) => (owner === undefined && key !== RESTORE_KEY ? [key] : []));
}

const stateOf = (channel: AnyChannel) => lastingKeys(channel).filter((key) => !INCIDENTAL.test(key));

function refuseState(channel: AnyChannel): void {
  const found = stateOf(channel);
  if (found.length > 0) throw hasState(found);
}

function hasState(keys: readonly string[]): CoterieError {
  const which = `${keys.slice(0, 3).join(', ')}${keys.length > 3 ? ` and ${keys.length - 3} more` : ''}`;
  const help =
    'Restore into a new one, before the application writes to it. `coterie state` says how to clear this one';
  return new CoterieError('CONFLICT', `The cluster has state already (${which}), so nothing was restored. ${help}`);
}

const deletion = (key: string): Write => [key, undefined, false];
const replaced = () => new CoterieError('CONFLICT', 'Another restore has begun, and this one has stopped');
