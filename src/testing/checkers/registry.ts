import { type Checker, type EntryRecord, groupBy, type OperationRecord } from './history.ts';
import { isLinearizable } from './linearizable.ts';
import { foundBy, isOnNumber, rises } from './models.ts';

const definite = ({ returnedAt }: OperationRecord) => returnedAt < Infinity;

/** Within one founding, operations are linearizable, and none applies twice. */
export const R1: Checker = ({ operations, foundings }) => {
  const beganAt = new Map<string | undefined, number>(foundings.map(({ id, at }) => [id, at]));
  // One that was under way when its founding began may have taken effect in an earlier one, or in both.
  const certain = (operation: OperationRecord) =>
    definite(operation) && operation.invokedAt >= (beganAt.get(operation.founding) ?? 0);
  for (const [key, onKey] of groupBy(operations, (operation) => operation.key)) {
    const doubtful = onKey
      .filter((operation) => !certain(operation))
      .map((other) => ({ ...other, returnedAt: Infinity }));
    for (const [founding, within] of groupBy(onKey.filter(certain), (operation) => operation.founding ?? '')) {
      if (!isLinearizable([...within, ...doubtful])) {
        return `The operations on ${key} in founding ${founding} are not linearizable`;
      }
    }
  }
  return undefined;
};

/**
 * An acknowledged write lives on: within its founding, in one that its writer helped to found next, and where state
 * is kept, for ever. It is checked on the numbers that only ever rise.
 */
export const R2: Checker = ({ operations, foundings, expect }) => {
  const inOrder = foundings.toSorted((a, b) => a.at - b.at);
  const carriedInto = ({ founding, member }: OperationRecord) => {
    const next = inOrder[inOrder.findIndex(({ id }) => id === founding) + 1];
    return next?.founders.includes(member) ? [next.id] : [];
  };
  for (const [key, onKey] of groupBy(operations.filter(isOnNumber), (operation) => operation.key)) {
    if (!onKey.every(rises)) continue;
    const done = onKey.filter(definite);
    const returns = done.toSorted((a, b) => b.returnedAt - a.returnedAt);
    const floors = new Map<string | undefined, number>();
    for (const operation of done.toSorted((a, b) => a.invokedAt - b.invokedAt)) {
      for (let past = returns.at(-1); past && past.returnedAt < operation.invokedAt; past = returns.at(-1)) {
        returns.pop();
        for (const line of expect.durable ? [''] : [past.founding, ...carriedInto(past)]) {
          floors.set(line, Math.max(floors.get(line) ?? 0, past.result ?? 0));
        }
      }
      const floor = floors.get(expect.durable ? '' : operation.founding) ?? 0;
      const found = foundBy(operation);
      if (found < floor) return `${operation.member} found ${key} at ${found}, after ${floor} had been acknowledged`;
    }
  }
  return undefined;
};

/** Replicas agree: in a founding each version of a key has one content, and primary members end with equal copies. */
export const R3: Checker = ({ members }) => {
  const first = new Map<string, { member: string; content: string }>();
  for (const { id, writes = [] } of members) {
    for (const { founding, key, version, content } of writes) {
      const write = `${founding} ${version} ${key}`;
      const other = first.get(write) ?? { member: id, content };
      if (other.content !== content) return `${id} and ${other.member} differ on ${key} at version ${version}`;
      first.set(write, other);
    }
  }
  const ends = members.flatMap(({ id, final }) =>
    final?.primary && final.registry ? { id, copy: final.registry } : [],
  );
  for (const [index, { id, copy }] of ends.entries()) {
    const other = ends[index + 1];
    const odd = other && (missingFrom(other.copy, copy) ?? missingFrom(copy, other.copy));
    if (odd) return `${id} and ${other.id} ended with copies that differ on ${odd.key}`;
  }
  return undefined;
};

function missingFrom(copy: readonly EntryRecord[], wanted: readonly EntryRecord[]): EntryRecord | undefined {
  const textOf = ({ key, version, content }: EntryRecord) => JSON.stringify([key, version, content]);
  const held = new Set(copy.map(textOf));
  return wanted.find((entry) => !held.has(textOf(entry)));
}
