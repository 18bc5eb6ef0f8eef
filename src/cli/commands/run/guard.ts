// The guard is the program's parent, in a session of its own. It kills the program at a deadline that the wrapper
// keeps moving, so a wrapper that is paused or dead needs to do nothing. It exits once all the program's processes
// are gone, and until then holds the wrapper's listening sockets open.
import { type ChildProcess, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { constants } from 'node:os';
import { systemClock } from '../../../common/clock.ts';
import { Family } from './family.ts';
import {
  EXPIRED,
  hostNow,
  KILLED,
  type Order,
  OTHER_SIGNALS,
  type Outcome,
  type Report,
  STOP_SIGNALS,
} from './messages.ts';

/** Timers stand still while the machine is suspended, so none is set for longer. */
const LONGEST_NAP_MS = 100;
const AWAIT_CHILDREN_MS = 10;
const NO_INTERPRETER = 'its first line names an interpreter that was not found, or ends in CRLF';

type Start = Extract<Order, { type: 'start' }>;

class Guard {
  readonly #start: Start;
  readonly #family: Family;
  #child: ChildProcess | undefined;
  #code: number | undefined;
  #deadline = -Infinity;
  /** Finite once the processes have been asked to stop. */
  #graceEndsAt = Infinity;
  #expired = false;
  #killing = false;
  #timer: NodeJS.Timeout | undefined;

  constructor(start: Start) {
    this.#start = start;
    this.#family = new Family(start.mark);
    this.#setDeadline(start.deadline);
  }

  launch(): void {
    const { file, args, env } = this.#start.program;
    if (this.#expiring) return end({ type: 'cut-short', code: KILLED, why: EXPIRED });
    const missing = file.includes('/') && existsSync(file) ? NO_INTERPRETER : 'it was not found';
    const refuse = ({ code }: NodeJS.ErrnoException) => {
      const why = { ENOENT: missing, EACCES: 'it is not executable' }[code as string] ?? `${code}`;
      end({ type: 'unstartable', code: code === 'ENOENT' ? 127 : 126, why });
    };
    try {
      this.#child = spawn(file, args, { env, stdio: 'inherit', detached: true }).once('error', refuse);
    } catch (error) {
      return refuse(error as Error);
    }
    const { pid } = this.#child;
    if (pid === undefined) return;
    this.#family.adopt(pid);
    report({ type: 'started', pid });
    this.#child.off('error', refuse).on('error', () => {});
    this.#child.once('exit', (code, signal) => {
      this.#code = code ?? 128 + constants.signals[signal as NodeJS.Signals];
      if (this.#graceEndsAt === Infinity) this.#stop('SIGTERM');
      this.#review();
    });
    this.#review();
  }

  obey(order: Order): void {
    if (order.type === 'deadline') this.#setDeadline(order.deadline);
    else if (order.type === 'stop') this.#stop(order.signal);
    else if (order.type === 'signal') this.#child?.kill(order.signal);
    this.#review();
  }

  kill(): void {
    if (this.#killing) return;
    this.#killing = true;
    void this.#family.kill().then(() => this.#end());
  }

  get #expiring(): boolean {
    return systemClock.now() >= this.#deadline - this.#start.noticeMs;
  }

  /** Kept on the clock that counts suspend. */
  #setDeadline(deadline: number): void {
    this.#deadline = systemClock.now() + deadline - hostNow();
  }

  #stop(signal: NodeJS.Signals): void {
    this.#graceEndsAt = Math.min(this.#graceEndsAt, systemClock.now() + this.#start.program.graceMs);
    this.#family.signal(signal);
  }

  #review(): void {
    clearTimeout(this.#timer);
    if (this.#killing || this.#child?.pid === undefined) return;
    if (this.#expiring && this.#graceEndsAt === Infinity) {
      this.#expired = true;
      this.#stop('SIGTERM');
    }
    const stopping = this.#graceEndsAt < Infinity;
    const dueAt = stopping ? Math.min(this.#deadline, this.#graceEndsAt) : this.#deadline - this.#start.noticeMs;
    const leftMs = dueAt - systemClock.now();
    if (stopping && leftMs <= 0) return this.kill();
    if (this.#code !== undefined && this.#family.gone) return this.#end();
    const napMs = this.#code === undefined ? LONGEST_NAP_MS : AWAIT_CHILDREN_MS;
    this.#timer = setTimeout(() => this.#review(), Math.max(0, Math.min(dueAt - systemClock.now(), napMs)));
  }

  #end(): void {
    const code = this.#code ?? KILLED;
    end(this.#expired ? { type: 'cut-short', code, why: EXPIRED } : { type: 'exited', code });
  }
}

/** With a callback, a wrapper that has died causes no error. */
function report(message: Report, sent: () => void = () => {}): void {
  process.send?.(message, sent);
}

function end(outcome: Outcome): void {
  report({ type: 'ended', outcome }, () => process.exit());
}

// Neither `pkill node` nor `pkill -f coterie` may take the guard along with the wrapper.
process.title = 'run-guard';
// A service manager signals every process of a unit. It is for the wrapper to say what that means.
for (const signal of [...STOP_SIGNALS, ...OTHER_SIGNALS]) process.on(signal, () => {});

let guard: Guard | undefined;
process.on('message', (order: Order) => {
  if (order.type !== 'start') return guard?.obey(order);
  guard = new Guard(order);
  guard.launch();
});
process.on('disconnect', () => guard?.kill());
report({ type: 'ready' });
