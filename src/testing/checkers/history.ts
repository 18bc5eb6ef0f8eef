// What happened in a run, as its members saw it. Times are true times, on one clock. Members are given by id.

export interface ViewRecord {
  readonly type: 'view';
  readonly id: number;
  readonly members: readonly string[];
  readonly primary: boolean;
}

/** `seq` counts one sender's messages, of all lanes, from 0. */
export interface MessageRecord {
  readonly type: 'send' | 'deliver';
  readonly from: string;
  readonly seq: number;
  readonly lane: 'group' | 'total' | 'direct';
  /** For a send on the direct lane. */
  readonly to?: string | undefined;
  /** For a delivery: whether the payload was not as sent. */
  readonly damaged?: boolean | undefined;
}

/** A registry entry as one member's copy showed it. */
export interface EntryRecord {
  readonly key: string;
  readonly version: number;
  /** The value and the owner, or a digest of them. */
  readonly content: string;
}

export interface MemberHistory {
  readonly id: string;
  /** In the order in which they happened at this member. */
  readonly events: readonly (ViewRecord | MessageRecord)[];
  /** How it stood once the faults had stopped and all was quiet. Absent if it had ended by then. */
  readonly final?: { readonly primary: boolean; readonly registry?: readonly EntryRecord[] | undefined } | undefined;
  /** The writes that its copy of the registry showed while it held a lease. */
  readonly writes?: readonly (EntryRecord & { readonly founding: string })[] | undefined;
  /** True if it ended in a `close()` that ran into no time limit. */
  readonly left?: boolean | undefined;
}

/** A time in which one member led, ran a singleton or held a lock. */
export interface TermRecord {
  readonly resource: string;
  readonly member: string;
  readonly token: number;
  readonly founding: string;
  readonly from: number;
  /** When it had stopped or crashed; or, if earlier, when its lease and the margin after that were over. */
  readonly until: number;
}

interface CallRecord {
  readonly key: string;
  readonly member: string;
  readonly invokedAt: number;
  /** Infinity if the outcome is unknown. */
  readonly returnedAt: number;
  /** The founding in which it returned. */
  readonly founding: string | undefined;
}

/** One call on a number in the registry. */
export interface NumberRecord extends CallRecord {
  readonly kind: 'add' | 'get' | 'set';
  readonly argument: number;
  /** Undefined for a `set`, and when the outcome is unknown. */
  readonly result: number | undefined;
}

/** Values by key, with null for no entry. No value is written twice, so each also stands for its version. */
export type Rows = Readonly<Record<string, number | null>>;

/** A transaction on entries whose keys begin with `key`. */
export interface TransactRecord extends CallRecord {
  readonly kind: 'transact';
  readonly argument: { readonly if: Rows; readonly put: Rows };
  /** Whether its conditions held. Undefined when the outcome is unknown. */
  readonly result: boolean | undefined;
}

/** A list of all entries whose keys begin with `key`. */
export interface ListRecord extends CallRecord {
  readonly kind: 'list';
  readonly result: Rows | undefined;
}

/** One call on the registry. Calls that were not applied are left out. One `key` is either a number or a prefix. */
export type OperationRecord = NumberRecord | TransactRecord | ListRecord;

export interface History {
  readonly members: readonly MemberHistory[];
  readonly terms: readonly TermRecord[];
  readonly operations: readonly OperationRecord[];
  /**
   * When each founding began, and the members of its first view. They are left out where two foundings met in it, as
   * the state of one is then dropped.
   */
  readonly foundings: readonly { readonly id: string; readonly at: number; readonly founders: readonly string[] }[];
  readonly expect: {
    /** The final view meets its quorum setting, and these resources must then be held. */
    readonly primary: boolean;
    readonly held: readonly string[];
    /** Wall clocks were good, so tokens must rise across foundings too. */
    readonly goodClocks: boolean;
    /** Where state is kept: no acknowledged write may ever be lost. */
    readonly durable: boolean;
  };
}

/** Says how the guarantee was broken, if it was. */
export type Checker = (history: History) => string | undefined;

export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}

export function viewsOf({ events }: MemberHistory): ViewRecord[] {
  return events.filter((event) => event.type === 'view');
}

export const nameOf = ({ id, members }: ViewRecord) => `${members[0]}|${id}`;
