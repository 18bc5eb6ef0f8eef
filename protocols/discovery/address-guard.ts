import type { Cancel, Clock } from '../host.ts';
import type { Settings } from '../settings.ts';

/** In failure time-outs. A lease that is renewed this long after the address went ends, with its margin, within one. */
const CHECK_EVERY = 1 / 20;
/** Less than the age at which a successor counts, so that none can have come and gone meanwhile. */
const MAY_LACK_FOR = 1 / 2;

/** What the guard needs of the host. */
export interface AddressHolder {
  /** Whether the host has the member's address now. Its link may be down. */
  holdsAddress(): boolean;
  /** The member must stop for good. */
  onLost(): void;
}

/**
 * Under `quorum: 'seeds'` and `quorum: n`, a new member at a missing one's address is proof that the old one has ended,
 * once it has been up for a time-out. This makes it true. It returns a clock for the stack whose timers stand still, as
 * in a pause, while the host lacks the address, so that no lease is renewed. If that lasts, they never run again.
 */
export function guardAddress(
  clock: Clock,
  { quorum, failureTimeoutMs }: Pick<Settings, 'quorum' | 'failureTimeoutMs'>,
  { holdsAddress, onLost }: AddressHolder,
): Clock {
  if (quorum.kind !== 'seeds' && quorum.kind !== 'count') return clock;
  const checkMs = CHECK_EVERY * failureTimeoutMs;
  let heldAt = clock.now();
  let missing = false;
  let lost = false;

  function mayRun(): boolean {
    const now = clock.now();
    if (lost || now - heldAt < checkMs) return !lost;
    const overdue = now - heldAt >= MAY_LACK_FOR * failureTimeoutMs;
    // An address that was seen missing may have come back too late, during a stall.
    missing = (missing && overdue) || !holdsAddress();
    if (!missing) heldAt = now;
    lost = missing && overdue;
    if (lost) onLost();
    return !missing;
  }

  return {
    ...clock,
    after(delayMs, callback) {
      const run = () => {
        if (mayRun()) callback();
        else if (!lost) cancel = clock.after(checkMs, run);
      };
      let cancel: Cancel = clock.after(delayMs, run);
      return () => cancel();
    },
  };
}

/** The error of a member that the guard has stopped. */
export function whyAddressLost(address: string): string {
  return `This host no longer has the address ${address}. A new member there would be taken as proof that this one has ended, so it cannot go on. Make a new channel`;
}
