import type { OperationRecord } from './history.ts';

/** Undefined stands for any value: a founding may begin from whatever state its founders had. */
type State = number | undefined;

interface Node {
  /** The first definite operation that is not yet placed, and those after it that are. */
  readonly first: number;
  readonly placed: readonly number[];
  /** The doubtful operations that are taken to have happened. */
  readonly assumed: readonly number[];
  readonly state: State;
}

/**
 * Whether some order of the operations on one number explains every result, and respects real time. It is Wing and
 * Gong's search, with what has been tried remembered. A doubtful operation may happen at any time after its call, or never.
 */
export function isLinearizable(operations: readonly OperationRecord[]): boolean {
  const byCall = operations.toSorted((a, b) => a.invokedAt - b.invokedAt);
  const definite = byCall.filter(({ returnedAt }) => returnedAt < Infinity);
  const doubtful = byCall.filter(({ returnedAt, kind }) => returnedAt === Infinity && kind !== 'get');
  const tried = new Set<string>();
  const stack: Node[] = [{ first: 0, placed: [], assumed: [], state: undefined }];
  for (let node = stack.pop(); node; node = stack.pop()) {
    if (node.first === definite.length) return true;
    const key = `${node.first} ${node.placed} ${node.assumed} ${node.state}`;
    if (tried.has(key)) continue;
    tried.add(key);
    stack.push(...successors(node, definite, doubtful));
  }
  return false;
}

function successors(node: Node, definite: readonly OperationRecord[], doubtful: readonly OperationRecord[]): Node[] {
  const { first, placed, assumed, state } = node;
  // An operation may come next if it was called before every other had returned.
  const candidates: [number, OperationRecord][] = [];
  let horizon = Infinity;
  for (let index = first; index < definite.length; index++) {
    const operation = definite[index] as OperationRecord;
    if (operation.invokedAt > horizon) break;
    if (placed.includes(index)) continue;
    candidates.push([index, operation]);
    horizon = Math.min(horizon, operation.returnedAt);
  }

  const next: Node[] = [];
  const kinds = new Set<string>();
  for (const [index, operation] of state === undefined ? [] : doubtful.entries()) {
    // Of doubtful operations that do the same, the earliest will do.
    const kind = `${operation.kind} ${operation.argument}`;
    if (operation.invokedAt > horizon || assumed.includes(index) || kinds.has(kind)) continue;
    kinds.add(kind);
    const after = operation.kind === 'set' ? operation.argument : (state as number) + operation.argument;
    // One that no result calls for need never have happened.
    const needed =
      operation.kind === 'add' || candidates.some(([, other]) => other.kind === 'add' || other.result === after);
    if (needed) next.push({ first, placed, assumed: [...assumed, index].sort((a, b) => a - b), state: after });
  }
  for (const [index, { kind, argument, result, invokedAt }] of candidates.reverse()) {
    const before = kind === 'set' ? state : (result as number) - (kind === 'add' ? argument : 0);
    if (invokedAt > horizon || (state !== undefined && state !== before)) continue;
    const all = [...placed, index].sort((a, b) => a - b);
    let nextFirst = first;
    while (all[0] === nextFirst) nextFirst = (all.shift() as number) + 1;
    next.push({ first: nextFirst, placed: all, assumed, state: kind === 'set' ? argument : result });
  }
  return next;
}
