import { hostname } from 'node:os';
import { parseDatabaseUrl } from '../channel/database.ts';
import { CoterieError } from '../common/errors.ts';
import { type Logger, loggerFor } from '../common/logger.ts';
import { isWhole, refuseUnknown } from '../common/options.ts';

/** The options of a `DatabaseLock`. */
export interface DatabaseLockOptions {
  /** `postgres://user:password@host:5432/database` */
  url: string;
  /** `table` or `schema.table`; `public.coterie_lock` by default. */
  table?: string | undefined;
  /** Instances with the same cluster name compete for one lock; `default` by default. */
  clusterName?: string | undefined;
  /** Shown in the table while this instance is master; the host name and process id by default. */
  name?: string | undefined;
  /** The longest outage that a master rides out; 5,000 by default. */
  leaseMs?: number | undefined;
  /** Makes the database if it is absent. Then a mistyped name gives a second lock, and a second master. */
  createDatabase?: boolean | undefined;
  /** A pino logger. By default, warnings go to stderr. */
  logger?: Logger | undefined;
}

export type Settings = ReturnType<typeof readOptions>;

export const DEFAULT_LEASE_MS = 5000;
const SHORTEST_LEASE_MS = 100;
export const LONGEST_LEASE_MS = 3_600_000;
/** PostgreSQL cuts names at 63 bytes, and the sequence's is the table's plus `_tokens`. */
const TABLE_NAME = /^(?:(?<schema>[\w-]{1,63})\.)?(?<table>[\w-]{1,56})$/;

export function readOptions(options: DatabaseLockOptions) {
  const url = typeof options?.url === 'string' ? options.url.trim() : '';
  if (!parseDatabaseUrl(url)) throw invalid('url takes the form postgres://user:password@host/database');
  refuseUnknown('DatabaseLock', options, [
    'url',
    'table',
    'clusterName',
    'name',
    'leaseMs',
    'createDatabase',
    'logger',
  ]);

  // The schema is always named: two users' search paths could lead to two tables, and so to two masters.
  const qualified = readName('table', options.table ?? 'coterie_lock').toLowerCase();
  const { schema = 'public', table } = TABLE_NAME.exec(qualified)?.groups ?? {};
  if (!table) throw invalid('table takes a name of up to 56 letters, digits, "_" and "-", or schema.name');

  const { leaseMs = DEFAULT_LEASE_MS, createDatabase = false } = options;
  if (typeof createDatabase !== 'boolean') throw invalid('createDatabase takes true or false');
  if (!isWhole(leaseMs, SHORTEST_LEASE_MS, LONGEST_LEASE_MS)) {
    throw invalid(`leaseMs takes a whole number from ${SHORTEST_LEASE_MS} to ${LONGEST_LEASE_MS}`);
  }
  return {
    url,
    schema,
    table,
    leaseMs,
    createDatabase,
    clusterName: readName('clusterName', options.clusterName ?? 'default'),
    name: readName('name', options.name ?? `${hostname()}-${process.pid}`),
    logger: loggerFor(options.logger, process.env.COTERIE_LOG_LEVEL),
  };
}

function readName(option: string, value: unknown): string {
  const name = typeof value === 'string' ? value.trim() : '';
  if (!/^[^\p{Cc}\p{Cs}]{1,255}$/u.test(name)) throw invalid(`${option} takes 1 to 255 printable characters`);
  return name;
}

function invalid(message: string): CoterieError {
  return new CoterieError('INVALID_OPTION', `DatabaseLock: ${message}`);
}
