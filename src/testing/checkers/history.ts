// What happened in a run, as its members saw it. Times are true times, on one clock. Members are given by id.

/** A view that a member installed. */
export interface ViewRecord {
  /** Tells it from a message among a member's events. */
  readonly type: 'view';
  /** The view's id. */
  readonly id: number;
  /** The members' ids, oldest first. */
  readonly members: readonly string[];
  /** Whether it was installed as primary. */
  readonly primary: boolean;
}

/** `seq` counts one sender's messages, of all lanes, from 0. */
export interface MessageRecord {
  /** Whether this member sent the message, or got it. */
  readonly type: 'send' | 'deliver';
  /** The sender's id. */
  readonly from: string;
  /** The message's number at its sender. */
  readonly seq: number;
  /** How it was sent: to all, to all in total order, or to one. */
  readonly lane: 'group' | 'total' | 'direct';
  /** For a send on the direct lane. */
  readonly to?: string | undefined;
  /** For a delivery: whether the payload was not as sent. */
  readonly damaged?: boolean | undefined;
}

/** A registry entry as one member's copy showed it. */
export interface EntryRecord {
  /** The entry's key. */
  readonly key: string;
  /** The entry's version. */
  readonly version: number;
  /** The value and the owner, or a digest of them. */
  readonly content: string;
}

/** What one member saw. */
export interface MemberHistory {
  /** The member's id. */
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
  /** What was held. Terms with the same resource must not overlap. */
  readonly resource: string;
  /** The holder's id. */
  readonly member: string;
  /** The term's fencing token. */
  readonly token: number;
  /** The founding in which the token was issued. */
  readonly founding: string;
  /** When the term began. */
  readonly from: number;
  /** When it had stopped or crashed; or, if earlier, when its lease and the margin after that were over. */
  readonly until: number;
}

interface CallRecord {
  /** The key, or the prefix of the keys, that the call was on. */
  readonly key: string;
  /** The caller's id. */
  readonly member: string;
  /** When the call was made. */
  readonly invokedAt: number;
  /** Infinity if the outcome is unknown. */
  readonly returnedAt: number;
  /** The founding in which it returned. */
  readonly founding: string | undefined;
}

/** One call on a number in the registry. */
export interface NumberRecord extends CallRecord {
  /** Which call it was. */
  readonly kind: 'add' | 'get' | 'set';
  /** The amount to add, or the value to set. A `get` ignores it. */
  readonly argument: number;
  /** Undefined for a `set`, and when the outcome is unknown. */
  readonly result: number | undefined;
}

/** Values by key, with null for no entry. No value is written twice, so each also stands for its version. */
export type Rows = Readonly<Record<string, number | null>>;

/** A transaction on entries whose keys begin with `key`. */
export interface TransactRecord extends CallRecord {
  /** Tells it from the other calls. */
  readonly kind: 'transact';
  /** The values that it expected, and those that it writes. */
  readonly argument: { readonly if: Rows; readonly put: Rows };
  /** Whether its conditions held. Undefined when the outcome is unknown. */
  readonly result: boolean | undefined;
}

/** A list of all entries whose keys begin with `key`. */
export interface ListRecord extends CallRecord {
  /** Tells it from the other calls. */
  readonly kind: 'list';
  /** The entries that it returned. Undefined when the outcome is unknown. */
  readonly result: Rows | undefined;
}

/** One call on the registry. Calls that were not applied are left out. One `key` is either a number or a prefix. */
export type OperationRecord = NumberRecord | TransactRecord | ListRecord;

/** All that happened in a run, for the checkers to judge. Its times are on one clock. */
export interface History {
  /** What each member saw. */
  readonly members: readonly MemberHistory[];
  /** Every term of every member. */
  readonly terms: readonly TermRecord[];
  /** The calls on the registry, which must be linearizable. */
  readonly operations: readonly OperationRecord[];
  /**
   * When each founding began, and the members of its first view. They are left out where two foundings met in it, as
   * the state of one is then dropped.
   */
  readonly foundings: readonly { readonly id: string; readonly at: number; readonly founders: readonly string[] }[];
  /** What the run's setting promises once the faults have stopped. */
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

/** The items under each key, in their order. */
export function groupBy<T>(items: Iterable<T>, keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return groups;
}

/** The views that a member installed, in order. */
export function viewsOf({ events }: MemberHistory): ViewRecord[] {
  return events.filter((event) => event.type === 'view');
}

/** A view's coordinator and id, which together identify it. */
export const nameOf = ({ id, members }: ViewRecord) => `${members[0]}|${id}`;
