import { subscribe } from 'node:diagnostics_channel';
import type { Server } from 'node:net';

/**
 * Returns a function that gives the descriptors on which this process has begun to listen since: a member's port, its
 * place among the local members and the lock on its data folder. Others take the member for dead only once those close.
 */
export function trackListeningSockets(): () => number[] {
  const servers = new Set<Server & { _handle?: { fd: number } | null }>();
  subscribe('tracing:net.server.listen:asyncEnd', (message) => servers.add((message as { server: Server }).server));
  return () => [...servers].flatMap((server) => server._handle?.fd ?? []);
}
