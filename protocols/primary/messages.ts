import { flag, integer, list, type Of, oneOf, optional, real, type Shape, struct, text, variants } from '../shape.ts';
import { peerShape } from '../view.ts';

/** A line of primary views that inherit from each other. */
const foundingShape = struct({
  id: text,
  /** Above every token that its founders knew. */
  stamp: real,
  /** The founding whose log it took over whole. */
  parent: optional(text),
  /** With a storage: the ceiling for tokens that was stored as it began. */
  ceiling: optional(real),
});
export type Founding = Of<typeof foundingShape>;

/** A named voter, and the disk that counts for it. */
const namedDiskShape = struct({ name: text, disk: optional(text) });
export type NamedDisk = Of<typeof namedDiskShape>;

/** Who counts in a primary view, and for how long its leases bind. */
const configurationShape = struct({
  founding: foundingShape,
  /** Who holds the log: member ids, or with `disks`, disk ids. Absent when every member does. */
  voters: optional(list(text)),
  /** They count toward a majority as voters do, but hold up no commit: they are silent, lag, or copy the log. */
  standby: optional(list(peerShape)),
  /** With the setting `voters`. A majority of these disks then counts, in place of a majority of members. */
  disks: optional(list(namedDiskShape)),
  /** How many members it takes to stay primary. */
  minimum: integer,
  /** How long backing a lease binds. It is the proposer's failure time-out, so members need not agree on theirs. */
  backingMs: real,
  /** How long the leases that carry over into the view may last. It exceeds `backingMs` after a longer time-out. */
  carryMs: real,
});
export type Configuration = Of<typeof configurationShape>;

/** A primary view, or an attempt at one. */
const recordShape = struct({
  id: integer,
  /** In a message, an empty list stands for the members of the sender's view. */
  members: list(peerShape),
  /** The ids of the records that its ballot built on: the last primary view, then the open attempts. A founding has none. */
  builtOn: list(integer),
  configuration: configurationShape,
});
export type PrimaryRecord = Of<typeof recordShape>;

const historyFields = {
  /** The newest primary view that is known to have been installed. */
  last: optional(recordShape),
  /** Set if a leaver told of `last`, and this member has never been primary itself. */
  hearsay: optional(flag),
  /** Recorded since `last`. Any of them may have been installed somewhere. */
  attempts: list(recordShape),
  /** Members that took part in no primary view that this history does not show, and never will. */
  discounted: list(text),
  /** Foundings whose records it has dropped, and whose stamp is no lower than that of `last`, if there are any. */
  forsaken: optional(list(text)),
};
const historyShape = struct(historyFields);
export type History = Of<typeof historyShape>;

/** Where a member's log comes from. */
const labelShape = struct({
  /** Those of the last attempt that it took a log for. */
  founding: text,
  parent: optional(text),
  epoch: integer,
  /** The highest token that it has heard of, and the highest that it saw issued in its own last primary view. */
  token: real,
  issued: real,
});
export type LogLabel = Of<typeof labelShape>;

const reportFields = {
  ...historyFields,
  label: labelShape,
  /** Until every lease that the reporter backed for someone left out has ended. */
  waitMs: real,
  /** The same, for anyone at all. */
  boundMs: real,
  upMs: real,
  timeoutMs: real,
  leased: flag,
  /** A founding that has lost the arbiter's lease, or its storage, to another. */
  deposed: optional(text),
};
const reportShape = struct(reportFields);
/** What a member says of itself in a ballot. */
export type Report = Of<typeof reportShape>;

const reasonShape = oneOf(
  'no-quorum-setting',
  'minority',
  'too-few-members',
  'settling',
  'catching-up',
  'arbiter',
  'other-release',
);
export type Reason = Of<typeof reasonShape>;

const verdictShape = variants({
  primary: {
    configuration: configurationShape,
    builtOn: list(integer),
    founded: flag,
    /** The keys of attempts that were found never to have been installed. */
    failed: list(text),
  },
  'not-primary': { reason: reasonShape, why: text, help: text },
});
export type Verdict = Of<typeof verdictShape>;
export type Refusal = Extract<Verdict, { type: 'not-primary' }>;

export function refusal(reason: Reason, why: string, help: string): Refusal {
  return { type: 'not-primary', reason, why, help };
}

/** Views merge only if these agree. */
const credentialsShape = struct({ voters: list(text), founding: optional(text), arbiter: optional(text) });
export type Credentials = Of<typeof credentialsShape>;

/** The shapes of all that this layer says in a ballot, given those of the replicator's part. */
export function shapesWith({ position, catchUp }: Record<'position' | 'catchUp', Shape<unknown>>) {
  return {
    report: struct({ ...reportFields, position }),
    decision: struct({ verdict: verdictShape, catchUp: optional(catchUp) }),
    farewell: historyShape,
    credentials: credentialsShape,
  };
}

/** What an operator asks of the coordinator. */
export interface Petition {
  readonly force: boolean;
  /** With `force`: who may vote afterwards. */
  readonly voters?: readonly string[] | undefined;
  readonly add?: string | undefined;
  readonly remove?: string | undefined;
}
