import { setTimeout as delay } from 'node:timers/promises';
import type { Config } from '../channel/config.ts';
import { formatAddress, parseAddress } from '../common/addresses.ts';
import { CoterieError, hasCode } from '../common/errors.ts';
import type { Datagrams } from './datagrams.ts';
import { type Nic, withZone } from './interfaces.ts';
import { Seeds } from './seeds.ts';
import type { TcpListener } from './tcp-listener.ts';

const TRIES = 30;
const RETRY_MS = 100;
const ADVERTISE_LOOKUP_MS = 10_000;

/** The IP address at which others reach this host. A name in `advertise` is resolved once, as a member's address is fixed. */
export async function ownHostOf(
  { advertise }: Pick<Config, 'advertise'>,
  nic: Nic,
  signal?: AbortSignal,
): Promise<string> {
  if (!advertise) return nic.address;
  const { addresses, failed, unreachable } = await Seeds.resolveOnce(
    [advertise],
    nic.address,
    ADVERTISE_LOOKUP_MS,
    signal,
  );
  const only = addresses.length === 1 && unreachable.length === 0 && parseAddress(addresses[0] as string);
  if (only) return only.host;
  const fault = failed[0]?.why ?? `it stands for ${addresses.map((address) => parseAddress(address)?.host).join(', ')}`;
  const needed = `one IPv${nic.family} address that other hosts can reach`;
  throw new CoterieError('NETWORK', `advertise must name ${needed}, and ${advertise.host} does not: ${fault}`);
}

/** Binds one port number for both UDP and TCP. `make` gives new sockets for each try. */
export async function bindPort(
  port: number,
  nic: Nic,
  make: () => { datagrams: Datagrams; listener: TcpListener },
): Promise<ReturnType<typeof make>> {
  const host = withZone(nic.address, nic);
  for (let tries = 1; ; tries++) {
    const { datagrams, listener } = make();
    try {
      // Windows hands out ports in order, and reserves long runs of them for one protocol. So each gets to choose.
      if (tries % 2 === 1) await datagrams.bind(port).then(() => listener.listen(host, datagrams.port));
      else await listener.listen(host, port).then(() => datagrams.bind(listener.port));
      return { datagrams, listener };
    } catch (cause) {
      await Promise.all([datagrams.close(), listener.close()]);
      if (tries < TRIES && port === 0 && hasCode(cause, 'EADDRINUSE', 'EACCES')) continue;
      // A new IPv6 address is listed before it may be used, and another member may be trying whether this port is free.
      const passing = hasCode(cause, 'EADDRNOTAVAIL') ? nic.family === 6 : hasCode(cause, 'EADDRINUSE') && tries === 1;
      if (tries === TRIES || !passing) {
        const where = `${formatAddress(nic.address, port)} on ${nic.name}`;
        const help = hasCode(cause, 'EADDRINUSE') ? '. A script beside a running member needs the option guest' : '';
        throw new CoterieError('NETWORK', `Cannot listen at ${where}: ${(cause as Error).message}${help}`, { cause });
      }
      await delay(RETRY_MS);
    }
  }
}
