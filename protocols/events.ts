import type { Frame } from './frames.ts';
import type { Peers } from './host.ts';
import type { Installation } from './membership/participant.ts';
import type { Petition, Verdict } from './primary/messages.ts';
import type { Operation } from './registry/messages.ts';
import type { Change, Outcome, StoreReader } from './registry/store.ts';
import { FIRST_URGENT_TOPIC, FIRST_VIEW_BOUND_TOPIC } from './reliable/topics.ts';
import type { Member, Peer, View } from './view.ts';

/** Whom a reliable message is for. 64 to 127 are free for layers of your own. */
export const TOPIC = {
  application: 0,
  bytes: 1,
  service: 2,
  order: FIRST_VIEW_BOUND_TOPIC,
  // Every hand-over waits for the registry.
  registry: FIRST_URGENT_TOPIC,
} as const;

/** The queues that can fill up: these three, and one for each member, named by its id. */
export const GROUP_QUEUE = '*';
export const TOTAL_QUEUE = '#';
export const URGENT_QUEUE = '@';

export interface Installed extends Installation {
  readonly type: 'view';
  readonly verdict: Verdict;
}

/** Events on their way to the application, listed by the layer that raises them. */
export type Up =
  // host
  | { type: 'packet'; packet: Uint8Array; address: string; multicast: boolean }
  // transport
  | { type: 'frame'; frame: Frame; from: Peer; multicast: boolean }
  | { type: 'other-release'; address: string }
  // discovery
  | { type: 'found'; coordinator: Peer; promising: boolean }
  | { type: 'peers'; peers: Peers }
  | { type: 'neighbour'; address: string }
  // failure
  | { type: 'beat' }
  | { type: 'alarm'; on: boolean }
  | { type: 'ahead'; id: string; viewId: number }
  | { type: 'suspect'; id: string; cause: 'crash' | 'timeout' | 'split' }
  // reliable
  | { type: 'message'; from: Member; topic: number; body: Uint8Array; multicast: boolean }
  | { type: 'control'; from: Peer; body: Uint8Array }
  | { type: 'transferring'; id: string }
  | { type: 'pressure'; queue: string; full: boolean }
  | { type: 'stalled'; id: string }
  | { type: 'drained' }
  // membership
  | { type: 'refused'; reason: string }
  | { type: 'left' }
  // primary
  | Installed
  | { type: 'lease'; until: number }
  // registry
  | { type: 'applied'; store: StoreReader; changes: readonly Change[]; outcomes: readonly Outcome[] }
  | { type: 'copying' }
  | { type: 'current' };

/** Events on their way to the network, listed by the layer that takes them. */
export type Down =
  // every layer
  | { type: 'start' }
  /** `relayed`: the coordinator has multicast messages of this member's in this view. */
  | { type: 'drain'; relayed?: boolean }
  | { type: 'leave' }
  // registry
  | { type: 'submit'; id: number; operation: Operation; volatile?: boolean | undefined }
  | { type: 'withdraw'; id: number }
  // order
  | { type: 'send-total'; topic: number; body: Uint8Array }
  // primary
  | { type: 'petition'; petition: Petition }
  | { type: 'fenced'; founding: string }
  // membership
  | { type: 'reconsider' }
  // reliable: while `full`, senders hold back all but urgent topics from this member
  | { type: 'backlog'; full: boolean }
  // reliable and below
  | { type: 'install'; view: View }
  | { type: 'send'; to: string | undefined; topic: number; body: Uint8Array }
  | { type: 'send-control'; to: Peer; body: Uint8Array }
  // failure
  | { type: 'shun'; id: string }
  | { type: 'await'; proposer: Peer | undefined }
  // transport: `packetBytes` is a size that the path is known to carry. Without it, a frame goes in the smallest packets
  | { type: 'send-frame'; to: Peer; frame: Frame; packetBytes?: number }
  | { type: 'broadcast'; frame: Frame; multicast: boolean; addresses: readonly string[]; packetBytes?: number };

export type UpOf<T extends Up['type']> = Extract<Up, { type: T }>;
export type DownOf<T extends Down['type']> = Extract<Down, { type: T }>;
