import { inspect } from 'node:util';
import clean from 'semver/functions/clean.js';
import { isLoopback } from '../common/addresses.ts';
import { invalid, isWhole, refuseUnknown } from '../common/options.ts';
import type { AnyChannel } from '../services/service.ts';
import { isObject } from './config/config.ts';
import { tokenFor } from './http/token.ts';
import { objectionToFixed, type Role } from './master/election.ts';

/** Where the management interface listens, and whom it lets in. */
export interface HttpOptions {
  /** 0 takes any free one. */
  port: number;
  /** The address to listen on. By default 127.0.0.1. */
  host?: string | undefined;
  /** At least 16 characters. By default COTERIE_DOMAIN_TOKEN, or on loopback one in the user's own folder. */
  token?: string | undefined;
  /** Listen also while not master, and answer 503. */
  standby?: boolean | undefined;
  /** What other hosts give as this master's URL. By default made from the address and the port. */
  url?: string | undefined;
}

/** The options of a `DomainHost`. */
export interface DomainOptions {
  /** This host can be elected master, once it is one of the cluster's voters. */
  candidate?: boolean | undefined;
  /** This host is the one master, and the channel's only voter. */
  fixed?: boolean | undefined;
  /** The version of this host's software, as semver. By default 0.0.0. */
  version?: string | undefined;
  /** Parts of the configuration that an ordinary host leaves out: `'groups.batch'`, or a list of keys. */
  ignore?: readonly (string | readonly string[])[] | undefined;
  /** Keep a copy of the configuration and its content in `dataDir`. Candidates always do. */
  backup?: boolean | undefined;
  /** Keep a copy, and start from it when no master answers. */
  cached?: boolean | undefined;
  /** With `fixed`: make the backup in `dataDir` the domain's configuration. */
  promote?: boolean | undefined;
  /**
   * The path of a configuration file to push into the domain. This host ignores `cached`, and wins the first election
   * even if it is stale. Its start fails instead if a running candidate has seen a master, another has the option too,
   * a newer version is in the domain, or no running host has the file's content.
   */
  electFirst?: string | undefined;
  /** The management interface. By default there is none. */
  http?: HttpOptions | undefined;
  /** How long content stays once no configuration refers to it. By default an hour. A failover starts it anew. */
  keepUnusedMs?: number | undefined;
  /** The largest upload. By default 2 GiB. A large file stops when less than 64 MiB of the disk are left. */
  maxContentBytes?: number | undefined;
}

/** `HttpOptions`, checked and with their defaults. */
export interface HttpSettings {
  readonly port: number;
  readonly host: string;
  readonly token: string;
  readonly standby: boolean;
  readonly url: string | undefined;
}

/** `DomainOptions`, checked and with their defaults. */
export interface Settings {
  readonly role: Role;
  readonly version: string;
  readonly ignored: readonly (readonly string[])[];
  /** Set if this host keeps a copy. */
  readonly dataDir: string | undefined;
  readonly cached: boolean;
  readonly promote: boolean;
  readonly electFirst: string | undefined;
  readonly http: HttpSettings | undefined;
  readonly keepUnusedMs: number;
  readonly maxContentBytes: number;
}

type Check = [takes: string, holds: (value: unknown) => unknown];

const isText = (value: unknown): value is string => typeof value === 'string' && value.trim() !== '';
const isKeys = (path: unknown) => Array.isArray(path) && path.length > 0 && path.every(isText);
const keysOf = (path: unknown) => (typeof path === 'string' ? path.split('.').map((key) => key.trim()) : path);
const FLAG: Check = ['true or false', (value) => typeof value === 'boolean'];
const whole = (least: number, most: number): Check => [
  `a whole number from ${least} to ${most}`,
  (value) => isWhole(value, least, most),
];

