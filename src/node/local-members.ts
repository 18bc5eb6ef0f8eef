import { createHash } from 'node:crypto';
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import type { Peer } from '../../protocols/view.ts';
import { parseAddress } from '../common/addresses.ts';
import { hasCode } from '../common/errors.ts';
import { holdsSocket, isListening, listen, shortAlias, socketsNamed } from '../common/unix-socket.ts';
import { isPortFree } from './local-ports.ts';

interface Folder {
  readonly path: string;
  release(): Promise<void>;
}

/**
 * Which members of a cluster are alive on this host, paused ones included. Each listens on a socket in the user's
 * folder before it looks at the others', so of two that start together at least one sees the other.
 * On Windows each leaves a plain file, as a call to the named pipe of a paused process may hang.
 */
export class LocalMembers {
  readonly #folder: Folder;
  readonly #prefix: string;
  /** Of the name that a socket is made with. The kernel knows it by that name for good. */
  readonly #draftPrefix: string;
  /** Ends the name of each socket of this cluster, in any network namespace. Release 0.1 has none. */
  readonly #mark: string;
  /** Ends the name that a socket is made with. Members that are meant to meet share it, whatever their homes. */
  readonly #draftMark: string;
  #own: { file: string; stop?(): Promise<void> } | undefined;

  private constructor(folder: Folder, prefix: string, draftPrefix: string, mark: string, draftMark: string) {
    this.#folder = folder;
    this.#prefix = prefix;
    this.#draftPrefix = draftPrefix;
    this.#mark = mark;
    this.#draftMark = draftMark;
  }

  /** Members that give the same `place` find each other in `inOtherHomes()`. */
  static async open(home: string, cluster: string, place?: string): Promise<LocalMembers> {
    const path = join(home, 'members');
    mkdirSync(path, { recursive: true, mode: 0o700 });
    const scope = [...loopbackIdentity(), cluster];
    const draftPrefix = `d${digest([realpathSync(home), ...scope])},`;
    const mark = digest([cluster]).slice(0, 8);
    const draftMark = digest([cluster, place ?? draftPrefix]).slice(0, 8);
    const folder = process.platform === 'win32' ? { path, release: async () => {} } : await shortAlias(path);
    return new LocalMembers(folder, `c${digest(scope)},`, draftPrefix, mark, draftMark);
  }

  async enrol({ id, address }: Peer): Promise<void> {
    const fields = `${id},${process.pid},${address},`;
    const file = this.#prefix + fields + this.#mark;
    if (process.platform === 'win32') {
      // A file's name cannot have a colon there.
      this.#own = { file: file.replaceAll(':', '+') };
      return writeFileSync(this.#pathOf(this.#own.file), '');
    }
    // A socket exists an instant before it listens, and must not be taken for a dead one.
    const draft = this.#draftPrefix + fields + this.#draftMark;
    this.#own = { file, stop: await listen(this.#pathOf(draft)) };
    renameSync(this.#pathOf(draft), this.#pathOf(file));
  }

  /** The addresses of the living. What the dead left behind is removed. */
  async take(): Promise<string[]> {
    return (await this.#living()).map(({ address }) => address);
  }

  async #living() {
    const files = this.#files();
    // Were the folder emptied, this member would look alone while others run.
    if (this.#own && !files.includes(this.#own.file)) throw new Error("This member's socket has been removed");
    const alive = await Promise.all(files.map((file) => this.#isAlive(file)));
    for (const file of files.filter((_, index) => !alive[index])) rmSync(this.#pathOf(file), { force: true });
    return files.filter((_, index) => alive[index]).map(fieldsOf);
  }

  /**
   * As `take`, and all others that may act on the same state: on Linux those whose files were deleted under them, and
   * those of other containers. It costs more, so it is for a founding.
   */
  async callRoll(): Promise<string[]> {
    const listed = await this.#living();
    const sockets = process.platform === 'linux' ? socketsNamed(this.#draftPrefix) : [];
    const hidden = sockets
      .map(({ name, inode }) => ({ ...fieldsOf(name), inode }))
      .filter(({ id, pid, inode }) => !listed.some((member) => member.id === id) && holdsSocket(pid, inode));
    const here = [...listed, ...hidden];
    // It does not ask the arbiter, so no lapse of the lease says that it has stopped.
    if (here.some(({ mark }) => mark === undefined)) throw new Error('A process of release 0.1 is running');
    const outside = readdirSync(this.#folder.path).filter(
      (file) => file.startsWith('c') && !file.startsWith(this.#prefix) && fieldsOf(file).mark === this.#mark,
    );
    const alive = await Promise.all(outside.map((file) => this.#isAlive(file)));
    return [...here.map(({ address }) => address), ...(alive.includes(true) ? ['another container'] : [])];
  }

  /** On Linux, where the kernel lists every user's sockets: the pids of this cluster's members that have another home. */
  inOtherHomes(): number[] {
    const sockets = process.platform === 'linux' ? socketsNamed('d') : [];
    const elsewhere = sockets.filter(({ name }) => !name.startsWith(this.#draftPrefix));
    return elsewhere
      .map(({ name }) => fieldsOf(name))
      .flatMap(({ pid, mark }) => (mark === this.#draftMark ? pid : []));
  }

  async close(): Promise<void> {
    if (this.#own) rmSync(this.#pathOf(this.#own.file), { force: true });
    await this.#own?.stop?.();
    await this.#folder.release();
  }

  #files(): string[] {
    return readdirSync(this.#folder.path).filter((file) => file.startsWith(this.#prefix));
  }

  async #isAlive(file: string): Promise<boolean> {
    if (file === this.#own?.file) return true;
    if (process.platform !== 'win32' && (await isListening(this.#pathOf(file)))) return true;
    if (process.platform === 'linux') return false;
    // macOS refuses a connection when a paused process has too many waiting. A pid alone may have been used again.
    const { pid, address } = fieldsOf(file);
    const port = parseAddress(address);
    return processExists(pid) && !(port && isPortFree(port));
  }

  #pathOf(file: string): string {
    return join(this.#folder.path, file);
  }
}

function fieldsOf(name: string) {
  const [, id, pid, address = '', mark] = name.split(',');
  return { id, pid: Number(pid), address: address.replaceAll('+', ':'), mark };
}

function digest(parts: readonly string[]): string {
  return createHash('sha256').update(parts.join('\n')).digest('hex').slice(0, 16);
}

/** Hosts and containers may share a home folder, but not a loopback. */
function loopbackIdentity(): string[] {
  const boot = bootId();
  return boot === undefined ? [] : [boot, readlinkSync('/proc/self/ns/net')];
}

/** On Linux: what tells this run of the kernel from any other. */
export function bootId(): string | undefined {
  return process.platform === 'linux' ? readFileSync('/proc/sys/kernel/random/boot_id', 'utf8') : undefined;
}

function processExists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return !hasCode(error, 'ESRCH');
  }
}
