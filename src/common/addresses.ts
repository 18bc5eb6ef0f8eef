import { isIPv4, isIPv6 } from 'node:net';

export interface HostPort {
  readonly host: string;
  readonly port: number;
}

/** As `net.isIP`, whose pattern for IPv6 takes milliseconds to compile: a fifth of a join. */
export function familyOf(text: string): 0 | 4 | 6 {
  if (text.indexOf(':') === text.lastIndexOf(':')) return isIPv4(text) ? 4 : 0;
  return isIPv6(text) ? 6 : 0;
}

export function formatAddress(host: string, port: number): string {
  // A zone names an interface of one host, and means nothing to the others.
  return host.includes(':') ? `[${host.split('%')[0]}]:${port}` : `${host}:${port}`;
}

/** Reads `host`, `host:port`, an IPv6 address, or `[address]:port`. The port is 0 if there is none. */
export function parseAddress(text: string): HostPort | undefined {
  if (familyOf(text) === 6) return { host: text, port: 0 };
  const [, bracketed, plain, digits] = /^(?:\[([^\]]+)\]|([\w.-]+))(?::(\d{1,5}))?$/.exec(text) ?? [];
  const host = bracketed ?? plain;
  const port = Number(digits ?? 0);
  if (host === undefined || port > 65_535 || (bracketed !== undefined && familyOf(bracketed) !== 6)) return undefined;
  return { host, port };
}

/** For an address, a range, a host name or an interface name. */
export function isLoopback(name: string): boolean {
  return /^(loopback|localhost|lo0?|127(\.\d+){3}(\/\d+)?|::1(\/128)?)$/i.test(name);
}

/** Such an address is valid on one link only, and a host gives it to itself. */
export function isLinkLocal(address: string): boolean {
  return /^(fe[89ab][\da-f]:|169\.254\.)/i.test(address);
}

export function isMulticast(address: string): boolean {
  return familyOf(address) === 6 ? /^ff/i.test(address) : familyOf(address) === 4 && /^2(2[4-9]|3\d)\./.test(address);
}

export function describeSeed({ host, port }: HostPort): string {
  return port === 0 ? host : formatAddress(host, port);
}
