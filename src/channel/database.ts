// How the option `database` is read.

/** The part of a `pg` pool that Coterie reads. It opens its own connections, so that no renewal waits for a query of yours. */
export interface DatabasePool {
  /** How the pool connects. */
  readonly options: object;
}

/** How to connect, in the words of `pg`. It is plain data, unless a pool has a function for its password or its socket. */
export interface DatabaseAddress {
  /** The URL, if the database was named by one. */
  readonly connectionString?: string;
  readonly [option: string]: unknown;
}

const CONNECTION_OPTIONS = 'connectionString host port user password database ssl options stream enableChannelBinding';

/** Undefined unless `pg` could read it. As there, the host may be left out. */
export function parseDatabaseUrl(url: string): URL | undefined {
  const readable = [url, url.replace('@/', '@localhost/')].find((form) => URL.canParse(form));
  return readable && /^postgres(ql)?:\/\//i.test(url) ? new URL(readable) : undefined;
}

/** False for no database, and undefined if the value will not do. */
export function readDatabase(value: unknown): DatabaseAddress | false | undefined {
  if (value === false) return false;
  if (typeof value === 'string') return parseDatabaseUrl(value.trim()) && { connectionString: value.trim() };
  const { options, connect } = Object(value);
  if (typeof connect !== 'function' || typeof options !== 'object' || options === null) return undefined;
  // A pool hides its password and its TLS key from enumeration, so that a plain copy would lack them.
  const given = CONNECTION_OPTIONS.split(' ').filter((key) => options[key] !== undefined);
  const address = Object.fromEntries(given.map((key) => [key, options[key]]));
  return address.ssl?.key ? { ...address, ssl: { ...address.ssl, key: address.ssl.key } } : address;
}
