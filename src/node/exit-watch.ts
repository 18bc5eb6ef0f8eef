import type { Cancel, ExitWatcher } from '../../protocols/host.ts';
import { hasCode } from '../errors.ts';
import type { SealedStream } from './sealed-stream.ts';

/** A dying process may close this connection before its port. For how long, and how often, to try the port again. */
const CONFIRM_WITHIN_MS = 500;
const CONFIRM_EVERY_MS = 1;

export interface Watched {
  readonly id: string;
  readonly retryMs: number;
  call(onAnswer: (id: unknown) => void): SealedStream;
  /** On one host the kernel can be asked outright, which covers a process that dies before it is watched. */
  isDead?: (() => Promise<boolean>) | undefined;
}

/**
 * Holds an idle connection to a member. When a process ends, its kernel closes the connection in good order and then
 * refuses a new one; only both together prove an exit. Resets, refusals and time-outs alone are what firewalls make.
 */
export function watchExit(watched: Watched, { delayMs, onExit }: ExitWatcher): Cancel {
  let stream: SealedStream | undefined;
  let timer = setTimeout(attempt, 0);
  let closedAt = -Infinity;
  let cancelled = false;
  let pauseMs = CONFIRM_EVERY_MS;

  const confirming = () => performance.now() - closedAt < CONFIRM_WITHIN_MS;

  function cancel(): void {
    cancelled = true;
    clearTimeout(timer);
    stream?.socket.destroy();
  }

  function exit(): void {
    if (cancelled) return;
    cancel();
    onExit();
  }

  function attempt(afterClose = false): void {
    let answered = false;
    const current = watched.call((id) => {
      // Two processes cannot hold one port.
      if (id !== watched.id) return confirming() ? exit() : current.reset();
      answered = true;
      closedAt = -Infinity;
      pauseMs = CONFIRM_EVERY_MS;
    });
    stream = current;
    current.socket.on('error', (error) => {
      if (hasCode(error, 'ECONNREFUSED') && confirming()) exit();
      // A child may hold the port of a dead member for a while, and the call waits unanswered until it lets go.
      else if (afterClose && !answered && hasCode(error, 'ECONNRESET')) closedAt = performance.now();
    });
    current.socket.on('end', () => {
      if (!answered || cancelled) return;
      closedAt = performance.now();
      stream = undefined;
      const waitMs = delayMs();
      if (waitMs > 0) timer = setTimeout(attempt, waitMs, true);
      else attempt(true);
      current.socket.destroy();
    });
    current.socket.on('close', () => {
      if (cancelled || stream !== current) return;
      // The sockets of a dying process close one by one, so the first tries come quickly.
      if (!confirming()) pauseMs = Math.min(2 * pauseMs, watched.retryMs);
      timer = setTimeout(attempt, pauseMs);
      void watched.isDead?.().then((dead) => dead && exit());
    });
  }

  return cancel;
}
