// Most damaged msgpack still decodes, so whatever a stranger may send is checked. A shape is both the check
// and the TypeScript type, so the two cannot drift apart.

export type Shape<T> = (value: unknown) => value is T;
export type Of<S> = S extends Shape<infer T> ? T : never;

type Fields = Record<string, Shape<unknown>>;
type OptionalKeys<F> = { [K in keyof F]: undefined extends Of<F[K]> ? K : never }[keyof F];
type Struct<F> = { readonly [K in Exclude<keyof F, OptionalKeys<F>>]: Of<F[K]> } & {
  readonly [K in OptionalKeys<F>]?: Of<F[K]>;
};
type Variants<V> = { [K in keyof V]: { readonly type: K } & Struct<V[K]> }[keyof V];

export const text = (value: unknown): value is string => typeof value === 'string';
export const flag = (value: unknown): value is boolean => typeof value === 'boolean';
export const real = (value: unknown): value is number => Number.isFinite(value);
export const integer = (value: unknown): value is number => Number.isSafeInteger(value);
export const bytes = (value: unknown): value is Uint8Array => value instanceof Uint8Array;

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;

export function oneOf<const T>(...choices: T[]): Shape<T> {
  return (value): value is T => choices.includes(value as T);
}

export function optional<T>(shape: Shape<T>): Shape<T | undefined> {
  return (value): value is T | undefined => value === undefined || shape(value);
}

export function list<T>(shape: Shape<T>): Shape<readonly T[]> {
  return (value): value is T[] => Array.isArray(value) && value.every(shape);
}

export function dictionary<T>(shape: Shape<T>): Shape<Readonly<Record<string, T>>> {
  return (value): value is Record<string, T> => isObject(value) && Object.values(value).every(shape);
}

export function struct<F extends Fields>(fields: F): Shape<Struct<F>> {
  const checks = Object.entries(fields).map(([key, shape]) => ({ key, shape }));
  return (value): value is Struct<F> => isObject(value) && checks.every(({ key, shape }) => shape(value[key]));
}

/** A union that is told apart by its `type` field. */
export function variants<V extends Record<string, Fields>>(kinds: V): Shape<Variants<V>> {
  const shapes = new Map<unknown, Shape<unknown>>(
    Object.entries(kinds).map(([type, fields]) => [type, struct(fields)]),
  );
  return (value): value is Variants<V> => isObject(value) && (shapes.get(value.type)?.(value) ?? false);
}
