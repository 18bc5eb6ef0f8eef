import { inspect } from 'node:util';
import type { LayerClass } from '../../protocols/layer.ts';
import type { Quorum } from '../../protocols/settings.ts';
import { defaultLayers } from '../../protocols/stack.ts';
import { describeSeed, familyOf, type HostPort, isLoopback } from '../common/addresses.ts';
import { type Logger, loggerFor, METHODS } from '../common/logger.ts';
import { invalid, refuseUnknown } from '../common/options.ts';
import { bindOf } from './bind.ts';
import type { DatabaseAddress } from './database.ts';
import { FIELDS, type Field, refuseMangled } from './fields.ts';
import { AS_GUEST } from './guest.ts';
import type { ChannelOptions, Environment, MulticastOptions } from './options.ts';

/** The options and the environment, checked against each other. */
export interface Config {
  readonly name: string | undefined;
  readonly bind: string;
  readonly loopback: boolean;
  readonly port: number;
  /** Its port is 0 if that is the one that is bound. */
  readonly advertise: HostPort | undefined;
  /** Undefined on loopback only, for the secret in the user's own folder. */
  readonly secrets: readonly string[] | undefined;
  readonly multicast: MulticastOptions | false;
  readonly seeds: readonly HostPort[];
  readonly quorum: Quorum;
  /** With the quorum `arbiter`, that is this database, or else Kubernetes. */
  readonly database: DatabaseAddress | undefined;
  readonly dataDir: string | undefined;
  readonly roles: readonly string[];
  readonly meta: Readonly<Record<string, string>>;
  readonly failureTimeoutMs: number;
  readonly arbiterLeaseMs: number;
  readonly maxDatagramBytes: number | undefined;
  readonly exitWatch: boolean;
  readonly guest: boolean;
  /** Whether the stack runs on the cluster thread. */
  readonly thread: boolean;
  readonly maxBlockedMs: number;
  readonly layers: readonly LayerClass[];
  readonly logger: Logger;
}

type Given = { [K in keyof typeof FIELDS]: ReturnType<(typeof FIELDS)[K]['read']> };

export function configure(options: ChannelOptions, environment: Environment, isContainerMain?: () => boolean): Config {
  refuseMangled(environment);
  refuseUnknown('A channel', options, [...Object.keys(FIELDS), 'stack', 'logger']);
  const given = readAll(options, variablesFor(options, environment));
  given.port ||= given.advertise?.port;
  const bind = bindOf(given.bind, environment, isContainerMain);
  const loopback = isLoopback(bind);
  const multicast = given.multicast ?? {};
  const seeds = seedsOf(given, loopback);
  if (loopback && given.advertise) {
    throw invalid('The option advertise needs bind (or COTERIE_BIND): no other host can reach a member on loopback');
  }
  if (!loopback && !given.secret) {
    throw invalid(`bind ${inspect(bind)} needs a secret (the option, or COTERIE_SECRET). \`coterie secret\` makes one`);
  }
  const quorum = quorumOf(given, loopback);
  if (!loopback && !multicast && seeds.length === 0 && quorum.kind !== 'arbiter') {
    throw invalid("multicast: false needs seeds, database or quorum: 'kubernetes', or members cannot meet");
  }
  return {
    name: given.name,
    bind,
    loopback,
    port: given.port ?? 0,
    advertise: given.advertise,
    secrets: given.secret,
    multicast,
    seeds,
    quorum,
    database: given.database || undefined,
    dataDir: given.dataDir,
    roles: given.roles ?? [],
    meta: given.meta ?? {},
    failureTimeoutMs: given.failureTimeoutMs ?? 2000,
    arbiterLeaseMs: given.arbiterLeaseMs ?? 10_000,
    maxDatagramBytes: given.maxDatagramBytes,
    exitWatch: given.exitWatch ?? true,
    thread: threadOf(given, options),
    maxBlockedMs: given.maxBlockedMs ?? Math.max(30_000, given.failureTimeoutMs ?? 0),
    layers: layersOf(options.stack),
    logger: loggerOf(options.logger, environment),
    guest: given.guest ?? false,
    ...(given.guest && AS_GUEST),
  };
}

/** `DatabaseLock` and `coterie run --database` share COTERIE_DATABASE_URL, so a channel with another setting leaves it to them. */
function variablesFor({ quorum, voters }: ChannelOptions, environment: Environment): Environment {
  const other = quorum ?? voters ?? (environment.COTERIE_QUORUM?.trim() || environment.COTERIE_VOTERS?.trim());
  return other ? { ...environment, COTERIE_DATABASE_URL: undefined } : environment;
}

