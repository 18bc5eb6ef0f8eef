/** What the deployment is, and so what may found a primary view. */
export type Quorum =
  | { readonly kind: 'unset' }
  | { readonly kind: 'host' }
  | { readonly kind: 'arbiter' }
  | { readonly kind: 'seeds' }
  | { readonly kind: 'count'; readonly count: number }
  | { readonly kind: 'voters'; readonly names: readonly string[] };

export interface Settings {
  readonly quorum: Quorum;
  readonly failureTimeoutMs: number;
  /** The longest outage of the arbiter that is ridden out. */
  readonly arbiterLeaseMs: number;
  readonly maxDatagramBytes: number;
  /** How much one stream may have sent and unacknowledged. */
  readonly windowBytes: number;
  readonly multicast: boolean;
}

/** The versions of the protocol that this release can run. */
export const PROTOCOLS = { min: 1, max: 1 } as const;

export const MAX_MEMBERS = 2000;
export const MAX_MESSAGE_BYTES = 100_000_000;

export const BEATS_PER_TIMEOUT = 8;

/** Whether any new processes may found once they have settled, with no arbiter or disk to show a running cluster. */
export function settles({ quorum }: Settings): boolean {
  return quorum.kind === 'count' || quorum.kind === 'seeds';
}
