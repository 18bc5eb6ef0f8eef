import type { Checker, History } from './history.ts';
import { M1, M2, M3, M4 } from './messages.ts';
import { R1, R2, R3 } from './registry.ts';
import { X1, X2 } from './terms.ts';
import { V1, V2, V3, V4, V5 } from './views.ts';

/** One for each guarantee in docs/guarantees.md. */
export const checkers = { V1, V2, V3, V4, V5, M1, M2, M3, M4, X1, X2, R1, R2, R3 } satisfies Record<string, Checker>;

/** A line for each guarantee that the history breaks, beginning with its name. */
export function violations(history: History): string[] {
  return Object.entries(checkers).flatMap(([name, check]) => {
    const violation = check(history);
    return violation === undefined ? [] : [`${name}: ${violation}`];
  });
}
