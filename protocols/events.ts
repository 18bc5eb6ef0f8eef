import type { Frame } from './frames.ts';
import type { Peers } from './host.ts';
import type { Lineage } from './primary/lineage.ts';
import type { History, Petition, PrimaryReport, Verdict } from './primary/messages.ts';
import type { CatchUp, Operation, Position } from './registry/messages.ts';
import type { Change, Outcome, StoreReader } from './registry/store.ts';
import type { Cut, Received } from './reliable/cut.ts';
import type { Cause, Member, Peer, Proposal, View } from './view.ts';

/** Whom a reliable message is for. 64 to 127 are free for layers of your own. */
export const TOPIC = { application: 0, bytes: 1, service: 2, order: 3, registry: 4, membership: 5 } as const;

/** The queues that can fill up: these three, and one for each member, named by its id. */
export const GROUP_QUEUE = '*';
export const TOTAL_QUEUE = '#';
export const REGISTRY_QUEUE = '@';

/** What the layers above membership say of themselves in a view change. */
export interface Report {
  readonly primary: PrimaryReport;
  readonly position: Position;
}

/** A member of a proposal, with its report and the view that it comes from. */
export interface Answer extends Report {
  readonly member: Member;
  readonly previous: readonly Member[];
}

export interface Installed {
  readonly type: 'view';
  readonly view: View;
  readonly verdict: Verdict;
  readonly cause: Cause;
  readonly tookMs: number;
  /** This member has already answered a later proposal, and so must change nothing that it reported. */
  readonly superseded: boolean;
}

/** Events on their way to the application, listed by the layer that raises them. */
export type Up =
  // host
  | { type: 'packet'; packet: Uint8Array; address: string; multicast: boolean }
  // transport
  | { type: 'frame'; frame: Frame; from: Peer; multicast: boolean }
  // discovery
  | { type: 'found'; coordinator: Peer; promising: boolean }
  | { type: 'peers'; peers: Peers }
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
  | { type: 'frozen'; received: Received }
  | { type: 'flushed' }
  | { type: 'drained' }
  // membership
  | { type: 'prepare'; proposal: Proposal }
  | { type: 'collected'; proposal: Proposal; answers: readonly Answer[] }
  | { type: 'attempt'; proposal: Proposal; verdict: Verdict; catchUp: CatchUp | undefined }
  | Installed
  | { type: 'departed'; id: string; lastAnswer: History | undefined }
  | { type: 'refused'; reason: string }
  | { type: 'left' }
  // primary
  | { type: 'reconcile'; answers: readonly Answer[]; lineage: Lineage }
  | { type: 'lease'; until: number }
  // registry
  | { type: 'applied'; store: StoreReader; changes: readonly Change[]; outcomes: readonly Outcome[] }
  | { type: 'current' };

/** Events on their way to the network, listed by the layer that takes them. */
export type Down =
  // every layer
  | { type: 'start' }
  | { type: 'drain' }
  | { type: 'leave'; lastAnswer?: History }
  // registry
  | { type: 'submit'; id: number; operation: Operation }
  | { type: 'withdraw'; id: number }
  // order
  | { type: 'send-total'; topic: number; body: Uint8Array }
  // primary
  | { type: 'position'; position: Position }
  | { type: 'reconciled'; catchUps: ReadonlyMap<string, CatchUp>; whole: boolean }
  | { type: 'caught-up' }
  | { type: 'petition'; petition: Petition }
  // membership
  | { type: 'report'; report: Report }
  | { type: 'verdict'; id: number; verdict: Verdict; catchUps: ReadonlyMap<string, CatchUp> }
  | { type: 'reconsider' }
  | { type: 'charter'; voters: readonly string[]; founding: string }
  // reliable and below
  | { type: 'install'; view: View }
  | { type: 'send'; to: string | undefined; topic: number; body: Uint8Array }
  | { type: 'send-control'; to: Peer; body: Uint8Array }
  | { type: 'freeze' }
  | { type: 'flush'; cut: Cut }
  // failure
  | { type: 'shun'; id: string }
  | { type: 'await'; proposer: Peer | undefined }
  // transport
  | { type: 'send-frame'; to: Peer; frame: Frame }
  | { type: 'broadcast'; frame: Frame; multicast: boolean; addresses: readonly string[] };

export type UpOf<T extends Up['type']> = Extract<Up, { type: T }>;
export type DownOf<T extends Down['type']> = Extract<Down, { type: T }>;
