import { type ChildProcess, spawn } from 'node:child_process';
import { setImmediate } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Family } from './family.ts';
import { markedCommand, markedEnvironment, newMark } from './mark.ts';
import { EXPIRED, hostNow, KILLED, type Order, type Outcome, type Program, type Report } from './messages.ts';

const GUARD = fileURLToPath(new URL('guard.js', import.meta.url));
const LONGEST_TICK_MS = 100;

/** The right to run the program once. */
export interface Right {
  /** Fires when the program should stop. The right itself may last until it has. */
  readonly signal: AbortSignal;
  /** How long it is certain to last. */
  remainingMs(): number;
  /** The time from SIGTERM to SIGKILL when it runs out. If it is taken away, the program gets no more than was certain. */
  readonly noticeMs: number;
  /** Descriptors whose closing tells the others that they may go on. */
  readonly sockets: readonly number[];
}

/** One run of the program, as the wrapper sees it. The guard does the work, and this stands in if the guard fails. */
export class Execution {
  /** Resolves once all the program's processes are gone. */
  readonly ended: Promise<Outcome>;
  readonly #right: Right;
  readonly #guard: ChildProcess;
  readonly #family: Family;
  #stage: 'preparing' | 'running' | 'called-off' = 'preparing';
  #deadline = -Infinity;
  #outcome: Outcome | undefined;
  #expired = false;

  constructor(program: Program, right: Right) {
    const mark = newMark();
    this.#right = right;
    this.#family = new Family(mark);
    // The guard has the mark too, so the program has it from the moment of its fork. NODE_OPTIONS is not for the guard.
    this.#guard = spawn(...markedCommand(process.execPath, [GUARD], mark), {
      env: markedEnvironment({ ...program.env, NODE_OPTIONS: undefined }, mark),
      stdio: ['inherit', 'inherit', 'inherit', 'ipc', ...right.sockets],
      detached: true,
    });
    this.#guard.on('message', (report: Report) => {
      if (report.type === 'started') this.#family.adopt(report.pid);
      else if (report.type === 'ended') this.#outcome = report.outcome;
      else this.#start({ ...program, env: markedEnvironment(program.env, mark) }, mark);
    });
    this.ended = this.#watch();
  }

  /** Asks the program to end, and has it killed after its time of grace. */
  stop(signal: NodeJS.Signals): void {
    if (this.#stage === 'running') return this.#order({ type: 'stop', signal });
    this.#stage = 'called-off';
    this.#outcome = { type: 'exited', code: 0 };
    this.#guard.kill('SIGKILL');
  }

  signal(signal: NodeJS.Signals): void {
    if (this.#stage === 'running') this.#order({ type: 'signal', signal });
  }

  #start(program: Program, mark: string): void {
    if (this.#stage !== 'preparing') return;
    const { noticeMs } = this.#right;
    this.#stage = 'running';
    this.#deadline = hostNow() + this.#right.remainingMs();
    this.#order({ type: 'start', program, mark, noticeMs, deadline: this.#deadline });
  }

  async #watch(): Promise<Outcome> {
    const { signal, noticeMs } = this.#right;
    const onAbort = () => {
      this.stop('SIGTERM');
      void this.#tick();
    };
    signal.addEventListener('abort', onAbort);
    const ticker = setInterval(() => this.#tick(), Math.min(noticeMs / 2, LONGEST_TICK_MS));
    const failure = await new Promise<string>((resolve) => {
      this.#guard.on('error', ({ message }) => resolve(message));
      this.#guard.once('close', (code, signal) => resolve(signal ?? `exit code ${code}`));
    });
    clearInterval(ticker);
    signal.removeEventListener('abort', onAbort);
    if (this.#outcome) return this.#outcome;
    await this.#family.kill();
    return { type: 'cut-short', code: KILLED, why: this.#expired ? EXPIRED : `its guard failed (${failure})` };
  }

  async #tick(): Promise<void> {
    // Should anyone have paused it.
    this.#guard.kill('SIGCONT');
    if (this.#stage !== 'running' || this.#expired) return;
    const now = hostNow();
    const remainingMs = this.#right.remainingMs();
    this.#deadline = remainingMs > 0 ? now + remainingMs : Math.min(this.#deadline, now + this.#right.noticeMs);
    this.#order({ type: 'deadline', deadline: this.#deadline });
    if (now < this.#deadline) return;

    // After a pause the guard's report waits to be read, and the program's process ids may be others' by now.
    this.#expired = true;
    await setImmediate();
    if (this.#outcome) return;
    await this.#family.kill();
    this.#guard.kill('SIGKILL');
  }

  /** A guard that cannot be told has ended, and `#watch` sees to that. */
  #order(order: Order): void {
    if (this.#guard.connected) this.#guard.send(order, () => {});
  }
}
