import { dictionary, integer, list, type Of, oneOf, optional, struct, text } from './shape.ts';

export const peerShape = struct({ id: text, address: text });
export type Peer = Of<typeof peerShape>;

export const memberShape = struct({
  id: text,
  name: text,
  address: text,
  roles: list(text),
  meta: dictionary(text),
  /** The versions of the protocol that its release can run. */
  protocols: struct({ min: integer, max: integer }),
  /** The id of its data folder. */
  disk: optional(text),
  /** The member that last used that folder. The folder's lock proves that it has ended. */
  predecessor: optional(text),
});
export type Member = Of<typeof memberShape>;

export const causeShape = oneOf('start', 'join', 'merge', 'leave', 'crash', 'timeout', 'split', 'link', 'refresh');
/** Why a view replaced the one before it. */
export type Cause = Of<typeof causeShape>;

export interface View {
  readonly id: number;
  /** Oldest first. The first is the coordinator. */
  readonly members: readonly Member[];
  readonly primary: boolean;
  /** The version of the protocol that the view runs. A member uses nothing that came with a later one. */
  readonly protocol: number;
}

/** A view that is being agreed. Its id is the number of its ballot, which is unique together with the proposer. */
export interface Proposal {
  readonly id: number;
  readonly members: readonly Member[];
  readonly cause: Cause;
  /** Those known to have left or exited. */
  readonly gone: readonly string[];
}

/** The view id of a process that has not installed a view yet. */
export const NO_VIEW = -1;

export function viewless(self: Member): View {
  return { id: NO_VIEW, members: [self], primary: false, protocol: self.protocols.min };
}

/** The highest version of the protocol that all these members can run, if there is one. */
export function commonProtocol(members: readonly Member[]): number | undefined {
  const highest = Math.min(...members.map(({ protocols }) => protocols.max));
  return members.every(({ protocols }) => protocols.min <= highest) ? highest : undefined;
}

/** Only the id and the address, for a record or a message. */
export function peerOf({ id, address }: Peer): Peer {
  return { id, address };
}

export function coordinatorOf({ members }: { readonly members: readonly Member[] }): Member {
  return members[0] as Member;
}

export function idsOf(peers: readonly Peer[]): string[] {
  return peers.map((peer) => peer.id);
}

export function byId<T extends Peer>(peers: readonly T[]): Map<string, T> {
  return new Map(peers.map((peer) => [peer.id, peer]));
}
