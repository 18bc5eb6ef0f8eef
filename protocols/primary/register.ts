import type { Context } from '../context.ts';
import type { Arbiter, Claim, Reply } from '../host.ts';
import type { Settings } from '../settings.ts';
import type { Peer } from '../view.ts';
import type { Founding } from './messages.ts';

// What members write in the arbiter's register, and how they read it.

export const RENEWALS_PER_LEASE = 10;
const LISTED_MEMBERS = 16;

/** The register as it was read. */
export interface Held {
  readonly revision: string;
  readonly claim: Claim;
}

/** How long a write to the arbiter lets a founding act: the outage to ride out, and the time to renew around it. */
export function holdMs({ arbiterLeaseMs, failureTimeoutMs }: Settings): number {
  return arbiterLeaseMs * (1 + 1 / RENEWALS_PER_LEASE) + failureTimeoutMs / 2;
}

/** Others wait a little longer than the founding may act, which is the time that its terms have to stop. */
function lapseMs(settings: Settings): number {
  return Math.ceil(holdMs(settings) + settings.failureTimeoutMs / 4);
}

/** Takes or renews the lease. Others are to wait `leastMs` at least. */
export function claimFor(settings: Settings, { id, stamp }: Founding, members: readonly Peer[], leastMs = 0): Claim {
  const addresses = members.slice(0, LISTED_MEMBERS).map(({ address }) => address);
  return { founding: id, stamp, waitMs: Math.max(lapseMs(settings), leastMs), addresses };
}

/** Gives the lease up, so that the next founding need not wait. */
export function releaseOf({ stamp }: Founding): Claim {
  return { stamp, waitMs: 0, addresses: [] };
}

/** Whether the claim stands for a register that was found empty. It may have been deleted under a holder. */
export function isBlank({ founding, waitMs }: Claim): boolean {
  return founding === undefined && waitMs > 0;
}

/**
 * Reads the register, and first writes a blank claim if it is empty. An empty register has no revision, so neither a
 * wait nor a swap could tell that it has been written and deleted again meanwhile.
 */
export function readRegister(context: Context, arbiter: Arbiter, reply: Reply<Held>): void {
  const claim = { stamp: 0, waitMs: lapseMs(context.settings), addresses: [] };
  const onFilled: Reply<string | undefined> = (error, revision) => {
    if (error || revision !== undefined) reply(error, { revision, claim } as Held);
    else readRegister(context, arbiter, reply);
  };
  arbiter.read(
    context.inTurn((error, held) => {
      if (error || held) reply(error, held as Held);
      else arbiter.swap(undefined, claim, context.inTurn(onFilled));
    }),
  );
}
