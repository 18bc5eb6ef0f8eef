import { MAX_MEMBERS } from '../../protocols/settings.ts';
import { type HostPort, isLoopback, isMulticast, parseAddress } from '../common/addresses.ts';
import { A_NAME, readName } from '../common/names.ts';
import { invalid, isWhole } from '../common/options.ts';
import { expandHome } from '../common/paths.ts';
import { readDatabase } from './database.ts';
import type { Environment, MulticastOptions } from './options.ts';

// How each option is read. A value may come from code, or as text that a person typed into the environment.

export interface Field<T> {
  readonly variable?: string;
  readonly takes: string;
  /** Undefined if the value will not do. */
  read(value: unknown): T | undefined;
}

export const MAX_VOTERS = 15;
const MAX_DESCRIPTION_BYTES = 2048;

const readText = (value: unknown) => (typeof value === 'string' && value.trim()) || undefined;

function readInteger(value: unknown, least: number, most: number): number | undefined {
  const number = typeof value === 'string' && /^\s*\d+\s*$/.test(value) ? Number(value) : value;
  return isWhole(number, least, most) ? number : undefined;
}

function readFlag(value: unknown): boolean | undefined {
  const word = String(value).trim().toLowerCase();
  if (['true', 'on', 'yes', '1'].includes(word)) return true;
  return ['false', 'off', 'no', '0'].includes(word) ? false : undefined;
}

function readList<T>(
  value: unknown,
  readItem: (item: unknown) => T | undefined,
  separator = /[,\r\n]/,
): T[] | undefined {
  const items: unknown = typeof value === 'string' ? value.split(separator).filter((item) => item.trim()) : value;
  const read = Array.isArray(items) ? items.map((item) => readItem(item)) : [undefined];
  return read.includes(undefined) ? undefined : (read as T[]);
}

const nonEmpty = <T>(list: T[] | undefined) => (list?.length ? list : undefined);
const small = <T>(value: T) =>
  Buffer.byteLength(JSON.stringify(value ?? '')) <= MAX_DESCRIPTION_BYTES ? value : undefined;

function readSecret(value: unknown): string | undefined {
  const secret = readText(value);
  return secret !== undefined && secret.length >= 16 ? secret : undefined;
}

function readMulticast(value: unknown): MulticastOptions | false | undefined {
  const enabled = typeof value === 'object' ? undefined : readFlag(value);
  if (enabled !== undefined) return enabled && {};
  const typed = typeof value === 'string' ? parseAddress(value.trim()) : undefined;
  const given = typed ? { address: typed.host, port: typed.port || undefined } : value;
  if (typeof given !== 'object' || given === null || Array.isArray(given)) return undefined;
  const { address, port, ttl, ...unknown } = given as MulticastOptions;
  const good =
    Object.keys(unknown).length === 0 &&
    (address === undefined || isMulticast(String(address))) &&
    (port === undefined || isWhole(port, 1, 65_535)) &&
    (ttl === undefined || isWhole(ttl, 0, 255));
  return good ? { address, port, ttl } : undefined;
}

function readSeed(value: unknown): HostPort | undefined {
  return parseAddress(readText(value)?.toLowerCase() ?? '');
}

function readAdvertised(value: unknown): HostPort | undefined {
  const address = readSeed(value);
  const host = address?.host ?? '';
  return isLoopback(host) || isMulticast(host) || /^([0:.]+|\d+)$/.test(host) ? undefined : address;
}

function readMeta(value: unknown): Record<string, string> | undefined {
  const plain = typeof value === 'object' && value !== null && !(Symbol.iterator in value);
  return plain && Object.values(value).every((item) => typeof item === 'string') ? small({ ...value }) : undefined;
}

