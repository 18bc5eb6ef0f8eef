import type { Context, Timer } from '../context.ts';
import type { Cancel } from '../host.ts';
import { byId, type Member } from '../view.ts';
import { watchlist } from './watchlist.ts';

/** In a view up to this size, new watches are too few to slow anything down. */
const SMALL_VIEW = 8;
/** This many of the oldest members all watch each other, so that whichever of them is left has proof of the rest. */
const INNER_CIRCLE = 16;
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
  /** For each member that seems to have exited, how to look for proof, unless that has begun. */
  private readonly signs = new Map<string, (() => void) | undefined>();
  private readonly proveLater: Timer;
  private readonly watchSoon: () => void;
  private readonly watchLater: Timer;
  private members: readonly Member[] = [];

  constructor(context: Context, suspects: ReadonlySet<string>, onExit: (id: string) => void) {
    this.context = context;
    this.suspects = suspects;
    this.onExit = onExit;
    this.proveLater = context.timer(() => this.prove());
    this.watchSoon = context.job(() => this.watch(), 'last');
    this.watchLater = context.timer(() => {
      this.forgetAbsent();
      this.watch();
    });
  }

  install(members: readonly Member[]): void {
    this.members = members;
    if (members.length <= SMALL_VIEW) this.watchSoon();
    if (!this.watchLater.armed) this.watchLater.set(changeMs(this.context, members));
  }

  watch(): void {
    const { context, watches } = this;
    const { self } = context;
    const oldest = this.members.slice(0, INNER_CIRCLE);
    const circle = oldest.some(({ id }) => id === self.id) ? oldest : [];
    for (const member of [...watchlist(this.members, self.id, this.suspects), ...circle]) {
      const { id } = member;
      if (watches.has(id) || id === self.id || this.suspects.has(id)) continue;
      const onExit = context.inTurn(() => this.onExit(id));
      const onSign = context.inTurn((prove: () => void) => this.onSign(id, prove));
      watches.set(id, context.host.watchExit(member, { onExit, onSign }));
    }
  }

  private forgetAbsent(): void {
    const present = byId(this.members);
    for (const [id, cancel] of this.watches) {
      if (present.has(id)) continue;
      cancel();
      this.watches.delete(id);
      this.signs.delete(id);
    }
  }

  /** Only the next proposer needs the proof now. Members that share its host would slow it down by seeking their own. */
  private onSign(id: string, prove: () => void): void {
    const { context, members, suspects, signs } = this;
    signs.set(id, prove);
    const next = members.find((member) => !signs.has(member.id) && !suspects.has(member.id));
    const awaited = !suspects.has(id) && members.some((member) => member.id === id);
    if (next?.id === context.self.id && awaited) this.prove();
    else if (!this.proveLater.armed) this.proveLater.set(changeMs(context, members));
  }

  private prove(): void {
    this.proveLater.cancel();
    for (const [id, prove] of [...this.signs]) {
      this.signs.set(id, undefined);
      prove?.();
    }
  }
}
