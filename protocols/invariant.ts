/**
 * Checks a statement of docs/protocol.md at a place that relies on it. If it is false the stack stops, as a crashed
 * member would, since going on could give two leaders or lose a write.
 */
export function invariant(holds: unknown, statement: string): asserts holds {
  if (!holds) throw new Error(`An invariant does not hold: ${statement}`);
}
