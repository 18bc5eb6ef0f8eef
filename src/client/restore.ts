import { CoterieError } from '../common/errors.ts';
import { decodePayload, encodePayload } from '../common/payload.ts';
import { type BackupHead, type BackupPart, readBackup } from '../disk/backup-file.ts';
import { decodePage, encodePages } from '../disk/pages.ts';
import type { ContentWrite } from '../domain/content/backup.ts';
import type { Content } from '../domain/content/content-store.ts';
import type { Readiness, RestoreStep } from '../operator/restore.ts';
import { afterRestore, CRON_KEYS, type Ledger } from '../services/cron/ledger.ts';
import type { Ask } from './backup.ts';

const LEDGER = /^(cron\/[^/]+\/)ledger$/;

/** A backup that has been read through, and found whole. Its content stays in the file. */
export interface Backup {
  readonly head: BackupHead;
  readonly pages: readonly Uint8Array[];
  /** Reads the file again. */
  parts(): AsyncIterable<BackupPart> | Iterable<BackupPart>;
}

/** Throws if the file is damaged, or of a newer format. */
export async function loadBackup(path: string): Promise<Backup> {
  let head: BackupHead | undefined;
  const pages: Uint8Array[] = [];
  for await (const part of readBackup(path)) {
    if (part.type === 'head') head = part.head;
    else if (part.type === 'page') pages.push(part.page);
  }
  return { head: head as BackupHead, pages, parts: () => readBackup(path) };
}

/** Puts the backup into a cluster that has no state. If it is interrupted, the same call completes it. */
export async function restore(ask: Ask, backup: Backup): Promise<void> {
  const { head } = backup;
  const step = <Result>(input: RestoreStep) => ask<Result>('restore', input);
  const { master, resumed, nowMs } = await step<Readiness>({ step: 'check' });
  // Content goes first, since hosts cannot write once the restore has begun.
  if (!resumed) await uploadContent(ask, backup, master);
  const attempt = await step<number>({ step: 'begin', content: head.content.map(({ hash }) => hash) });
  try {
    for (const page of encodePages(entriesOf(backup, nowMs))) await step({ step: 'page', attempt, page });
    await step({ step: 'finish', attempt, head });
  } catch (cause) {
    if (!(cause instanceof CoterieError) || cause.code === 'CONFLICT') throw cause;
    const message = `${cause.message.replace(/\.?$/, '.')} The cluster waits until this command is run again`;
    throw new CoterieError(cause.code, message, { cause });
  }
}

/**
 * The cron ledgers come first, and say already that nothing up to now may run. A job that is running would otherwise
 * act on what it sees in between.
 */
function entriesOf({ head, pages }: Backup, nowMs: number) {
  const values = new Map(pages.flatMap(decodePage));
  const ledgers = [...values].flatMap(([key, stored]) => {
    const prefix = LEDGER.exec(key)?.[1];
    if (prefix === undefined || typeof stored === 'number') return [];
    const requests = Number(values.get(prefix + CRON_KEYS.requests) ?? 0);
    const ledger = afterRestore(decodePayload<Ledger>(stored), requests, head.takenAtMs, nowMs);
    values.delete(key);
    return [{ key, value: new Uint8Array(encodePayload(ledger)) }];
  });
  return [...ledgers, ...Array.from(values, ([key, value]) => ({ key, value }))];
}

async function uploadContent(ask: Ask, { parts, head }: Backup, master: string | undefined): Promise<void> {
  if (head.content.length === 0) return;
  if (master === undefined) {
    const help = "Start the domain's candidates, with empty data folders and no electFirst";
    throw new CoterieError(
      'NOT_MASTER',
      `The backup has a domain's content, and there is no master to take it. ${help}`,
    );
  }
  const sizes = new Map(head.content.map(({ hash, size }) => [hash, size]));
  let offset = 0;
  for await (const part of parts()) {
    if (part.type !== 'content') continue;
    const { hash, bytes } = part;
    const input: ContentWrite = { hash, size: sizes.get(hash) ?? 0, offset, bytes };
    const uploaded = await ask<Content | undefined>('domain.upload', input, master);
    offset = uploaded ? 0 : offset + bytes.length;
  }
}