export const FIELDS = {
  name: { variable: 'COTERIE_NAME', takes: A_NAME, read: readName },
  bind: {
    variable: 'COTERIE_BIND',
    takes: "'loopback', an interface name, one of this host's addresses, or a CIDR range",
    read(value) {
      const bind = readText(value)?.replace(/^loopback$/i, 'loopback');
      return bind === '0.0.0.0' || bind === '::' ? undefined : bind;
    },
  },
  port: {
    variable: 'COTERIE_PORT',
    takes: 'a whole number from 0 to 65535',
    read: (value) => readInteger(value, 0, 65_535),
  },
  advertise: {
    variable: 'COTERIE_ADVERTISE',
    takes: 'the host, or host:port, at which other hosts reach this member',
    read: readAdvertised,
  },
  secret: {
    variable: 'COTERIE_SECRET',
    takes: 'a secret of at least 16 characters, or a list of up to 8, in which a comma or a line end separates',
    read(value) {
      const secrets = nonEmpty(readList(value, readSecret));
      return secrets && secrets.length <= 8 ? secrets : undefined;
    },
  },
  multicast: {
    variable: 'COTERIE_MULTICAST',
    takes: 'false, or a multicast address with a port and a ttl ({ address, port, ttl }, or as text address:port)',
    read: readMulticast,
  },
  seeds: {
    variable: 'COTERIE_SEEDS',
    takes: 'a list of host:port',
    read: (value) => readList(value, readSeed, /[\s,]/),
  },
  quorum: {
    variable: 'COTERIE_QUORUM',
    takes: `'kubernetes', 'seeds', or a whole number from 1 to ${MAX_MEMBERS}`,
    read: (value) =>
      (['kubernetes', 'seeds'] as const).find((word) => word === readText(value)?.toLowerCase()) ??
      readInteger(value, 1, MAX_MEMBERS),
  },
  database: {
    variable: 'COTERIE_DATABASE_URL',
    takes: 'a URL of the form postgres://user:password@host/database, a pg pool, or false',
    read: readDatabase,
  },
  voters: {
    variable: 'COTERIE_VOTERS',
    takes: `a list of 1 to ${MAX_VOTERS} different member names`,
    read(value) {
      const names = nonEmpty(readList(value, readName));
      return names && names.length <= MAX_VOTERS && new Set(names).size === names.length ? names : undefined;
    },
  },
  dataDir: {
    variable: 'COTERIE_DATA_DIR',
    takes: 'the path of a folder',
    read: (value) => readText(value) && expandHome(String(value).trim(), 'dataDir'),
  },
  roles: {
    takes: `a list of names, ${MAX_DESCRIPTION_BYTES} bytes in all`,
    read: (value) => small(readList(value, readName)),
  },
  meta: { takes: `an object of strings, ${MAX_DESCRIPTION_BYTES} bytes in all`, read: readMeta },
  failureTimeoutMs: {
    variable: 'COTERIE_FAILURE_TIMEOUT_MS',
    takes: 'a whole number of milliseconds from 100 to 3600000',
    read: (value) => readInteger(value, 100, 3_600_000),
  },
  arbiterLeaseMs: {
    variable: 'COTERIE_ARBITER_LEASE_MS',
    takes: 'a whole number of milliseconds from 500 to 3600000',
    read: (value) => readInteger(value, 500, 3_600_000),
  },
  maxDatagramBytes: {
    variable: 'COTERIE_MAX_DATAGRAM_BYTES',
    takes: 'a whole number from 512 to 65507',
    read: (value) => readInteger(value, 512, 65_507),
  },
  thread: { variable: 'COTERIE_THREAD', takes: 'true or false', read: readFlag },
  maxBlockedMs: {
    variable: 'COTERIE_MAX_BLOCKED_MS',
    takes: 'a whole number of milliseconds from 100 to 86400000',
    read: (value) => readInteger(value, 100, 86_400_000),
  },
  exitWatch: { variable: 'COTERIE_EXIT_WATCH', takes: 'true or false', read: readFlag },
  guest: { variable: 'COTERIE_GUEST', takes: 'true or false', read: readFlag },
} satisfies Record<string, Field<unknown>>;

/** Those that other parts of Coterie read or set. */
const OTHER_VARIABLES = 'CLUSTER DOMAIN_TOKEN DOMAIN_URL HOME LOG_LEVEL RUN_MARKS SCHEDULED_AT TOKEN';

/** A sentence on each variable that looks like ours and is not. Other programs may set such, so they are no error. */
export function strayVariables(environment: Environment): string[] {
  const known = Object.values<Field<unknown>>(FIELDS).map(({ variable }) => variable);
  known.push(...OTHER_VARIABLES.split(' ').map((name) => `COTERIE_${name}`));
  const stray = Object.keys(environment).filter((name) => /^COTERIE_/i.test(name) && !known.includes(name));
  return stray.map((name) => `${name} is set, but is no variable of Coterie's, and has no effect`);
}

/** Node makes a byte order mark in an env file, or a line with only a space, part of the next variable's name. */
export function refuseMangled(environment: Environment, meant = /COTERIE_\w+/): void {
  const mangled = new RegExp(`\\s(${meant.source})\\s*$|^(${meant.source})\\s+$`);
  for (const name of Object.keys(environment)) {
    const [, after, before] = mangled.exec(name) ?? [];
    if (!(after ?? before)) continue;
    // The rest of the name may be a line of the file, and so a secret.
    const stray = name.includes('\uFEFF') ? 'a byte order mark' : 'a stray space or line';
    throw invalid(`${after ?? before} would be missed, as its name has ${stray} in it. Remove that from the env file`);
  }
}
