import type { Status } from './status.ts';

/** What a probe needs to know of a member. */
export interface Health {
  /** False once the channel has closed, which only a restart mends. No fault of the others or the arbiter ends it. */
  readonly live: boolean;
  /** True while this member has the registry and could take over, so that another may be stopped. */
  readonly ready: boolean;
  /** Why it is not ready. */
  readonly why: string | undefined;
}

/** What else a member's health depends on. */
interface Condition {
  readonly draining: boolean;
  /** False with no quorum setting, where nobody ever has a lease. */
  readonly needsLease: boolean;
  readonly failure: Error | undefined;
}

export function healthOf({ state, primary, why }: Status, { draining, needsLease, failure }: Condition): Health {
  const unready = (reason: string | undefined) => ({ live: state !== 'closed' && !failure, ready: false, why: reason });
  if (failure) return unready(failure.message);
  if (state === 'closing') return unready('The channel is closing.');
  if (state !== 'connected' || (needsLease && !primary)) return unready(why);
  return draining ? unready('This member is drained.') : { live: true, ready: true, why: undefined };
}