function readAll(options: ChannelOptions, environment: Environment): Given {
  const entries = Object.entries(FIELDS).map(([key, field]: [string, Field<unknown>]) => {
    const option: unknown = options[key as keyof typeof FIELDS];
    const value = option ?? (environment[field.variable ?? '']?.trim() || undefined);
    const read = value === undefined ? undefined : field.read(value);
    if (value === undefined || read !== undefined) return [key, read];
    const label = Object.is(value, option) ? `The option ${key}` : `${field.variable} (the option ${key})`;
    const shown =
      key === 'secret' || key === 'database'
        ? ''
        : `, not ${inspect(value, { maxStringLength: 60, maxArrayLength: 5, breakLength: Infinity })}`;
    throw invalid(`${label} takes ${field.takes}${shown}`);
  });
  return Object.fromEntries(entries);
}

function seedsOf({ seeds = [], port, advertise }: Given, loopback: boolean): HostPort[] {
  return seeds.map((seed) => {
    if (loopback && familyOf(seed.host) && !isLoopback(seed.host)) throw remoteSeed(seed);
    if (seed.port === 0 && !port) {
      throw invalid(`The option seeds takes host:port, and ${describeSeed(seed)} has no port`);
    }
    return { host: seed.host, port: seed.port || advertise?.port || (port as number) };
  });
}

export function remoteSeed(seed: HostPort): Error {
  return invalid(`The seeds include ${describeSeed(seed)}, which a member on loopback cannot reach. Set bind`);
}

function quorumOf({ quorum, voters, dataDir, name, seeds, port, database }: Given, loopback: boolean): Quorum {
  if (database && (voters ?? quorum) !== undefined) {
    const other = voters ? 'voters (or COTERIE_VOTERS)' : 'quorum (or COTERIE_QUORUM)';
    throw invalid(`The options database and ${other} cannot both be set: each decides who may lead`);
  }
  if (voters) {
    if (quorum !== undefined) throw invalid('The options voters and quorum cannot both be set: voters are a quorum');
    if (dataDir !== undefined && name === undefined) {
      throw invalid('The option dataDir needs a name, for the folder to belong to');
    }
    if (dataDir === undefined && name !== undefined && voters.includes(name)) {
      throw invalid(`${inspect(name)} is one of the voters, so it needs the option dataDir (or COTERIE_DATA_DIR)`);
    }
    return { kind: 'voters', names: voters };
  }
  if (dataDir !== undefined) {
    throw invalid('The option dataDir needs voters: the names of the members that keep state on disk');
  }
  if (database || quorum === 'kubernetes') return { kind: 'arbiter' };
  if (quorum === undefined) return { kind: loopback ? 'host' : 'unset' };
  if (quorum !== 'seeds') return { kind: 'count', count: quorum };
  if (!seeds?.length) throw invalid("quorum: 'seeds' needs the option seeds (or COTERIE_SEEDS), listing every member");
  if (!port) {
    throw invalid("quorum: 'seeds' needs the option port (or COTERIE_PORT), so that the seeds can list this member");
  }
  return { kind: 'seeds' };
}

/** Functions cannot be handed to another thread. */
function threadOf({ thread, database }: Given, options: ChannelOptions): boolean {
  const obstacle = options.stack
    ? 'the option stack'
    : holdsFunction(database) && 'a pool whose options hold a function';
  if (obstacle && options.thread)
    throw invalid(`thread: true cannot go with ${obstacle}, which must run on this thread`);
  return !obstacle && (thread ?? true);
}

function holdsFunction(value: unknown): boolean {
  if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) return typeof value === 'function';
  return Object.values(value).some(holdsFunction);
}

function layersOf(stack: ChannelOptions['stack']): readonly LayerClass[] {
  if (stack === undefined) return defaultLayers;
  const layers: unknown = typeof stack === 'function' ? stack([...defaultLayers]) : undefined;
  if (Array.isArray(layers) && layers.every((layer) => typeof layer === 'function')) {
    const order = defaultLayers.map((Default) =>
      layers.findIndex((layer) => layer === Default || layer.prototype instanceof Default),
    );
    if (order.every((index, at) => index > (order[at - 1] ?? -1))) return layers as LayerClass[];
  }
  throw invalid(
    'The option stack takes a function that returns the layers it is given, in their order, with any of your own among them',
  );
}

function loggerOf(logger: Logger | undefined, environment: Environment): Logger {
  if (logger !== undefined && METHODS.some((level) => typeof logger?.[level] !== 'function')) {
    throw invalid('The option logger takes a pino logger');
  }
  return loggerFor(logger, environment.COTERIE_LOG_LEVEL);
}
