import type { Context } from '../context.ts';
import { type Refusal, refusal } from './messages.ts';

/** A coordinator announces itself four times in each time-out. */
const REMEMBERED_TIMEOUTS = 1.5;

/**
 * A process of this cluster whose release cannot talk to ours takes us for absent. Under `quorum: n` and
 * `quorum: 'seeds'` it may then found, once it has settled; and 0.1 asks no database or Lease. So while one is heard,
 * this side does not act. The host's kernel or the voters' disks keep the two apart by themselves.
 */
export class OtherRelease {
  private readonly context: Context;
  private address = '';
  private until = -Infinity;

  constructor(context: Context) {
    this.context = context;
  }

  get near(): boolean {
    return this.context.now() < this.until;
  }

  get refusal(): Refusal | undefined {
    if (!this.near) return undefined;
    const why = `The process at ${this.address} runs a release of Coterie that this one cannot talk to.`;
    return refusal('other-release', why, 'Upgrade it, or end it.');
  }

  heard(address: string): void {
    const { context } = this;
    const { kind } = context.settings.quorum;
    context.warnRarely({ address }, 'A process of this cluster runs a release that this one cannot talk to');
    if (kind !== 'count' && kind !== 'seeds' && kind !== 'arbiter') return;
    this.address = address;
    this.until = context.now() + REMEMBERED_TIMEOUTS * context.timeoutMs;
  }
}
