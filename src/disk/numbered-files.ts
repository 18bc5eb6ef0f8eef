// A compare-and-swap on plain files, for processes that share a folder and may be paused or killed at any step.
// A file is written under a draft name and then linked as the next number, which only one process can do.
// A writer that was paused may link its file in a place that has been pruned. Such a stray never counts.
import { randomBytes } from 'node:crypto';
import { link, open, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { hasCode } from '../common/errors.ts';
import { whenNotBusy } from './busy.ts';
import { makeFolder, syncFolder, unlessMissing } from './real-files.ts';

const DIGITS = 12;
const MAX_LINE_BYTES = 4096;
/** A draft this old was left by a process that was killed. */
const STALE_DRAFT_MS = 3_600_000;

/** A file that was the last at some moment, and so is no stray. */
export interface LastFile {
  readonly number: number;
  readonly line: string;
}

/** Files that are numbered from 1, are never changed, and each begin with a line that no other file has. */
export class NumberedFiles {
  readonly path: string;
  readonly #durable: boolean;

  /** With `durable`, a file outlives a power cut once `add` has resolved. */
  constructor(path: string, { durable }: { durable: boolean }) {
    this.path = path;
    this.#durable = durable;
  }

  pathOf(number: number): string {
    return join(this.path, String(number).padStart(DIGITS, '0'));
  }

  /** Lowest first. */
  async numbers(): Promise<number[]> {
    const names = await this.#names();
    return names.flatMap((name) => (/^\d+$/.test(name) ? [Number(name)] : [])).sort((a, b) => a - b);
  }

  /** The last file's number and first line. */
  async last(): Promise<LastFile | undefined> {
    for (let number = (await this.numbers()).at(-1); number !== undefined; ) {
      const line = await this.firstLine(number);
      // It may have been pruned meanwhile, and a stray put in its place. Then there is a later one.
      const highest = (await this.numbers()).at(-1);
      if (line !== undefined && highest === number) return { number, line };
      number = highest;
    }
    return undefined;
  }

  async firstLine(number: number): Promise<string | undefined> {
    const handle = await whenNotBusy(() => open(this.pathOf(number))).catch(unlessMissing);
    if (!handle) return undefined;
    const { buffer, bytesRead } = await handle.read(Buffer.alloc(MAX_LINE_BYTES)).finally(() => handle.close());
    return buffer.toString('utf8', 0, bytesRead).split('\n', 1)[0];
  }

  /**
   * Adds the file `number` if the one before it is the last. `follows` must accept the first line of that very file
   * and no other, since a stray may look much like it.
   */
  async add(number: number, follows: (line: string) => boolean, content: Iterable<Uint8Array>): Promise<boolean> {
    const previous = await this.firstLine(number - 1);
    if (number === 1) await makeFolder(this.path);
    if (number === 1 ? (await this.numbers()).length > 0 : previous === undefined || !follows(previous)) return false;
    if (!(await this.#link(number, content))) return false;
    // The name may have been free because its file was pruned. The one before it went first, so that tells.
    const sound = number === 1 ? (await this.numbers()).length === 1 : (await this.firstLine(number - 1)) === previous;
    if (sound && this.#durable) await syncFolder(this.path);
    return sound;
  }

  /** Removes the files before this one, lowest first. */
  async prune(number: number): Promise<void> {
    for (const old of await this.numbers())
      if (old < number) await whenNotBusy(() => rm(this.pathOf(old), { force: true }));
    for (const draft of (await this.#names()).filter((name) => name.startsWith('draft-'))) {
      const found = await stat(join(this.path, draft)).catch(unlessMissing);
      if (found && Date.now() - found.mtimeMs > STALE_DRAFT_MS) await rm(join(this.path, draft), { force: true });
    }
  }

  async #link(number: number, content: Iterable<Uint8Array>): Promise<boolean> {
    const draft = join(this.path, `draft-${randomBytes(8).toString('hex')}`);
    const handle = await open(draft, 'wx', 0o600);
    try {
      for (const bytes of content) await handle.appendFile(bytes);
      if (this.#durable) await handle.datasync();
      await link(draft, this.pathOf(number));
      return true;
    } catch (error) {
      if (hasCode(error, 'EEXIST')) return false;
      throw error;
    } finally {
      await handle.close();
      await whenNotBusy(() => rm(draft, { force: true }));
    }
  }

  async #names(): Promise<string[]> {
    return (await readdir(this.path).catch(unlessMissing)) ?? [];
  }
}
