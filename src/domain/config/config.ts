import { CoterieError } from '../../common/errors.ts';

/** Any value that JSON can hold. */
export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };
/** A domain's configuration: a JSON object. */
export type DomainConfig = { [key: string]: Json };

/** As JSON. It leaves room in one registry entry for the revision. */
export const MAX_CONFIG_BYTES = 1_000_000;
/** How many keys the path to a value may have. */
export const MAX_DEPTH = 64;
/** Each takes two bytes at least, so a configuration with more is too large whatever they are. */
export const MAX_VALUES = MAX_CONFIG_BYTES / 2;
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

/** Finds the content that a configuration refers to. */
export function revisionOf(revision: number, text: string): ConfigRevision {
  const references = new Set<string>();
  JSON.parse(text, (key, value) => {
    if (key === REFERENCE_KEY) references.add(readHash(value) ?? '');
    return value;
  });
  return { revision, text, references: [...references] };
}

/** A SHA-256 hash in lower case, or undefined if the value is none. */
export function readHash(value: unknown): string | undefined {
  const hash = typeof value === 'string' ? value.trim().toLowerCase() : '';
  return /^[0-9a-f]{64}$/.test(hash) ? hash : undefined;
}

/**
 * Refuses whatever JSON would silently change. A key whose value is undefined is left out, which reads the same.
 * `locate` may add where in a file a path is.
 */
export function encodeConfig(config: unknown, locate: (path: string[]) => string = () => ''): string {
  const refuse = (path: string[], problem: string) => {
    const subject = path.length === 0 ? 'The configuration' : JSON.stringify(path.join('.'));
    return new CoterieError('INVALID_CONFIG', `${locate(path)}${subject} ${problem}`);
  };
  let values = 0;
  const check = (value: unknown, path: string[]): void => {
    if (++values > MAX_VALUES) throw tooLarge();
    if (path.length > MAX_DEPTH) throw refuse(path.slice(0, 3), `is nested more than ${MAX_DEPTH} deep`);
    if (path.at(-1) === REFERENCE_KEY && !readHash(value)) throw refuse(path, 'takes a SHA-256 hash: 64 hex digits');
    const lost = (isList(value) || isObject(value)) && lostKeyOf(value);
    if (lost) throw refuse(path, `has the property ${lost}, which JSON cannot hold`);
    if (Object.is(value, -0)) throw refuse(path, 'is -0, which JSON would write as 0');
    if (isList(value)) for (const [index, item] of value.entries()) check(item, [...path, `${index}`]);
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

/** The error for a configuration past its limit. */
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

/** True of a plain object only. */
export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && [Object.prototype, null].includes(Object.getPrototypeOf(value));
}

function isList(value: unknown): value is unknown[] {
  return Array.isArray(value) && Object.getPrototypeOf(value) === Array.prototype;
}

/** A symbol, a hidden key, or a named one on a list: `JSON.stringify` skips them all. */
function lostKeyOf(value: object): string | undefined {
  const keys = Reflect.ownKeys(value);
  // A list's own keys are its indexes, then `length`, and then any others.
  if (Array.isArray(value)) return keys[keys.indexOf('length') + 1]?.toString();
  return keys
    .find((key) => typeof key === 'symbol' || !Object.prototype.propertyIsEnumerable.call(value, key))
    ?.toString();
}

function kindOf(value: unknown): string {
  if (value === undefined || value === null || (typeof value === 'number' && !Number.isFinite(value))) {
    return `${value}`;
  }
  if (isList(value)) return 'a list';
  return `a ${typeof value === 'object' ? value.constructor?.name : typeof value}`;
}
