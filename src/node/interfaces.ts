import { BlockList, SocketAddress } from 'node:net';
import { networkInterfaces } from 'node:os';
import type { Config } from '../channel/config.ts';
import { familyOf, isLinkLocal, isLoopback } from '../common/addresses.ts';
import { CoterieError } from '../common/errors.ts';

/** One address of a network interface. */
export interface Nic {
  readonly name: string;
  readonly address: string;
  readonly family: 4 | 6;
  /** The system's number for the interface. Node shows it only if that has a link-local IPv6 address. */
  readonly index?: number | undefined;
}

/** The settings that decide which address a member binds. */
export type Binding = Pick<Config, 'bind' | 'advertise' | 'multicast' | 'seeds'>;

/** Those that are up: IPv4 first, and link-local addresses last. */
export function listInterfaces(): Nic[] {
  const all = Object.entries(networkInterfaces()).flatMap(([name, infos = []]) => {
    const index = infos.find(({ scopeid }) => scopeid)?.scopeid;
    return infos.map(({ address, family }): Nic => ({ name, address, family: family === 'IPv4' ? 4 : 6, index }));
  });
  return all.sort((a, b) => Number(isLinkLocal(a.address)) - Number(isLinkLocal(b.address)) || a.family - b.family);
}

/** The address that `bind` stands for now. It throws if there is none. */
export function chooseInterface(binding: Binding): Nic {
  const { bind } = binding;
  // The whole of 127/8 answers, though the system lists one address of it.
  if (isLoopback(bind)) {
    const address = familyOf(bind) ? bind : bind.startsWith('::1') ? '::1' : '127.0.0.1';
    return { name: 'loopback', address, family: familyOf(address) === 6 ? 6 : 4 };
  }
  const nics = listInterfaces();
  const nic = findInterface(binding, nics);
  if (nic) return nic;
  const named = nics.filter(({ name }) => name.toLowerCase() === bind.toLowerCase());
  const lack = named.every(({ address }) => isLinkLocal(address))
    ? 'has only a link-local address, as before DHCP has answered. Start once it has another, or give that address as bind'
    : `has no IPv${familyWanted(binding)} address, which the seeds, multicast or advertise call for`;
  const fault = named[0] ? `${named[0].name} ${lack}` : `No interface that is up matches bind ${JSON.stringify(bind)}`;
  throw new CoterieError('NETWORK', `${fault}. ${describeInterfaces()}`);
}

/** Off loopback. A link-local address is what an interface has before its real one, so `bind` must ask for it. */
export function findInterface(binding: Binding, nics: readonly Nic[]): Nic | undefined {
  const { bind } = binding;
  const [, base = '', zone, bits] = /^\[?([^%/\]]+)(?:%([^/\]]+))?\]?(?:\/(\d+))?$/.exec(bind) ?? [];
  const usable = nics.filter(({ address }) => !isLoopback(address) && (isLinkLocal(base) || !isLinkLocal(address)));
  const family = familyOf(base);
  const length = family === 4 ? 32 : 128;
  if (family === 0 || Number(bits ?? 0) > length) {
    const wanted = familyWanted(binding);
    return usable.find((nic) => nic.name.toLowerCase() === bind.toLowerCase() && nic.family === (wanted ?? nic.family));
  }
  const type = family === 4 ? 'ipv4' : 'ipv6';
  const range = new BlockList();
  range.addSubnet(base, Number(bits ?? length), type);
  const inZone = ({ name, index }: Nic) => zone === undefined || zone === name || zone === `${index}`;
  return usable.find((nic) => nic.family === family && range.check(nic.address, type) && inZone(nic));
}

/** An interface may have both kinds of address. The other settings decide, if their addresses are all of one. */
function familyWanted({ advertise, multicast, seeds }: Binding): number | undefined {
  const hosts = [advertise?.host, multicast ? multicast.address : undefined, ...seeds.map(({ host }) => host)];
  const [family, other] = new Set(hosts.map((host) => familyOf(host ?? '')).filter(Boolean));
  return other ? undefined : family;
}

/** A sentence for an error. */
export function describeInterfaces(): string {
  return `There are: ${listInterfaces()
    .map(({ name, address }) => `${name} (${address})`)
    .join(', ')}`;
}

/** How an IPv6 address names its interface. On Windows libuv takes only a number, and elsewhere only a name. */
export function zoneOf({ name, index = 0 }: Nic): string {
  return process.platform === 'win32' ? `%${index}` : `%${name}`;
}

/** A link-local IPv6 address means nothing without the interface to use it on. */
export function withZone(address: string, nic: Nic): string {
  return address.includes(':') && isLinkLocal(address) ? address + zoneOf(nic) : address;
}

/** One address has many spellings in IPv6. */
export function canonical(address: string): string {
  return familyOf(address) === 6
    ? new SocketAddress({ address: address.split('%')[0], family: 'ipv6' }).address
    : address;
}
