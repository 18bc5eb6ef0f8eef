import type { Cancel, ExitWatcher } from '../../protocols/host.ts';
import { hasCode } from '../common/errors.ts';
import type { SealedStream } from './sealed-stream.ts';
import type { Route } from './tcp-listener.ts';

/** A dying process may close this connection before its port. The calls are counted, not timed, as we may stall. */
const CONFIRMING_CALLS = 8;
const UNREACHABLE_AFTER_RETRIES = 10;

/** The member to be watched. */
export interface Watched {
  readonly id: string;
  readonly retryMs: number;
  /** It is known to share this host's kernel, as all members on loopback do. */
  readonly onThisHost: boolean;
  call(onAnswer: (id: unknown, route: Route) => void): SealedStream;
  /** Whether this host's kernel has the member's address and port free. */
  isPortFree(): boolean;
  /** The member runs, or it would have left the view, but a firewall hides its port. */
  onUnreachable(): void;
  /** A proxy or NAT is in between, so no exit can be proved. */
  onIndirect(): void;
}

/**
 * Holds an idle connection to a member. When a process ends, its kernel closes the connection in good order and then
 * refuses a new one; only both together prove an exit. Resets, refusals and time-outs alone are what firewalls make,
 * and a proxy that ends makes both, so they count only on a direct connection. Of a member on this host the kernel is
 * asked outright, which proves an exit however the connection ended.
 */
export function watchExit(watched: Watched, { onSign, onExit }: ExitWatcher): Cancel {
  const unanswered = setTimeout(watched.onUnreachable, UNREACHABLE_AFTER_RETRIES * watched.retryMs);
  let stream: SealedStream | undefined;
  /** Its other end has closed. Closing ours costs as much as a step of the view change, so it waits for `cancel`. */
  let ended: SealedStream | undefined;
  let timer = setTimeout(attempt, 0);
  let { onThisHost } = watched;
  let confirmingCalls = 0;
  let pauseMs = 1;
  let cancelled = false;

  function cancel(): void {
    cancelled = true;
    clearTimeout(timer);
    clearTimeout(unanswered);
    stream?.socket.destroy();
    ended?.socket.destroy();
  }

  function exit(): void {
    if (cancelled) return;
    cancelled = true;
    clearTimeout(unanswered);
    onExit();
  }

  function retry(): void {
    if (cancelled) return;
    if (onThisHost && watched.isPortFree()) exit();
    else attempt();
  }

  function attempt(): void {
    const confirms = confirmingCalls-- > 0;
    let direct = false;
    const current = watched.call((id, route) => {
      // Two processes cannot hold one port.
      const replaced = onThisHost ? route === 'local' : confirms && route !== 'indirect';
      if (id !== watched.id) return replaced ? exit() : current.reset();
      clearTimeout(unanswered);
      direct = route !== 'indirect';
      onThisHost ||= route === 'local';
      confirmingCalls = 0;
      pauseMs = 1;
      current.socket.allowHalfOpen = direct;
      if (!direct) watched.onIndirect();
    });
    stream = current;
    current.socket.on('error', (error) => confirms && hasCode(error, 'ECONNREFUSED') && exit());
    current.socket.on('end', () => {
      if (!direct || cancelled) return;
      confirmingCalls = CONFIRMING_CALLS;
      stream = undefined;
      ended?.socket.destroy();
      ended = current;
      onSign(retry);
    });
    current.socket.on('close', () => {
      if (cancelled || stream !== current) return;
      timer = setTimeout(retry, pauseMs);
      pauseMs = Math.min(2 * pauseMs, watched.retryMs);
    });
  }

  return cancel;
}
