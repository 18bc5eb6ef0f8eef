// All that passes between a channel and its stack. The messages are plain data, as the stack may be on another thread.

import type { Counters } from '../../protocols/counters.ts';
import type { DownOf, UpOf } from '../../protocols/events.ts';
import type { Entry, Outcome } from '../../protocols/registry/store.ts';
import type { CoterieError } from '../common/errors.ts';
import type { Config } from './config.ts';
import type { Member } from './view.ts';

/** What a stack is made from. */
export interface Setup {
  readonly config: Config;
  readonly cluster: string;
  readonly id: string;
  readonly name: string;
}

/** From the channel to its stack, which takes each at once. */
export type Command =
  | DownOf<'send' | 'send-total' | 'submit' | 'withdraw' | 'petition' | 'drain' | 'leave'>
  | { type: 'start'; self: Member }
  /** The application has been handed deliveries of this weight, and so has room for more. */
  | { type: 'handed'; weight: number }
  /** What the application sends from here on, it sends knowing of this view. */
  | { type: 'seen'; view: number }
  /** To a probe. `behindMs` is how long the oldest delivery has waited for the application. */
  | { type: 'answer'; behindMs: number }
  /** An entry of this member's that is deleted if the application blocks before it takes `claim`. Null undoes this. */
  | { type: 'yield'; key: string; claim: SharedArrayBuffer | null }
  /** Fall silent, but keep the sockets: to the others, closing them proves that nothing runs here any more. */
  | { type: 'halt' }
  | { type: 'release' };

/** An entry as it now is, or the key of one that was deleted. */
export type Row = Entry | string;

/** Messages in a row that differ only in their bodies. Passing each by itself would cost more than a small one does. */
export interface Messages {
  readonly type: 'messages';
  readonly from: string;
  readonly topic: number;
  readonly multicast: boolean;
  weight: number;
  readonly bodies: Uint8Array[];
}

/** From the stack to the application, in order. Deliveries wait for as long as the application is busy. */
export type Delivery =
  | UpOf<'view' | 'refused' | 'copying' | 'drained' | 'left'>
  | Messages
  /** A lease begins. `cell` is the memory of its `LeaseCell`. */
  | { type: 'lease'; cell: SharedArrayBuffer }
  /** The stack has taken sends of this weight. */
  | { type: 'taken'; weight: number }
  /** A queue that was full has room again. */
  | { type: 'resume'; queue: string }
  /** A part of a large change to the registry. It shows only with the next `applied`. */
  | { type: 'staged'; rows: readonly Row[]; weight: number }
  /** A part of a long list, whose outcome follows. */
  | { type: 'listed'; id: number; entries: readonly Entry[]; weight: number }
  | { type: 'applied'; rows: readonly Row[]; outcomes: readonly Outcome[]; weight: number };

/** From the stack to the channel, ahead of any deliveries that wait. */
export type Notice =
  | { type: 'opened'; address: string; counters: Counters }
  | { type: 'not-opened'; error: Error }
  | { type: 'pressure'; queue: string; full: boolean }
  /** The stack has ended the lease ahead of its time. */
  | { type: 'revoked'; why: string }
  /** Asks for an `answer`, to learn whether the application is blocked. */
  | { type: 'probe'; counters: Counters }
  /** The stack has halted by itself. */
  | { type: 'failed'; error: CoterieError }
  | { type: 'released'; error: Error | undefined };

/** What crosses to the application in one step. */
export interface Batch {
  readonly notices: readonly Notice[];
  readonly deliveries: readonly Delivery[];
}

/** The weight that may be on its way in each direction. Each side reports what it has taken in steps of a quarter. */
export const WINDOW_WEIGHT = 512 * 1024;
export const REPORT_WEIGHT = WINDOW_WEIGHT / 4;
/** A message weighs its bytes and this much, so that small ones fill a window too. */
export const OVERHEAD_WEIGHT = 256;

/** How much of the window a delivery takes. */
export function weightOf(delivery: Delivery): number {
  if (delivery.type === 'messages') return delivery.weight;
  return OVERHEAD_WEIGHT + (delivery.type !== 'taken' && 'weight' in delivery ? delivery.weight : 0);
}

/** The registry has an owned entry with this prefix and a member's id while that member's application is blocked. */
export const BLOCKED_PREFIX = 'blocked/';

/** Takes the one claim on an entry that was offered with `yield`. True for the side that comes first. */
export function takeClaim(claim: SharedArrayBuffer): boolean {
  return Atomics.exchange(new Int32Array(claim), 0, 1) === 0;
}
