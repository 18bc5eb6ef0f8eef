import { BlockList, SocketAddress } from 'node:net';
import { networkInterfaces } from 'node:os';
import { familyOf, isLoopback } from '../common/addresses.ts';
import { CoterieError } from '../common/errors.ts';

export interface Nic {
  readonly name: string;
  readonly address: string;
  readonly family: 4 | 6;
}

const isLinkLocal = (address: string) => /^fe[89ab]/i.test(address);

/** IPv4 first, and link-local addresses last. */
export function listInterfaces(): Nic[] {
  const all = Object.entries(networkInterfaces()).flatMap(([name, infos = []]) =>
    infos.map(({ address, family }): Nic => ({ name, address, family: family === 'IPv4' ? 4 : 6 })),
  );
  return all.sort((a, b) => a.family - b.family || Number(isLinkLocal(a.address)) - Number(isLinkLocal(b.address)));
}

export function chooseInterface(bind: string): Nic {
  // The whole of 127/8 answers, though the system lists one address of it.
  if (isLoopback(bind)) {
    const address = familyOf(bind) ? bind : bind.startsWith('::1') ? '::1' : '127.0.0.1';
    return { name: 'loopback', address, family: familyOf(address) === 6 ? 6 : 4 };
  }
  const matches = matcherFor(bind);
  const nic = listInterfaces().find((candidate) => matches(candidate) && !isLoopback(candidate.address));
  if (nic) return nic;
  throw new CoterieError(
    'NETWORK',
    `No interface that is up matches bind ${JSON.stringify(bind)}. ${describeInterfaces()}`,
  );
}

export function describeInterfaces(): string {
  return `There are: ${listInterfaces()
    .map(({ name, address }) => `${name} (${address})`)
    .join(', ')}`;
}

/** A link-local address means nothing without the interface to use it on. */
export function withZone(address: string, nic: Nic): string {
  return isLinkLocal(address) ? `${address}%${nic.name}` : address;
}

/** One address has many spellings in IPv6. */
export function canonical(address: string): string {
  return familyOf(address) === 6
    ? new SocketAddress({ address: address.split('%')[0], family: 'ipv6' }).address
    : address;
}

function matcherFor(bind: string): (nic: Nic) => boolean {
  const [, base = '', zone, bits] = /^\[?([^%/\]]+)(?:%([^/\]]+))?\]?(?:\/(\d+))?$/.exec(bind) ?? [];
  const family = familyOf(base);
  const length = family === 4 ? 32 : 128;
  if (family === 0 || Number(bits ?? 0) > length) return ({ name }) => name.toLowerCase() === bind.toLowerCase();
  const type = family === 4 ? 'ipv4' : 'ipv6';
  const range = new BlockList();
  range.addSubnet(base, Number(bits ?? length), type);
  return (nic) => nic.family === family && range.check(nic.address, type) && (zone ?? nic.name) === nic.name;
}
