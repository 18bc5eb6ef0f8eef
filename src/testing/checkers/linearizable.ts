import type { OperationRecord } from './history.ts';
import { isOnNumber, type Model, numberModel, rises, risingModel, tableModel } from './models.ts';

interface Node<State> {
  /** The first definite operation that is not yet placed, and those after it that are. */
  readonly first: number;
  readonly placed: readonly number[];
  /** The doubtful operations that are taken to have happened. */
  readonly assumed: readonly number[];
  readonly state: State;
}

/** Whether some order of the operations on one key or prefix explains every result, and respects real time. */
export function isLinearizable(operations: readonly OperationRecord[]): boolean {
  const onTable = operations.flatMap((operation) => (isOnNumber(operation) ? [] : operation));
  const onNumber = operations.filter(isOnNumber);
  return search(onNumber.every(rises) ? risingModel : numberModel, onNumber) && search(tableModel, onTable);
}

/** Wing and Gong's, with what has been tried remembered. A doubtful operation may happen at any time after its call, or never. */
function search<Operation extends OperationRecord, State>(
  model: Model<Operation, State>,
  operations: Operation[],
): boolean {
  const byCall = operations.toSorted((a, b) => a.invokedAt - b.invokedAt);
  const definite = byCall.filter(({ returnedAt }) => returnedAt < Infinity);
  const doubtful = byCall.filter(({ returnedAt }) => returnedAt === Infinity);
  const effects = doubtful.map((operation) =>
    JSON.stringify([operation.kind, 'argument' in operation && operation.argument]),
  );

  function* successors({ first, placed, assumed, state }: Node<State>): Generator<Node<State>> {
    const { candidates, horizon } = nextAmong(definite, first, placed);
    const next = candidates.map(([, operation]) => operation);
    if (next.some((operation) => model.rulesOut?.(state, operation))) return;
    const offered = new Set<string | undefined>();
    for (const [index, operation] of doubtful.entries()) {
      // Of doubtful operations that do the same, the earliest will do.
      if (operation.invokedAt > horizon || assumed.includes(index) || offered.has(effects[index])) continue;
      offered.add(effects[index]);
      const after = model.assume(state, operation, next);
      if (after !== undefined)
        yield { first, placed, assumed: [...assumed, index].sort((a, b) => a - b), state: after };
    }
    for (const [index, operation] of candidates.reverse()) {
      const after = operation.invokedAt > horizon ? undefined : model.perform(state, operation);
      if (after === undefined) continue;
      const all = [...placed, index].sort((a, b) => a - b);
      let nextFirst = first;
      while (all[0] === nextFirst) nextFirst = (all.shift() as number) + 1;
      yield { first: nextFirst, placed: all, assumed, state: after };
    }
  }

  const tried = new Set<string>();
  const stack: Node<State>[] = [{ first: 0, placed: [], assumed: [], state: model.unknown }];
  for (let node = stack.pop(); node; node = stack.pop()) {
    if (node.first === definite.length) return true;
    const key = `${node.first} ${node.placed} ${node.assumed} ${JSON.stringify(node.state)}`;
    if (tried.has(key)) continue;
    tried.add(key);
    stack.push(...successors(node));
  }
  return false;
}

/** An operation may come next if it was called by the `horizon`, when the first of the others returned. */
function nextAmong<Operation extends OperationRecord>(
  definite: readonly Operation[],
  first: number,
  placed: readonly number[],
) {
  const candidates: [number, Operation][] = [];
  let horizon = Infinity;
  for (let index = first; index < definite.length; index++) {
    const operation = definite[index] as Operation;
    if (operation.invokedAt > horizon) break;
    if (placed.includes(index)) continue;
    candidates.push([index, operation]);
    horizon = Math.min(horizon, operation.returnedAt);
  }
  return { candidates, horizon };
}
