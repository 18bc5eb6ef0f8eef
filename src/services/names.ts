// Names as parts of registry keys. Slashes are escaped, so that no name can reach into another's keys.
import { FIELDS, readName } from '../channel/fields.ts';
import type { Entry } from '../channel/registry.ts';
import { CoterieError } from '../common/errors.ts';

export const escapeName = (name: string) => name.replace(/[%/]/g, encodeURIComponent);
export const unescapeName = (part: string) => part.replace(/%25|%2F/g, decodeURIComponent);

export function readServiceName(kind: string, given: string): string {
  const name = readName(given);
  if (name === undefined) throw new CoterieError('INVALID_ARGUMENT', `A ${kind} takes ${FIELDS.name.takes}`);
  return name;
}

/** The services that these entries, all of one kind, belong to. */
export function serviceNames(entries: readonly Entry[]): string[] {
  return [...new Set(entries.map(({ key }) => unescapeName(key.split('/')[1] ?? '')))];
}
