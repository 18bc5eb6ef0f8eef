import { isIP } from 'node:net';

export interface HostPort {
  readonly host: string;
  readonly port: number;
}

export function formatAddress(host: string, port: number): string {
  // A zone names an interface of one host, and means nothing to the others.
  return host.includes(':') ? `[${host.split('%')[0]}]:${port}` : `${host}:${port}`;
}

/** Reads `host`, `host:port`, an IPv6 address, or `[address]:port`. The port is 0 if there is none. */
export function parseAddress(text: string): HostPort | undefined {
  if (isIP(text) === 6) return { host: text, port: 0 };
  const [, bracketed, plain, digits] = /^(?:\[([^\]]+)\]|([\w.-]+))(?::(\d{1,5}))?$/.exec(text) ?? [];
  const host = bracketed ?? plain;
  const port = Number(digits ?? 0);
  if (host === undefined || port > 65_535 || (bracketed !== undefined && isIP(bracketed) !== 6)) return undefined;
  return { host, port };
}

/** For an address, a range, a host name or an interface name. */
export function isLoopback(name: string): boolean {
  return /^(loopback|localhost|lo0?|127(\.\d+){3}(\/\d+)?|::1(\/128)?)$/i.test(name);
}

export function isMulticast(address: string): boolean {
  return isIP(address) === 6 ? /^ff/i.test(address) : isIP(address) === 4 && /^2(2[4-9]|3\d)\./.test(address);
}
