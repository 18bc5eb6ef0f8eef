import { isObject, type Json } from './config.ts';

/** One value that differs between two configurations. It has no `from` if it was added, and no `to` if it was removed. */
export interface Difference {
  /** Keys, and places in lists. */
  readonly path: readonly (string | number)[];
  readonly from?: Json | undefined;
  readonly to?: Json | undefined;
}

/** Lists are compared place by place. The order of keys does not count. */
export function differences(from: Json | undefined, to: Json | undefined, path: Difference['path'] = []): Difference[] {
  if (Array.isArray(from) && Array.isArray(to)) {
    const longer = from.length > to.length ? from : to;
    return longer.flatMap((_, index) => differences(from[index], to[index], [...path, index]));
  }
  if (isObject(from) && isObject(to)) {
    const [before, after] = [new Map(Object.entries(from)), new Map(Object.entries(to))];
    const keys = new Set([...before.keys(), ...after.keys()]);
    return [...keys].flatMap((key) => differences(before.get(key), after.get(key), [...path, key]));
  }
  return from === to ? [] : [{ path, from, to }];
}
