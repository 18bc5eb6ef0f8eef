import type { Context } from '../context.ts';
import { idsOf, type Proposal } from '../view.ts';
import type { PrimaryRecord } from './messages.ts';
import { keyOf } from './records.ts';

/** Twice the assumed difference in rate between two monotonic clocks. */
export const CLOCK_DRIFT = 0.02;

/**
 * The other side of a lease: for how long this member may help no primary view that leaves out a possible holder.
 * A backer knows only that some member of the view may hold one. The coordinator knows whom it granted what.
 */
export class Backings {
  private readonly context: Context;
  private readonly backed = new Map<string, { record: PrimaryRecord; until: number }>();
  private readonly granted = new Map<string, number>();
  private dead = new Set<string>();

  constructor(context: Context) {
    this.context = context;
  }

  /** Every lease from before this view has ended, or its holder is in this view. */
  install(record: PrimaryRecord): void {
    this.backed.clear();
    this.granted.clear();
    this.dead = new Set(this.dead.size > 0 ? idsOf(record.members).filter((id) => this.dead.has(id)) : []);
    this.back(record);
  }

  back(record: PrimaryRecord): void {
    const key = keyOf(record);
    const { backingMs, carryMs } = record.configuration;
    const now = this.context.now();
    const earlier = this.backed.get(key);
    if (earlier && record.members[0]?.id === this.context.self.id) return;
    this.backed.set(key, { record, until: Math.max(now + backingMs, earlier?.until ?? now + carryMs) });
  }

  get boundMs(): number {
    const ends = [...this.backed.values()].map(({ until }) => until);
    return Math.max(0, Math.max(...ends, ...this.granted.values()) - this.context.now());
  }

  grant(id: string, until: number): void {
    this.granted.set(id, until);
  }

  /** The dead hold no lease. */
  bury(id: string): void {
    if ([...this.backed.values()].some(({ record }) => idsOf(record.members).includes(id))) this.dead.add(id);
  }

  waitMs({ members, gone }: Proposal): number {
    for (const id of gone) this.bury(id);
    const now = this.context.now();
    const present = new Set(members.map(({ id }) => id));
    const succeeded = new Set(members.map(({ predecessor }) => predecessor));
    let end = now;
    for (const { record, until } of this.backed.values()) {
      const grantor = record.members[0]?.id ?? '';
      const own = grantor === this.context.self.id;
      if (!own && present.has(grantor)) continue;
      for (const { id } of record.members) {
        if (present.has(id) || succeeded.has(id) || this.dead.has(id)) continue;
        end = Math.max(end, until, own ? (this.granted.get(id) ?? 0) : 0);
      }
    }
    return end - now;
  }
}
