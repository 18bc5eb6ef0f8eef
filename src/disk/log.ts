// Each change to the log file, as the sequence of writes and syncs that makes it safe against a crash.
import { folderError } from './errors.ts';
import type { Files, Task } from './files.ts';
import {
  type Contents,
  decodeLog,
  emptyLayout,
  encodeFrame,
  encodeHeader,
  encodeMark,
  encodeNote,
  encodeRecord,
  type Header,
  type Layout,
  VERSION,
} from './format.ts';
import { migrateNotes } from './migrate.ts';

export const LOG = 'journal';
/** Holds a folder for each log that was superseded. Only an operator removes them. */
export const SET_ASIDE = 'superseded';
const DRAFT = 'journal.new';

export interface Folder {
  /** For messages. */
  path: string;
  files: Files;
  /** From 0 up to 1. */
  random(): number;
  sectorBytes: number;
  /** How much of a rewrite is read in one turn. */
  chunkBytes: number;
  /** Growth below this never calls for a rewrite. */
  slackBytes: number;
  /** Called with the name of the folder in which a log has been set aside. */
  onSetAside?: ((name: string) => void) | undefined;
}

export interface Owner {
  cluster: string;
  name: string;
}

export type OpenLog = Contents & { layout: Layout };

/** Takes up the log that was `found`, or makes one. Whatever it returns is durable. */
export function* openLog(folder: Folder, found: Buffer | undefined, { cluster, name }: Owner): Task<OpenLog> {
  const { files, path, sectorBytes } = folder;
  if (!found) {
    const id = Array.from({ length: 4 }, () => randomWord(folder).toString(16).padStart(8, '0')).join('');
    const layout = yield* writeDraft(folder, { id, cluster, name, sectorBytes }, []);
    yield* installDraft(folder, layout, []);
    return { layout, notes: new Map(), records: [] };
  }

  const log = decodeLog(found, path);
  const { header, end } = log.layout;
  if (header.cluster !== cluster || header.name !== name) {
    const owners = `${describe(header)}, not to ${describe({ cluster, name })}`;
    throw folderError(path, `belongs to ${owners}. Give each voter a folder of its own`);
  }
  yield (done) => files.remove(DRAFT, done);
  if (log.version < VERSION) {
    migrateNotes(log.notes);
    const entries = [...[...log.notes].map(([key, value]) => encodeNote(key, value)), ...log.records.map(encodeRecord)];
    const layout = yield* writeDraft(folder, header, entries);
    yield* installDraft(folder, layout, []);
    return { ...log, layout };
  }
  if (found.length !== end) yield (done) => files.truncate(LOG, end, done);
  // A killed process leaves writes that can be read, but are not yet durable.
  yield (done) => files.sync(LOG, done);
  yield (done) => files.syncFolder('.', done);
  return log;
}

export function* appendBatch({ files }: Folder, layout: Layout, entries: Uint8Array[]): Task {
  yield* writeMark(files, LOG, layout);
  yield* writeBatch(files, LOG, layout, entries);
  yield (done) => files.sync(LOG, done);
}

/** Marks the last batch as synced too, so that damage to it cannot pass for a torn write. */
export function* sealLog({ files }: Folder, layout: Layout): Task {
  yield* writeMark(files, LOG, layout);
  yield (done) => files.sync(LOG, done);
}

/** Writes the next log beside the present one. */
export function* writeDraft(
  folder: Folder,
  identity: Omit<Header, 'salt'>,
  entries: Iterable<Uint8Array>,
): Task<Layout> {
  const { files } = folder;
  const header = { ...identity, salt: randomWord(folder) };
  const headerBytes = encodeHeader(header);
  const layout = emptyLayout(header, headerBytes.length);
  yield (done) => files.create(DRAFT, done);
  yield (done) => files.write(DRAFT, 0, headerBytes, done);
  for (const chunk of chunks(entries, folder.chunkBytes)) yield* writeBatch(files, DRAFT, layout, chunk);
  layout.snapshotEnd = layout.end;
  // Appends wait for the sync of `installDraft`, so the bulk is synced here.
  yield (done) => files.sync(DRAFT, done);
  return layout;
}

/** Adds `entries` to the draft, and makes it the log. */
export function* installDraft({ files, chunkBytes }: Folder, layout: Layout, entries: Uint8Array[]): Task {
  for (const chunk of chunks(entries, chunkBytes)) yield* writeBatch(files, DRAFT, layout, chunk);
  for (const _ of layout.slots) yield* writeMark(files, DRAFT, layout);
  yield (done) => files.sync(DRAFT, done);
  yield (done) => files.rename(DRAFT, LOG, done);
  yield (done) => files.syncFolder('.', done);
}

/** Gives the log a second name, under which it outlives the next draft. Returns the name of that folder. */
export function* setLogAside(folder: Folder): Task<string> {
  const { files } = folder;
  const aside = `${SET_ASIDE}/${randomWord(folder).toString(16).padStart(8, '0')}`;
  yield (done) => files.makeFolder(aside, done);
  yield (done) => files.link(LOG, `${aside}/${LOG}`, done);
  yield (done) => files.syncFolder(aside, done);
  return aside;
}

function* writeBatch(files: Files, file: string, layout: Layout, entries: Uint8Array[]): Task {
  const frame = encodeFrame(layout.header, layout.end, entries);
  yield (done) => files.write(file, layout.end, frame, done);
  layout.end += frame.length;
}

/** Overwrites the older mark, so that the newer one is left if this write tears. */
function* writeMark(files: Files, file: string, layout: Layout): Task {
  const [older, newer] = layout.slots;
  const mark = encodeMark(layout.header, older, { syncedEnd: layout.end, snapshotEnd: layout.snapshotEnd });
  yield (done) => files.write(file, older, mark, done);
  layout.slots = [newer, older];
}

function* chunks(entries: Iterable<Uint8Array>, chunkBytes: number): Iterable<Uint8Array[]> {
  let chunk: Uint8Array[] = [];
  let bytes = 0;
  for (const entry of entries) {
    chunk.push(entry);
    bytes += entry.length;
    if (bytes < chunkBytes) continue;
    yield chunk;
    chunk = [];
    bytes = 0;
  }
  if (chunk.length > 0) yield chunk;
}

function randomWord(folder: Folder): number {
  return Math.floor(folder.random() * 2 ** 32);
}

function describe({ cluster, name }: Owner): string {
  return `${JSON.stringify(name)} of cluster ${JSON.stringify(cluster)}`;
}
