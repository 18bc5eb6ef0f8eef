import { expect } from 'vitest';

/** Matches a CoterieError with this code, whose message has all these words. */
export function coded(code: string, ...words: string[]) {
  const message = expect.toSatisfy(
    (text) => words.every((word) => text.includes(word)),
    `to contain ${words.join(', ')}`,
  );
  return expect.objectContaining({ name: 'CoterieError', code, message });
}
