import type { Context } from '../context.ts';
import type { Peer } from '../view.ts';

const MISSES = 4;

/**
 * Which members multicast no longer reaches. One that keeps getting segments only through repair is sent a copy of
 * its own. Multicast goes on beside that, so its return is noticed.
 */
export class Reach {
  /** The ids of those members. */
  readonly unreached = new Set<string>();
  private readonly context: Context;
  private readonly doubts = new Map<string, { misses: number; since: number }>();

  constructor(context: Context) {
    this.context = context;
  }

  heard({ id }: Peer): void {
    this.doubts.delete(id);
    if (this.unreached.delete(id) && this.unreached.size === 0) this.context.log.info({}, 'Multicast works again');
  }

  /** Returns true while the member has missed several in a row, and has not been given up yet. */
  missed({ id, address }: Peer): boolean {
    const { context } = this;
    const doubt = this.doubts.get(id) ?? { misses: 0, since: context.now() };
    this.doubts.set(id, doubt);
    if (++doubt.misses < MISSES || context.now() - doubt.since < context.timeoutMs / 2) return doubt.misses > 1;
    if (this.unreached.size === 0) {
      context.warnRarely({ address }, 'Multicast does not reach every member, so unicast is used for now');
    }
    this.unreached.add(id);
    return false;
  }

  retain(members: ReadonlyMap<string, unknown>): void {
    for (const id of this.doubts.keys()) {
      if (members.has(id)) continue;
      this.doubts.delete(id);
      this.unreached.delete(id);
    }
  }
}
