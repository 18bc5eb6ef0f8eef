import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, readlinkSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Peer } from '../../protocols/view.ts';
import { hasCode } from '../common/errors.ts';
import { holdsSocket, isListening, listen, shortAlias, socketsNamed } from '../common/unix-socket.ts';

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
export class LocalMembers {
  readonly #folder: Folder;
  readonly #prefix: string;
  /** Of the name that a socket is made with. The kernel knows it by that name for good. */
  readonly #draftPrefix: string;
  #own: { file: string; stop(): Promise<void> } | undefined;

  private constructor(folder: Folder, prefix: string, draftPrefix: string) {
    this.#folder = folder;
    this.#prefix = prefix;
    this.#draftPrefix = draftPrefix;
  }

  static async open(home: string, cluster: string): Promise<LocalMembers> {
    const scope = [...loopbackIdentity(), cluster];
    const draftPrefix = `d${digest([home, ...scope])},`;
    if (onWindows) return new LocalMembers({ path: WINDOWS_PIPES, release: async () => {} }, draftPrefix, draftPrefix);
    const path = join(home, 'members');
    mkdirSync(path, { recursive: true, mode: 0o700 });
    return new LocalMembers(await shortAlias(path), `c${digest(scope)},`, draftPrefix);
  }

  async enrol({ id, address }: Peer): Promise<void> {
    const fields = `${id},${process.pid},${address}`;
    const file = this.#prefix + fields;
    // A socket exists an instant before it listens, and must not be taken for a dead one.
    const draft = this.#draftPrefix + fields;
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
    return files.filter((_, index) => alive[index]).map((file) => fieldsOf(file).address);
  }

  /** As `take`, and on Linux also those whose files were deleted under them. It costs more, so it is for a founding. */
  async callRoll(): Promise<string[]> {
    const listed = await this.take();
    const sockets = process.platform === 'linux' ? socketsNamed(this.#draftPrefix) : [];
    const hidden = sockets
      .map(({ name, inode }) => ({ ...fieldsOf(name), inode }))
      .filter(({ address, pid, inode }) => !listed.includes(address) && holdsSocket(pid, inode));
    return [...new Set([...listed, ...hidden.map(({ address }) => address)])];
  }

  /** A member with no socket here may run as another user, so only a dead socket is proof. */
  async isDead(id: string): Promise<boolean> {
    const file = this.#files().find((name) => fieldsOf(name).id === id);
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
    return process.platform === 'darwin' && processExists(fieldsOf(file).pid);
  }

  #pathOf(file: string): string {
    return onWindows ? WINDOWS_PIPES + file : join(this.#folder.path, file);
  }
}

function fieldsOf(name: string) {
  const [, id, pid, address = ''] = name.split(',');
  return { id, pid: Number(pid), address };
}

function digest(parts: readonly string[]): string {
  return createHash('sha256').update(parts.join('\n')).digest('hex').slice(0, 16);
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
