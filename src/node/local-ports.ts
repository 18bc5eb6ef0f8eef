// What this host's kernel says of an address and a port. No packet is sent, so no firewall or proxy can answer for it.

import { createSocket, type Socket } from 'node:dgram';
import { familyOf, type HostPort } from '../common/addresses.ts';

/** A UDP socket for numeric addresses. The default lookup would put every bind and send off by a tick. */
export function numericSocket(family: 4 | 6, reuseAddr = false): Socket {
  return createSocket({ type: `udp${family}`, reuseAddr, lookup: (host, _, found) => found(null, host, family) });
}

/** Binds and lets go in one step. Returns the code of the error, if there is one. */
function tryBind({ host, port }: HostPort): string | undefined {
  let code: string | undefined = 'PENDING';
  const socket = numericSocket(familyOf(host) === 6 ? 6 : 4);
  socket.on('listening', () => {
    code = undefined;
  });
  socket.on('error', (error: NodeJS.ErrnoException) => {
    code = error.code ?? 'UNKNOWN';
  });
  socket.bind({ address: host, port, exclusive: true }).close();
  return code;
}

/** A member holds its UDP port for as long as it may act, also while paused. So a free port proves that it has ended. */
export function isPortFree(address: HostPort): boolean {
  return tryBind(address) === undefined;
}
