import { flag, integer, list, type Of, oneOf, optional, real, struct, text, variants } from '../shape.ts';

/** A line of primary views that inherit from each other. */
const foundingShape = struct({
  id: text,
  /** Above every token that its founders knew. */
  stamp: real,
  /** The founding whose state it went on from. */
  parent: optional(text),
});
export type Founding = Of<typeof foundingShape>;

/** A named voter, and the disk that counts for it. */
const seatShape = struct({ name: text, disk: optional(text) });
export type Seat = Of<typeof seatShape>;

const termsShape = struct({
  founding: foundingShape,
  /** Who holds the registry, and so votes: member ids, or with seats, disk ids. Absent when every member does. */
  voters: optional(list(text)),
  seats: optional(list(seatShape)),
  /** How many members it takes to stay primary. */
  minimum: integer,
  /** How long backing a lease binds. It is the proposer's failure time-out, so members need not agree on theirs. */
  promiseMs: real,
  /** How long the leases that carry over into the view may last. It exceeds `promiseMs` after a longer time-out. */
  carryMs: real,
});
export type Terms = Of<typeof termsShape>;

/** A primary view, or an attempt at one. In a message, no members stands for those of the sender's view. */
const recordShape = struct({ id: integer, members: list(text), terms: termsShape });
export type PrimaryRecord = Of<typeof recordShape>;

const historyFields = {
  last: optional(recordShape),
  /** Recorded since `last`. Any of them may have been installed somewhere. */
  attempts: list(recordShape),
  /** Members that took part in nothing that this history does not show, and never will. */
  discounted: list(text),
};
export const historyShape = struct(historyFields);
export type History = Of<typeof historyShape>;

export const primaryReportShape = struct({
  ...historyFields,
  /** Until every lease that the reporter backed for someone left out has ended. */
  waitMs: real,
  /** The same, for anyone at all. */
  boundMs: real,
  upMs: real,
  leased: flag,
  /** Members of `last` that ran without the seeds listing them. */
  unlisted: list(text),
});
export type PrimaryReport = Of<typeof primaryReportShape>;

const reasonShape = oneOf('no-quorum-setting', 'minority', 'too-few-members', 'settling', 'catching-up');
export type Reason = Of<typeof reasonShape>;

export const verdictShape = variants({
  primary: { terms: termsShape, founded: flag, failed: list(text) },
  'not-primary': { reason: reasonShape, why: text, help: text },
});
export type Verdict = Of<typeof verdictShape>;
export type Refusal = Extract<Verdict, { type: 'not-primary' }>;

/** What an operator asks of the coordinator. */
export interface Petition {
  readonly force: boolean;
  readonly add?: string | undefined;
  readonly remove?: string | undefined;
}
