import type { ListRecord, NumberRecord, OperationRecord, Rows, TransactRecord } from './history.ts';

/** What operations do when they run one at a time. Each method gives the next state, or undefined if there is none. */
export interface Model<Operation, State> {
  /** A founding may begin from whatever state its founders had, so nothing is known of it. */
  readonly unknown: State;
  /** For an operation that returned: there is a next state if its result is right. */
  perform(state: State, operation: Operation): State | undefined;
  /** For one whose outcome is unknown. It is left out where none of the operations that may come next could tell. */
  assume(state: State, operation: Operation, next: readonly Operation[]): State | undefined;
  /** Whether an operation that returned can follow neither this state nor any later one. */
  rulesOut?(state: State, operation: Operation): boolean;
}

/** Whether the operation is on one number, and not on all entries under a prefix. */
export function isOnNumber(operation: OperationRecord): operation is NumberRecord {
  return operation.kind !== 'transact' && operation.kind !== 'list';
}

/** One number. */
export const numberModel: Model<NumberRecord, number | 'unknown'> = {
  unknown: 'unknown',
  perform(state, { kind, argument, result }) {
    if (kind === 'set') return argument;
    return state === 'unknown' || state + (kind === 'add' ? argument : 0) === result ? result : undefined;
  },
  assume(state, { kind, argument }, next) {
    if (state === 'unknown' || kind === 'get') return undefined;
    if (kind === 'add') return state + argument;
    return next.some((other) => other.kind === 'add' || other.result === argument) ? argument : undefined;
  },
};

/** Whether the operation cannot lower its number. */
export const rises = ({ kind, argument }: NumberRecord) => kind !== 'set' && argument >= 0;

/** The number as an operation that returned found it, unless that is a `set`. */
export const foundBy = ({ kind, argument, result = 0 }: NumberRecord) => result - (kind === 'add' ? argument : 0);

/** A number that only rises. A wrong turn is then seen at once, and not after each choice of doubtful operations. */
export const risingModel: typeof numberModel = {
  ...numberModel,
  rulesOut: (state, operation) => state !== 'unknown' && state > foundBy(operation),
};

interface Table {
  readonly rows: Rows;
  /** True once a list has shown that there is no other entry. */
  readonly whole: boolean;
}

/** Undefined while the key's value is unknown. */
const valueIn = ({ rows, whole }: Table, key: string) =>
  Object.hasOwn(rows, key) ? rows[key] : whole ? null : undefined;

const mayHold = (table: Table, wanted: Rows) =>
  Object.entries(wanted).every(([key, value]) => [value, undefined].includes(valueIn(table, key)));

function transacted(table: Table, { argument }: TransactRecord): Table | undefined {
  if (!mayHold(table, argument.if)) return undefined;
  return { whole: table.whole, rows: { ...table.rows, ...argument.if, ...argument.put } };
}

/** The entries under one prefix. */
export const tableModel: Model<TransactRecord | ListRecord, Table> = {
  unknown: { rows: {}, whole: false },
  perform(table, operation) {
    if (operation.kind === 'list') {
      const listed = { rows: operation.result ?? {}, whole: true };
      return mayHold(table, listed.rows) && mayHold(listed, table.rows) ? listed : undefined;
    }
    if (operation.result) return transacted(table, operation);
    return Object.entries(operation.argument.if).some(([key, value]) => valueIn(table, key) !== value)
      ? table
      : undefined;
  },
  assume: (table, operation) =>
    operation.kind === 'list' || table === tableModel.unknown ? undefined : transacted(table, operation),
};
