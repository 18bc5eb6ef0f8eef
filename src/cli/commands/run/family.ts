import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../../../common/errors.ts';
import { warn } from '../../output.ts';
import { MARKED_FILES } from './mark.ts';

/** Each wait for killed processes is this much longer than the last, until they count as stuck. */
const LOOK_AGAIN_MS = 2;
const STUCK_TRIES = 70;

interface Process {
  readonly pid: number;
  readonly parent: number;
  readonly group: number;
  readonly session: number;
  readonly startedAt: number;
}

/**
 * A program and all that it has started. A process belongs if it has the mark, or if its parent
 * or another process of its session belongs. Without Linux's /proc, only the program's process group is known.
 */
export class Family {
  readonly #mark: string;
  #sessions = new Set<number>();

  constructor(mark: string) {
    this.#mark = mark;
  }

  /** The program leads a session of its own. */
  adopt(pid: number): void {
    this.#sessions.add(pid);
  }

  /** It looks twice, since a process that forks and exits can slip through one look. */
  get gone(): boolean {
    return this.#groups().length === 0 && this.#groups().length === 0;
  }

  /** Whole groups are signalled, so that no fork outruns the signal. */
  signal(signal: NodeJS.Signals): void {
    for (const group of this.#groups()) signalGroup(group, signal);
  }

  /** Resolves once no process is left, however long that takes. */
  async kill(): Promise<void> {
    // Looking takes time, and killing first would orphan children that only their parent gives away.
    for (const leader of this.#sessions) signalGroup(leader, 'SIGSTOP');
    for (let tries = 1; ; tries++) {
      this.signal('SIGKILL');
      if (this.gone) return;
      if (tries === STUCK_TRIES) warn(`coterie: waiting for process groups that cannot be killed: ${this.#groups()}`);
      await sleep(Math.min(tries, STUCK_TRIES) * LOOK_AGAIN_MS);
    }
  }

  #groups(): number[] {
    if (process.platform !== 'linux') return [...this.#sessions].filter((leader) => signalGroup(leader, 0));
    const strangers = new Set(youngerProcesses());
    const members = new Map<number, Process>();
    const hasMark = ({ pid }: Process) => MARKED_FILES.some((file) => readProc(pid, file).includes(this.#mark));
    const marked = new Set([...strangers].filter(hasMark));
    for (let before = -1; members.size > before; ) {
      before = members.size;
      for (const other of strangers) {
        if (!marked.has(other) && !members.has(other.parent) && !this.#sessions.has(other.session)) continue;
        strangers.delete(other);
        members.set(other.pid, other);
        this.#sessions.add(other.session);
      }
    }
    // The number of an empty session may be given to a stranger.
    this.#sessions = new Set([...members.values()].map(({ session }) => session));
    return [...new Set([...members.values()].map(({ group }) => group))];
  }
}

/** The living processes that this one could have started. */
function youngerProcesses(): Process[] {
  const self = describe(process.pid) as Process;
  return readdirSync('/proc')
    .flatMap((name) => (/^\d+$/.test(name) && describe(Number(name))) || [])
    .filter(({ startedAt, session }) => startedAt >= self.startedAt && session !== self.session);
}

function describe(pid: number): Process | undefined {
  const stat = readProc(pid, 'stat');
  // The second field is the name, which may hold anything. proc(5) numbers the fields from 1.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const field = (number: number) => Number(fields[number - 3]);
  // A process also shows as a zombie while other threads outlive its first.
  if (stat === '' || (fields[0] === 'Z' && field(20) <= 1) || fields[0] === 'X') return undefined;
  // The kernel gives no group for a process that it is taking apart.
  if (field(5) <= 1) return undefined;
  return { pid, parent: field(4), group: field(5), session: field(6), startedAt: field(22) };
}

/** Empty if the process has ended, or is another user's. */
function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'latin1');
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ESRCH', 'EACCES', 'EPERM')) return '';
    throw error;
  }
}

function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-group, signal);
  } catch {
    return false;
  }
}
