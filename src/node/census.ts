import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, readlinkSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Peer } from '../../protocols/view.ts';
import { hasCode } from '../common/errors.ts';
import { isListening, listen, shortAlias } from './unix-socket.ts';

const WINDOWS_PIPES = '\\\\.\\pipe\\';
const onWindows = process.platform === 'win32';

interface Folder {
  readonly path: string;
  release(): Promise<void>;
}

/**
 * Which members of a cluster are alive on this host, paused ones included. Each listens on a socket in the user's
 * folder before it looks at the others', so of two that start together at least one sees the other.
 */
export class Census {
  readonly #folder: Folder;
  readonly #prefix: string;
  #own: { file: string; stop(): Promise<void> } | undefined;

  private constructor(folder: Folder, prefix: string) {
    this.#folder = folder;
    this.#prefix = prefix;
  }

  static async open(home: string, cluster: string): Promise<Census> {
    const scope = createHash('sha256').update([onWindows ? home : '', ...loopbackIdentity(), cluster].join('\n'));
    const prefix = `c${scope.digest('hex').slice(0, 16)},`;
    if (onWindows) return new Census({ path: WINDOWS_PIPES, release: async () => {} }, prefix);
    const path = join(home, 'members');
    mkdirSync(path, { recursive: true, mode: 0o700 });
    return new Census(await shortAlias(path), prefix);
  }

  async enrol({ id, address }: Peer): Promise<void> {
    const file = `${this.#prefix}${id},${process.pid},${address}`;
    // A socket exists an instant before it listens, and must not be taken for a dead one.
    const draft = onWindows ? file : `draft,${id}`;
    this.#own = { file, stop: await listen(this.#pathOf(draft)) };
    if (!onWindows) renameSync(this.#pathOf(draft), this.#pathOf(file));
  }

  /** The addresses of the living. What the dead left behind is removed. */
  async take(): Promise<string[]> {
    const files = this.#files();
    // Were the folder emptied, this member would look alone while others run.
    if (this.#own && !files.includes(this.#own.file)) throw new Error("This member's socket has been removed");
    const alive = await Promise.all(files.map((file) => this.#isAlive(file)));
    for (const file of files.filter((_, index) => !alive[index])) rmSync(this.#pathOf(file), { force: true });
    return files.filter((_, index) => alive[index]).map((file) => file.split(',')[3] as string);
  }

  /** A member with no socket here may run as another user, so only a dead socket is proof. */
  async isDead(id: string): Promise<boolean> {
    const file = this.#files().find((name) => name.split(',')[1] === id);
    return file !== undefined && !(await this.#isAlive(file));
  }

  async close(): Promise<void> {
    if (this.#own && !onWindows) rmSync(this.#pathOf(this.#own.file), { force: true });
    await this.#own?.stop();
    await this.#folder.release();
  }

  #files(): string[] {
    return readdirSync(this.#folder.path).filter((file) => file.startsWith(this.#prefix));
  }

  async #isAlive(file: string): Promise<boolean> {
    if (file === this.#own?.file || (await isListening(this.#pathOf(file)))) return true;
    // macOS refuses a connection when a paused process has too many waiting.
    return process.platform === 'darwin' && processExists(Number(file.split(',')[2]));
  }

  #pathOf(file: string): string {
    return onWindows ? WINDOWS_PIPES + file : join(this.#folder.path, file);
  }
}

/** Hosts and containers may share a home folder, but not a loopback. */
function loopbackIdentity(): string[] {
  if (process.platform !== 'linux') return [];
  return [readFileSync('/proc/sys/kernel/random/boot_id', 'utf8'), readlinkSync('/proc/self/ns/net')];
}

function processExists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return !hasCode(error, 'ESRCH');
  }
}
