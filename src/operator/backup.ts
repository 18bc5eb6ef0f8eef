// The member's side of `coterie backup`: one instant of the registry, handed out a page at a time.
import type { Cancel } from '../../protocols/host.ts';
import { RESTORE_KEY, RESTORING } from '../channel/restoring.ts';
import { CoterieError } from '../common/errors.ts';
import type { BackupHead } from '../disk/backup-file.ts';
import { encodePages, lastingOf } from '../disk/pages.ts';
import { catalogueIn, holdersOf } from '../domain/content/backup.ts';
import { uniqueId } from '../services/owned.ts';
import type { AnyChannel } from '../services/service.ts';

/** A backup whose next page nobody has asked for by then is dropped. */
const IDLE_MS = 60_000;

/** The answer to the request `backup`. */
export interface BegunBackup {
  /** For the request `backupPage`. */
  readonly id: string;
  readonly head: BackupHead;
  /** By hash: the addresses of the hosts that hold each piece of content. */
  readonly holders: Readonly<Record<string, readonly string[]>>;
}

const open = new Map<string, { pages: Iterator<Uint8Array, void>; cancel: Cancel }>();

/** Fixes the state to be backed up, which has every write that was acknowledged before this call. */
export async function beginBackup(channel: AnyChannel, _: unknown, signal: AbortSignal): Promise<BegunBackup> {
  const { registry, clock } = channel;
  if (registry.peek(RESTORE_KEY)) throw new CoterieError('NOT_APPLIED', RESTORING);
  // An empty write brings this member's copy up to date, and its version is above every token so far.
  const version = (await registry.transact({}, { signal })) ?? 0;
  const all = registry.stored();
  const { catalogue, others } = catalogueIn(lastingOf(all));
  const holders = Object.fromEntries(catalogue.map(({ hash, stamp }) => [hash, holdersOf(channel, stamp)]));
  // What the configuration does not use may have reached no running host.
  const content = catalogue.filter(({ hash, inUse }) => inUse || holders[hash]?.length);
  const head = {
    cluster: channel.status().cluster ?? '',
    takenAtMs: Math.floor(clock.wallMs()),
    token: all.reduce((highest, entry) => Math.max(highest, entry.version), version),
    entries: others.length,
    content: content.map(({ hash, size }) => ({ hash, size })),
  };
  const id = uniqueId(channel);
  keep(channel, id, encodePages(others));
  return { id, head, holders };
}

/** Undefined after the last. */
export function nextPage(channel: AnyChannel, { id }: { id: string }): Uint8Array | undefined {
  const backup = open.get(id);
  if (!backup) throw new CoterieError('TIMEOUT', 'The member has given up waiting for this backup. Try again');
  backup.cancel();
  const { value } = backup.pages.next();
  if (value) keep(channel, id, backup.pages);
  return value ?? undefined;
}

function keep(channel: AnyChannel, id: string, pages: Iterator<Uint8Array, void>): void {
  const cancel = () => {
    open.delete(id);
    cancelTimer();
    channel.off('close', cancel);
  };
  const cancelTimer = channel.clock.after(IDLE_MS, cancel);
  channel.on('close', cancel);
  open.set(id, { pages, cancel });
}
