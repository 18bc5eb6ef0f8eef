// Names as parts of registry keys. Slashes are escaped, so that no name can reach into another's keys.

import type { Entry } from '../channel/registry.ts';
import { CoterieError } from '../common/errors.ts';
import { A_NAME, readName } from '../common/names.ts';

export const escapeName = (name: string) => name.replace(/[%/]/g, encodeURIComponent);
export const unescapeName = (part: string) => part.replace(/%25|%2F/g, decodeURIComponent);

export function readServiceName(kind: string, given: string): string {
  const name = readName(given);
  if (name === undefined) throw new CoterieError('INVALID_ARGUMENT', `The ${kind} takes ${A_NAME}`);
  return name;
}

/** The name of the service that a key belongs to. */
export const nameIn = (key: string) => unescapeName(key.split('/', 2)[1] ?? '');

/** Entries of one kind of service, by the name of the service that they belong to. */
export function byService(entries: readonly Entry[]): [name: string, entries: Entry[]][] {
  const named = new Map<string, Entry[]>();
  for (const entry of entries) {
    const name = nameIn(entry.key);
    if (!named.get(name)?.push(entry)) named.set(name, [entry]);
  }
  return [...named];
}
