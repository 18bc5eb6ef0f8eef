// The parts of a backup, from a running cluster or from a folder.
import { createReadStream, existsSync, readdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { CoterieError, hasCode } from '../common/errors.ts';
import type { BackupPart } from '../disk/backup-file.ts';
import { SET_ASIDE } from '../disk/log.ts';
import { encodePages, lastingOf } from '../disk/pages.ts';
import { readStoredState } from '../disk/stored-state.ts';
import { type ContentRead, catalogueIn } from '../domain/content/backup.ts';
import { CHUNK_BYTES, type Content, verified } from '../domain/content/content-store.ts';
import type { BegunBackup } from '../operator/backup.ts';

/** Asks one and the same member each time, or else the one at `address`. */
export type Ask = <Result>(request: string, input?: unknown, address?: string) => Promise<Result>;

/** The cluster runs on meanwhile. */
export async function* backupOfCluster(ask: Ask): AsyncGenerator<BackupPart> {
  const { id, head, holders } = await ask<BegunBackup>('backup');
  yield { type: 'head', head };
  for (let page = await ask<Uint8Array>('backupPage', { id }); page; page = await ask('backupPage', { id })) {
    yield { type: 'page', page };
  }
  for (const content of head.content) {
    const { hash } = content;
    const sources = [...(holders[hash] ?? [])];
    const check: ContentRead = { hash, offset: 0, check: true };
    const askToCheck = () => Promise.allSettled(sources.map((source) => ask('domain.content', check, source)));
    yield* partsOf(hash, verified(download(ask, content, [...sources]), hash, askToCheck));
  }
}

/** No member need run, and nothing in the folder is changed. */
export async function* backupOfFolder(path: string): AsyncGenerator<BackupPart> {
  const { cluster = basename(path), entries, token, writtenAtMs } = await readStoredState(path);
  const { catalogue, others } = catalogueIn(lastingOf(entries));
  const places = contentFoldersOf(path);
  const found = catalogue.flatMap(({ hash, size, inUse }) => {
    const file = places.map((place) => join(place, hash)).find(existsSync);
    if (file === undefined && inUse) {
      throw new CoterieError('NO_CONTENT', `${path} lacks the content ${hash}. Try another candidate's folder`);
    }
    return file === undefined ? [] : [{ hash, size, file }];
  });
  const content = found.map(({ hash, size }) => ({ hash, size }));
  yield { type: 'head', head: { cluster, takenAtMs: Math.floor(writtenAtMs), token, entries: others.length, content } };
  for (const page of encodePages(others)) yield { type: 'page', page };
  for (const { hash, file } of found) {
    const damaged = () => Promise.reject(new CoterieError('NO_CONTENT', `${file} is damaged`));
    yield* partsOf(hash, verified(createReadStream(file, { highWaterMark: CHUNK_BYTES }), hash, damaged));
  }
}

async function* download(ask: Ask, { hash, size }: Content, sources: string[]): AsyncGenerator<Uint8Array> {
  for (let offset = 0; offset < size; ) {
    if (!sources[0]) throw new CoterieError('NO_CONTENT', `No running host can supply the content ${hash}`);
    const input: ContentRead = { hash, offset };
    const chunk = await ask<Uint8Array | undefined>('domain.content', input, sources[0]).catch((error) => {
      if (!hasCode(error, 'NO_ANSWER', 'NO_HANDLER', 'DISK')) throw error;
    });
    if (chunk?.length) {
      offset += chunk.length;
      yield chunk;
    } else sources.shift();
  }
}

async function* partsOf(hash: string, chunks: AsyncIterable<Uint8Array>): AsyncGenerator<BackupPart> {
  let empty = true;
  for await (const bytes of chunks) {
    empty = false;
    yield { type: 'content', hash, bytes };
  }
  if (empty) yield { type: 'content', hash, bytes: new Uint8Array() };
}

/** A host sets its content aside apart from its journal. */
function contentFoldersOf(path: string): string[] {
  const domain = join(basename(dirname(path)) === SET_ASIDE ? dirname(dirname(path)) : path, 'domain');
  const aside = join(domain, 'superseded');
  const copies = existsSync(aside) ? readdirSync(aside).map((name) => join(aside, name)) : [];
  return [domain, ...copies].map((copy) => join(copy, 'content'));
}
