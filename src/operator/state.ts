import { join } from 'node:path';
import { promisify } from 'node:util';
import { sizeOf } from '../../protocols/registry/entry.ts';
import { RESTORE_KEY } from '../channel/restoring.ts';
import { SET_ASIDE } from '../disk/log.ts';
import { filesOf } from '../disk/service-files.ts';
import type { AnyChannel } from '../services/service.ts';
import { awaitLease } from './primary.ts';

/** Where the state is kept, and how much there is, from this member's own copy. It needs no primary view. */
export async function describeState(channel: AnyChannel, signal: AbortSignal) {
  await awaitLease(channel, signal);
  const { registry, dataDir } = channel;
  const lasting = registry.stored().filter(({ owner }) => owner === undefined);
  const files = dataDir === undefined ? undefined : filesOf(channel, dataDir);
  const setAside = files && (await promisify(files.list).call(files, SET_ASIDE));
  return {
    ...channel.status().storage,
    entries: lasting.length,
    bytes: lasting.reduce((sum, { key, value }) => sum + sizeOf(key, value), 0),
    /** Whether a restore is unfinished. */
    restoring: registry.peek(RESTORE_KEY) !== undefined,
    /** The folders in which this voter has set the state of other foundings aside. */
    setAside: (setAside ?? []).map((name) => join(dataDir ?? '', SET_ASIDE, name)),
  };
}
