// What this host's kernel says of an address and a port. No packet is sent, so no firewall or proxy can answer for it.

import { createSocket, type Socket } from 'node:dgram';
import { familyOf, type HostPort } from '../common/addresses.ts';
import { listInterfaces, type Nic, withZone } from './interfaces.ts';

/** A UDP socket for numeric addresses. The default lookup would put every bind and send off by a tick. */
export function numericSocket(family: 4 | 6, reuseAddr = false): Socket {
  return createSocket({ type: `udp${family}`, reuseAddr, lookup: (host, _, found) => found(null, host, family) });
}

/** Binds, and lets go in the same step. Returns the code of the error, if there is one. */
function tryBind({ host, port }: HostPort, whileBound?: (socket: Socket) => string | undefined): string | undefined {
  let code: string | undefined = 'PENDING';
  const socket = numericSocket(familyOf(host) === 6 ? 6 : 4);
  socket.on('listening', () => {
    code = whileBound?.(socket);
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

/** Whether this host still has the address. Unlike the list of interfaces, this tells that from a link that is down. */
export function hasAddress(nic: Nic): boolean {
  const host = withZone(nic.address, nic);
  // With ip_nonlocal_bind any address can be bound, but only a local one has a route to itself.
  const route = (socket: Socket) => {
    socket.connect(socket.address().port, host);
    try {
      socket.remoteAddress();
      return undefined;
    } catch {
      // Routing rules may hide that route.
      return listInterfaces().some(({ address }) => address === nic.address) ? undefined : 'EADDRNOTAVAIL';
    }
  };
  // A lack of file descriptors or of free ports says nothing about the address.
  return !['EADDRNOTAVAIL', 'ENODEV', 'EINVAL'].includes(tryBind({ host, port: 0 }, route) ?? '');
}
