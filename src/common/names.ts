const MAX_NAME_LENGTH = 200;

/** What a member, a cluster or a service may be called, in words for an error. */
export const A_NAME = `a name of up to ${MAX_NAME_LENGTH} characters, with no control characters`;

/** Trimmed. Undefined if the value will not do. */
export function readName(value: unknown): string | undefined {
  const name = typeof value === 'string' ? value.trim() : '';
  const fits = name !== '' && name.length <= MAX_NAME_LENGTH;
  return fits && name.isWellFormed() && !/\p{Cc}/u.test(name) ? name : undefined;
}