const OPTIONS: Record<keyof DomainOptions, Check> = {
  candidate: FLAG,
  fixed: FLAG,
  version: ['a semantic version, such as 1.2.0', (value) => isText(value) && clean(value)],
  ignore: [
    "a list of paths, such as ['groups.batch']",
    (paths) => Array.isArray(paths) && paths.map(keysOf).every(isKeys),
  ],
  backup: FLAG,
  cached: FLAG,
  promote: FLAG,
  electFirst: ['the path of a configuration file', isText],
  http: ['an object with a port', (value) => isObject(value) && value.port !== undefined],
  keepUnusedMs: whole(1000, 2 ** 31 - 1),
  maxContentBytes: whole(1, Number.MAX_SAFE_INTEGER),
};

const HTTP_OPTIONS: Record<keyof HttpOptions, Check> = {
  port: whole(0, 65_535),
  host: ['an address', isText],
  token: ['text', isText],
  standby: FLAG,
  url: ['an http or https URL', (value) => isText(value) && /^\s*https?:\/\//i.test(value) && URL.canParse(value)],
};

/** Refuses whatever can be known to be wrong before the channel is connected. */
export function settingsOf(options: DomainOptions, { voters, dataDir, self }: AnyChannel): Settings {
  checkEach(options, OPTIONS, '');
  const { candidate, fixed, backup, cached = false, promote = false, electFirst, ignore = [] } = options;
  const role = candidate ? 'candidate' : fixed ? 'fixed' : 'ordinary';
  const keepsCopy = role !== 'ordinary' || backup || cached;

  if (candidate && fixed) {
    throw invalid('The options candidate and fixed cannot both be set: a fixed master is not elected');
  }
  if (!voters) {
    throw invalid('A domain needs the channel option voters: the names of its candidates, or of its fixed master');
  }
  const objection = fixed && objectionToFixed(self.name, voters);
  if (objection) throw invalid(`${self.name} cannot start: ${objection}`);
  if (role === 'ordinary' && voters.includes(self.name)) {
    throw invalid(`${self.name} cannot start: it is one of the voters, but neither candidate nor fixed`);
  }
  if (role !== 'ordinary' && ignore.length > 0) {
    throw invalid('A host that can be master needs the whole configuration, so it cannot have the option ignore');
  }
  if (keepsCopy && dataDir === undefined) {
    throw invalid('The options candidate, backup and cached need the channel option dataDir');
  }
  if (cached && backup === false) throw invalid('The option cached starts from a copy, so backup cannot be false');
  if (promote && !fixed) throw invalid('The option promote makes a fixed master, so it needs the option fixed');
  if (electFirst && role === 'ordinary') throw invalid('The option electFirst is for a candidate or a fixed master');
  if (electFirst && promote) throw invalid('The options electFirst and promote cannot both be set. Promote first');

  return {
    role,
    version: clean(options.version ?? '0.0.0') as string,
    ignored: ignore.map(keysOf) as string[][],
    dataDir: keepsCopy ? dataDir : undefined,
    cached,
    promote,
    electFirst,
    http: options.http && httpSettingsOf(options.http),
    keepUnusedMs: options.keepUnusedMs ?? 3_600_000,
    maxContentBytes: options.maxContentBytes ?? 2 ** 31,
  };
}

function httpSettingsOf(options: HttpOptions): HttpSettings {
  checkEach(options, HTTP_OPTIONS, 'http.');
  const host = options.host?.trim() ?? '127.0.0.1';
  const token = tokenFor(options.token, isLoopback(host));
  return { port: options.port, host, token, standby: options.standby ?? false, url: options.url?.trim() };
}

function checkEach(options: object, checks: Record<string, Check>, prefix: string): void {
  refuseUnknown(prefix ? 'The option http' : 'A DomainHost', options, Object.keys(checks));
  for (const [key, value] of Object.entries(options)) {
    const [takes, holds] = checks[key] as Check;
    if (value === undefined || holds(value)) continue;
    // These could show the token.
    const shown = key === 'token' || key === 'http' ? '' : `, not ${inspect(value, { maxStringLength: 60 })}`;
    throw invalid(`The option ${prefix}${key} takes ${takes}${shown}`);
  }
}
