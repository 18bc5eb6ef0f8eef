import type { Context, Timer } from '../context.ts';
import type { Member, View } from '../view.ts';

/** DNS gets this long to list a new member. By then a member that had died would be out of the view. */
const GRACE_TIMEOUTS = 3;

/**
 * With `quorum: 'seeds'`, a member's absence from the seeds is taken to mean that it has ended. That is false of one
 * that ran without ever being listed, so every member notes those, and no view is founded while they are missing.
 */
export class Listing {
  private readonly context: Context;
  private readonly timer: Timer;
  private members = new Map<string, { member: Member; since: number; listed?: boolean }>();
  private readonly leased: () => boolean;

  /** Only under a lease are the members known to be running. */
  constructor(context: Context, leased: () => boolean) {
    this.leased = leased;
    this.context = context;
    this.timer = context.timer(() => context.host.callRoll((roll) => context.turn(() => this.compare(roll))));
  }

  get unlisted(): string[] {
    return [...this.members].filter(([, { listed }]) => listed === false).map(([id]) => id);
  }

  install({ members }: View): void {
    const { context } = this;
    if (context.settings.quorum.kind !== 'seeds') return;
    const since = context.now();
    this.members = new Map(members.map((member) => [member.id, this.members.get(member.id) ?? { member, since }]));
    this.checkLater();
  }

  private compare(roll: readonly string[] | undefined): void {
    const { context } = this;
    for (const entry of this.members.values()) {
      const { name, address } = entry.member;
      if (!roll || entry.listed) continue;
      if (roll.includes(address)) entry.listed = true;
      else if (context.now() - entry.since >= GRACE_TIMEOUTS * context.timeoutMs && this.leased()) {
        entry.listed = false;
        context.warnRarely({ member: name, address }, "With quorum: 'seeds', the seeds should list every member");
      }
    }
    this.checkLater();
  }

  private checkLater(): void {
    if (!this.timer.armed && [...this.members.values()].some(({ listed }) => !listed)) {
      this.timer.set(this.context.timeoutMs / 2);
    }
  }
}
