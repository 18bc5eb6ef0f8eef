import type { Context } from '../context.ts';
import { settles } from '../settings.ts';
import type { Answer } from './basis.ts';
import { type Refusal, refusal } from './messages.ts';
import { processesAt } from './rules.ts';

// A coordinator calls out at least four times in each time-out, and at once in a new view that is not primary.
const REMEMBERED_TIMEOUTS = 1.5;
const LISTENING_BEATS = 2;

/**
 * The members of other primary views that this one has heard lately. Their cluster may take longer than new processes
 * take to settle before it lets them in, as amid a failover. So no founding begins beside them.
 */
export class Neighbours {
  private readonly context: Context;
  /** Until when each address is remembered, soonest first. */
  private readonly until = new Map<string, number>();
  /** Only one that calls out gets answers, so one that takes over from its coordinator has yet to listen. */
  private listenedAt = -Infinity;

  constructor(context: Context) {
    this.context = context;
  }

  install(coordinating: boolean): void {
    const { context } = this;
    const soonest = context.now() + LISTENING_BEATS * context.beatMs;
    this.listenedAt = coordinating ? Math.min(this.listenedAt, soonest) : Infinity;
  }

  heard(address: string): void {
    const { context, until } = this;
    const now = context.now();
    until.delete(address);
    until.set(address, now + REMEMBERED_TIMEOUTS * context.timeoutMs);
    for (const [other, time] of until) {
      if (time > now) break;
      until.delete(other);
    }
  }

  /** Why these members, who are no heir, may not found now; undefined if they may. */
  objectionTo(answers: readonly Answer[]): Refusal | undefined {
    const now = this.context.now();
    if (!settles(this.context.settings)) return undefined;
    const here = new Set(answers.map(({ member }) => member.address));
    const near = [...this.until].flatMap(([address, time]) => (time > now && !here.has(address) ? [address] : []));
    if (near.length > 0) {
      const why = `A primary view runs nearby, with ${processesAt(near)}.`;
      return refusal('settling', why, 'Wait for it to take these members in. If this lasts, check the links to it.');
    }
    if (now >= this.listenedAt) return undefined;
    return refusal(
      'settling',
      'A new coordinator is looking for a primary view to join.',
      'Wait: this ends by itself.',
    );
  }
}
