import { bytes, flag, integer, list, type Of, optional, real, struct, text, variants } from '../shape.ts';

/** Numbers stay numbers, so that they can be added to. Everything else is opaque here. */
export type Value = Uint8Array | number;

/** Version 0 stands for no entry. */
export type Condition = readonly [key: string, version: number];
/** No value deletes the entry. */
export type Write = readonly [key: string, value: Value | undefined, owned: boolean];

export type Operation =
  | readonly [kind: 'get' | 'list', key: string]
  | readonly [kind: 'add', key: string, amount: number]
  | readonly [kind: 'advance', key: '', token: number]
  | readonly [kind: 'write', conditions: readonly Condition[], writes: readonly Write[]];

/** Additions to one key that a member made in a row travel, and are applied, as one operation. */
export type Merged = Operation | readonly [kind: 'add-each', key: string, amounts: readonly number[]];

/** Some of one member's operations, with the ids that it knows them by: one for each, or for each amount. */
export type Submission = readonly [ids: readonly number[], operations: readonly Merged[]];

/** A storage holds the lasting entries as they were at `version`, and allows tokens up to `ceiling`. */
export type Saved = readonly [version: number, ceiling: number];

export interface Batch {
  /** No version that it gives out is lower. */
  readonly stamp: number;
  /** Only in the batch that opens a view. Entries that others own are removed. */
  readonly members?: readonly string[] | undefined;
  /** With `members`: the view's founding. If the state is another's, all owned entries are removed. */
  readonly founding?: string | undefined;
  /** With a storage: how far it is known to reach. */
  readonly saved?: Saved | undefined;
  /** What each entry counts for beside its key and value. The batch says so, that every release refuses the same. */
  readonly overhead?: number | undefined;
  readonly submissions: readonly (readonly [origin: string, encoded: Uint8Array])[];
}

/** The batches after index `from`; with `chunks`, also the state at that index. Format 1 stored no `digest`. */
const patchShape = struct({
  from: integer,
  digest: optional(integer),
  batches: list(bytes),
  token: real,
  chunks: optional(list(bytes)),
  /** As in a position. */
  migrated: optional(flag),
});
export type Patch = Of<typeof patchShape>;

/** How far a member's log reaches. */
export const positionShape = struct({
  applied: integer,
  appliedDigest: integer,
  end: integer,
  endDigest: integer,
  /** Its digests began at a snapshot of format 1, so that they differ from others' proves nothing. */
  migrated: flag,
  /** From a voter with a disk, for a proposer that may be a little behind. */
  recent: optional(patchShape),
});
export type Position = Of<typeof positionShape>;

/** A member gets the log within the view change if that is quick, and otherwise fetches it afterwards. */
export const catchUpShape = variants({
  /** With `awaited`, others will fetch the log. With no `patch`, the view is not primary and this log stays as it is. */
  patch: { patch: optional(patchShape), awaited: flag },
  /** `wholeUpTo` is as in a succession. */
  fetch: { source: text, wholeUpTo: optional(struct({ founding: text, epoch: integer })) },
  diverged: {},
});
export type CatchUp = Of<typeof catchUpShape>;

export interface Image {
  readonly founding: string;
  readonly parent?: string | undefined;
  readonly epoch: number;
  readonly patch: Patch;
}

/** A place in a log, with the digest there. */
export type Point = readonly [index: number, digest: number];

/** A copy is a snapshot's chunks, then the point that the snapshot was taken at, then batches committed since. */
export type Part = 'chunk' | 'point' | 'batches';

/** Each counts only in the view that it was sent for, but for `lost`, `copied` and `copying`. */
export type Message = { readonly view: number } & (
  | { readonly type: 'submit'; readonly submission: Uint8Array }
  | {
      readonly type: 'batch';
      readonly index: number;
      readonly batch: Uint8Array;
      /** Of the log up to and with this batch. */
      readonly digest: number;
      readonly committed: number;
    }
  | { readonly type: 'saved'; readonly saved: Saved }
  | { readonly type: 'stored'; readonly index: number }
  | { readonly type: 'commit'; readonly committed: number }
  | {
      readonly type: 'fetch';
      /** Which of the asker's copies, and which piece of it. */
      readonly copy: number;
      readonly piece: number;
      /** Where the asker's copy is, if it has a whole snapshot. */
      readonly reached: Point | undefined;
      /** The asker has all this view's batches from this index on. */
      readonly heldFrom: number | undefined;
    }
  | {
      readonly type: 'piece';
      readonly copy: number;
      readonly piece: number;
      readonly bytes: Uint8Array;
      /** The kind of part that this piece completes, if any. */
      readonly ends: Part | undefined;
    }
  /** One batch of the image that follows. Together they may be more than a message holds. */
  | { readonly type: 'tail'; readonly copy: number; readonly batch: Uint8Array }
  /** It lacks its batches, which came before it, and reach to `end`. */
  | { readonly type: 'image'; readonly copy: number; readonly image: Image; readonly end: number }
  /** The source has given a copy up. */
  | { readonly type: 'lost'; readonly copy: number }
  /** Its receiver needs no more of it. */
  | { readonly type: 'copied'; readonly copy: number }
  /** To all: some copy is moving. */
  | { readonly type: 'copying' }
);
export type MessageOf<T extends Message['type']> = Extract<Message, { type: T }>;

/** Sends to one member, or with no id to all. */
export type Send = (to: string | undefined, message: Message) => void;
