import { CoterieError } from '../../common/errors.ts';

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };
export type DomainConfig = { [key: string]: Json };

/** As JSON. It leaves room in one registry entry for the revision. */
export const MAX_CONFIG_BYTES = 1_000_000;
const MAX_DEPTH = 64;
/** `{ "$content": HASH }`, anywhere in a configuration, refers to content. */
const REFERENCE_KEY = '$content';

/** One state of the configuration. */
export interface ConfigRevision {
  readonly revision: number;
  /** As JSON, which is how it is stored, compared and handed out, so that no reader can alter it. */
  readonly text: string;
  /** The hashes of the content that it refers to. */
  readonly references: readonly string[];
}

export function revisionOf(revision: number, text: string): ConfigRevision {
  const references = new Set<string>();
  JSON.parse(text, (key, value) => {
    if (key === REFERENCE_KEY) references.add(readHash(value) ?? '');
    return value;
  });
  return { revision, text, references: [...references] };
}

export function readHash(value: unknown): string | undefined {
  const hash = typeof value === 'string' ? value.trim().toLowerCase() : '';
  return /^[0-9a-f]{64}$/.test(hash) ? hash : undefined;
}

/** Refuses whatever JSON would silently change. `locate` may add where in a file a path is. */
export function encodeConfig(config: unknown, locate: (path: string[]) => string = () => ''): string {
  const refuse = (path: string[], problem: string) => {
    const subject = path.length === 0 ? 'The configuration' : JSON.stringify(path.join('.'));
    return new CoterieError('INVALID_CONFIG', `${locate(path)}${subject} ${problem}`);
  };
  let values = 0;
  const check = (value: unknown, path: string[]): void => {
    if (++values > MAX_CONFIG_BYTES / 2) throw tooLarge();
    if (path.length > MAX_DEPTH) throw refuse(path.slice(0, 3), `is nested more than ${MAX_DEPTH} deep`);
    if (path.at(-1) === REFERENCE_KEY && !readHash(value)) throw refuse(path, 'takes a SHA-256 hash: 64 hex digits');
    if (Array.isArray(value)) for (const [index, item] of value.entries()) check(item, [...path, `${index}`]);
    else if (isObject(value)) {
      for (const [key, item] of Object.entries(value)) if (item !== undefined) check(item, [...path, key]);
    } else if (value !== null && !['string', 'boolean'].includes(typeof value) && !Number.isFinite(value)) {
      throw refuse(path, `is ${kindOf(value)}, which JSON cannot hold`);
    }
  };
  if (!isObject(config)) throw refuse([], `must be an object of keys and values, not ${kindOf(config)}`);
  check(config, []);
  const text = JSON.stringify(config);
  if (Buffer.byteLength(text) > MAX_CONFIG_BYTES) throw tooLarge();
  return text;
}

export function tooLarge(): CoterieError {
  const message = `A configuration may take ${MAX_CONFIG_BYTES} bytes as JSON. Upload large parts as content`;
  return new CoterieError('TOO_LARGE', message);
}

/** What a host sees: frozen, and without the parts that it ignores. */
export function visiblePart(text: string, ignored: readonly (readonly string[])[]): DomainConfig {
  const config = JSON.parse(text);
  for (const path of ignored) {
    const step = (value: unknown, key: string) =>
      isObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
    const parent = path.slice(0, -1).reduce(step, config);
    if (isObject(parent)) delete parent[path.at(-1) as string];
  }
  return freeze(config);
}

function freeze<T>(value: T): T {
  if (typeof value === 'object' && value !== null) Object.values(value).forEach(freeze);
  return Object.freeze(value);
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && [Object.prototype, null].includes(Object.getPrototypeOf(value));
}

function kindOf(value: unknown): string {
  if (value === undefined || value === null || (typeof value === 'number' && !Number.isFinite(value))) {
    return `${value}`;
  }
  if (Array.isArray(value)) return 'a list';
  return `a ${typeof value === 'object' ? value.constructor?.name : typeof value}`;
}
