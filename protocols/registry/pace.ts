import type { Context } from '../context.ts';

/** An acknowledgement is late if it takes this share of a time-out, beyond a few times what the majority needs. */
const LATE_TIMEOUTS = 1 / 40;
const LATE_FACTOR = 3;
/** It takes this many late ones in a row, and a beat in all, to lag. A single stall is not worth a view change. */
const LATE_IN_A_ROW = 4;
/** A member that lagged votes again after this many timely ones in a row, and no sooner than this. */
const TIMELY_IN_A_ROW = 16;
const RETURN_AFTER_TIMEOUTS = 10;
const REMEMBERED_BATCHES = 256;

interface Follower {
  tookMs: number;
  /** Positive for late acknowledgements in a row, negative for timely ones. */
  streak: number;
  lateMs: number;
  laggingSince: number;
}

/**
 * In memory a commit needs every voter, so one slow member would slow every write. The coordinator notes who is slow,
 * and the next view makes them standby. That takes a ballot, since whoever inherits must know which logs are whole.
 */
export class Pace {
  readonly lagging = new Set<string>();
  private readonly context: Context;
  private readonly onChange: () => void;
  private readonly sentAt = new Map<number, number>();
  private followers = new Map<string, Follower>();

  constructor(context: Context, onChange: () => void) {
    this.context = context;
    this.onChange = onChange;
  }

  /** For each new view: the others in it, if this member coordinates it. */
  install(ids: readonly string[]): void {
    const fresh = () => ({ tookMs: 0, streak: 0, lateMs: 0, laggingSince: 0 });
    this.followers = new Map(ids.map((id) => [id, this.followers.get(id) ?? fresh()]));
    this.sentAt.clear();
    for (const id of this.lagging) if (!this.followers.has(id)) this.lagging.delete(id);
  }

  onSent(index: number): void {
    // Of two members, each is needed for a majority.
    if (this.followers.size < 2) return;
    this.sentAt.set(index, this.context.now());
    this.sentAt.delete(index - REMEMBERED_BATCHES);
  }

  onStored(id: string, index: number): void {
    const { context, lagging } = this;
    const follower = this.followers.get(id);
    const sentAt = this.sentAt.get(index);
    if (!follower || sentAt === undefined) return;
    const now = context.now();
    follower.tookMs = now - sentAt;
    const late = this.isLate(follower.tookMs);
    follower.streak = late ? Math.max(follower.streak, 0) + 1 : Math.min(follower.streak, 0) - 1;
    follower.lateMs = late ? follower.lateMs + follower.tookMs : 0;
    if (!lagging.has(id) && follower.streak >= LATE_IN_A_ROW && follower.lateMs >= context.beatMs) {
      follower.laggingSince = now;
      lagging.add(id);
      this.onChange();
    } else if (
      -follower.streak >= TIMELY_IN_A_ROW &&
      now - follower.laggingSince >= RETURN_AFTER_TIMEOUTS * context.timeoutMs
    ) {
      if (lagging.delete(id)) this.onChange();
    }
  }

  private isLate(tookMs: number): boolean {
    const slackMs = LATE_TIMEOUTS * this.context.timeoutMs;
    if (tookMs < slackMs) return false;
    const times = [...this.followers.values()].map((follower) => follower.tookMs).sort((a, b) => a - b);
    // With the coordinator, the followers up to this one are a majority.
    const majorityMs = times[Math.floor((times.length + 1) / 2) - 1] ?? 0;
    return tookMs > slackMs + LATE_FACTOR * majorityMs;
  }
}
