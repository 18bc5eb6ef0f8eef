import type { Context, Timer } from '../context.ts';
import type { Cancel } from '../host.ts';
import { byId, type Member, type Peer } from '../view.ts';
import { watchlist } from './watchlist.ts';

/** In a view up to this size, new watches are too few to slow anything down. */
const SMALL_VIEW = 8;
/** A generous guess at what each member adds to a view change when all share one busy host. */
const CHANGE_MS_PER_MEMBER = 10;

/** For this long after a failure, the view change is left to itself: what all members do at once would hold it up. */
export function changeMs({ beatMs }: Context, members: readonly Member[]): number {
  return Math.min(members.length * CHANGE_MS_PER_MEMBER, 2 * beatMs);
}

/** Keeps the host's exit watches on the members that this one has to hear about. */
export class Exits {
  private readonly context: Context;
  private readonly suspects: ReadonlySet<string>;
  private readonly onExit: (id: string) => void;
  private readonly watches = new Map<string, Cancel>();
  private readonly watchSoon: () => void;
  private readonly watchLater: Timer;
  private members: readonly Member[] = [];

  constructor(context: Context, suspects: ReadonlySet<string>, onExit: (id: string) => void) {
    this.context = context;
    this.suspects = suspects;
    this.onExit = onExit;
    this.watchSoon = context.job(() => this.watch(), 'last');
    this.watchLater = context.timer(() => this.watch());
  }

  install(members: readonly Member[]): void {
    this.members = members;
    if (members.length <= SMALL_VIEW) this.watchSoon();
    else if (!this.watchLater.armed) this.watchLater.set(changeMs(this.context, members));
  }

  watch(): void {
    const { context, watches } = this;
    const present = byId(this.members);
    for (const [id, cancel] of watches) {
      if (present.has(id)) continue;
      cancel();
      watches.delete(id);
    }
    for (const member of watchlist(this.members, context.self.id, this.suspects)) {
      if (watches.has(member.id)) continue;
      const onExit = () => context.turn(() => this.onExit(member.id));
      watches.set(member.id, context.host.watchExit(member, { onExit, delayMs: () => this.turnToProve(member) }));
    }
  }

  /** Only the next proposer needs the proof. Members that share its host would slow it down by seeking their own. */
  private turnToProve(exited: Peer): number {
    const { context, members, suspects } = this;
    const next = members.find(({ id }) => id !== exited.id && !suspects.has(id));
    return next?.id === context.self.id && !suspects.has(exited.id) ? 0 : changeMs(context, members);
  }
}
