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

export interface MemberHistory {
  readonly id: string;
  /** In the order in which they happened at this member. */
  readonly events: readonly (ViewRecord | MessageRecord)[];
  /** How it stood once the faults had stopped and all was quiet. Absent if it had ended by then. */
  readonly final?: { readonly primary: boolean } | undefined;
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

/** One call on a number in the registry. Calls that were not applied are left out. */
export interface OperationRecord {
  readonly key: string;
  readonly member: string;
  readonly kind: 'add' | 'get' | 'set';
  readonly argument: number;
  /** Undefined for a `set`, and when the outcome is unknown. */
  readonly result: number | undefined;
  readonly invokedAt: number;
  /** Infinity if the outcome is unknown. */
  readonly returnedAt: number;
  /** The founding in which it returned. */
  readonly founding: string | undefined;
}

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
    /** With voters: no acknowledged write may ever be lost. */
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
