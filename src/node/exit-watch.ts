import type { Cancel, ExitWatcher } from '../../protocols/host.ts';
import { hasCode } from '../common/errors.ts';
import type { SealedStream } from './sealed-stream.ts';

/** A dying process may close this connection before its port. The calls are counted, not timed, as we may stall. */
const CONFIRMING_CALLS = 8;
const UNREACHABLE_AFTER_RETRIES = 10;

export interface Watched {
  readonly id: string;
  readonly retryMs: number;
  call(onAnswer: (id: unknown) => void): SealedStream;
  /** The member runs, or it would have left the view, but a firewall hides its port. */
  onUnreachable(): void;
  /** On one host the kernel can be asked outright, which covers a process that dies before it is watched. */
  isDead?: (() => Promise<boolean>) | undefined;
}

/**
 * Holds an idle connection to a member. When a process ends, its kernel closes the connection in good order and then
 * refuses a new one; only both together prove an exit. Resets, refusals and time-outs alone are what firewalls make.
 */
export function watchExit(watched: Watched, { delayMs, onExit }: ExitWatcher): Cancel {
  const unanswered = setTimeout(watched.onUnreachable, UNREACHABLE_AFTER_RETRIES * watched.retryMs);
  let stream: SealedStream | undefined;
  let timer = setTimeout(attempt, 0);
  let confirmingCalls = 0;
  let pauseMs = 1;
  let cancelled = false;

  function cancel(): void {
    cancelled = true;
    clearTimeout(timer);
    clearTimeout(unanswered);
    stream?.socket.destroy();
  }

  function exit(): void {
    if (cancelled) return;
    cancel();
    onExit();
  }

  function attempt(): void {
    const confirms = confirmingCalls-- > 0;
    let answered = false;
    const current = watched.call((id) => {
      // Two processes cannot hold one port.
      if (id !== watched.id) return confirms ? exit() : current.reset();
      clearTimeout(unanswered);
      answered = true;
      confirmingCalls = 0;
      pauseMs = 1;
    });
    stream = current;
    current.socket.on('error', (error) => confirms && hasCode(error, 'ECONNREFUSED') && exit());
    current.socket.on('end', () => {
      if (!answered || cancelled) return;
      confirmingCalls = CONFIRMING_CALLS;
      stream = undefined;
      const waitMs = delayMs();
      if (waitMs > 0) timer = setTimeout(attempt, waitMs);
      else attempt();
      current.socket.destroy();
    });
    current.socket.on('close', () => {
      if (cancelled || stream !== current) return;
      timer = setTimeout(attempt, pauseMs);
      pauseMs = Math.min(2 * pauseMs, watched.retryMs);
      void watched.isDead?.().then((dead) => dead && exit());
    });
  }

  return cancel;
}
