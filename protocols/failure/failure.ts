import type { Down, Up, UpOf } from '../events.ts';
import { Layer } from '../layer.ts';
import { coordinatorOf, type Peer, type View, viewless } from '../view.ts';
import { changeMs, Exits } from './exits.ts';
import { watchlist } from './watchlist.ts';

/** After how many beats of silence a peer is late, and is asked more often. */
const LATE_BEATS = 2.5;
const PINGS_PER_BEAT_WHEN_LATE = 3;
/** In a larger view, an alarm spares those who have just answered, or its pings would swamp the proposer. */
const LARGE_VIEW = 16;

/**
 * Finds members that have exited or fallen silent. While all is well the coordinator pings, and the others only
 * answer. When it is late they raise the alarm and ping their seniors, so that they know who is left to take over.
 * A suspicion is final within its view: a suspect is shunned, so that both sides reach the same conclusion.
 */
export class Failure extends Layer {
  private view: View = viewless(this.context.self);
  private seniority = new Map<string, number>();
  private readonly suspects = new Set<string>();
  private readonly exits = new Exits(this.context, this.suspects, (id) => this.suspect(id, 'crash'));
  private monitored = new Map<string, { peer: Peer; heardAt: number }>();
  /** The proposer of another view, whose ballot this member is held up in. */
  private stranger: Peer | undefined;
  private alarm = false;
  private leaving = false;
  private dueAt = Infinity;
  private readonly ticker = this.context.timer(() => this.tick());

  override down(event: Down): void {
    if (event.type === 'shun') return this.shun(event.id);
    if (event.type === 'await') return this.await(event.proposer);
    super.down(event);
    if (event.type === 'install') this.install(event.view);
    else if (event.type === 'leave') {
      this.leaving = true;
      this.ticker.cancel();
    }
  }

  override up(event: Up): void {
    if (event.type !== 'frame') return super.up(event);
    const { frame, from } = event;
    // This may install the sender's view, in time for the frame itself.
    if ('view' in frame && frame.view > this.view.id) this.above.up({ type: 'ahead', id: from.id, viewId: frame.view });
    if (frame.type === 'ping') this.onPing(from, frame.view);
    else if (frame.type === 'pong') this.onPong(from, frame.view, frame.shun);
    else super.up(event);
  }

  private get coordinator(): Peer {
    return coordinatorOf(this.view);
  }

  /** The coordinator, or whoever is to take over from it. */
  private get leader(): Peer {
    return this.view.members.find(({ id }) => !this.suspects.has(id)) ?? this.context.self;
  }

  private get coordinating(): boolean {
    return this.coordinator.id === this.context.self.id;
  }

  private install(view: View): void {
    this.view = view;
    this.seniority = new Map(view.members.map((member, index) => [member.id, index]));
    this.suspects.clear();
    this.monitored.clear();
    this.stranger = undefined;
    this.alarm = false;
    this.monitor(this.context.now());
    this.exits.install(view.members);
    // The first ping of a view tells its members to install it.
    if (this.coordinating) this.ping();
    this.schedule(this.context.beatMs * (this.coordinating ? 1 : LATE_BEATS));
  }

  private shun(id: string): void {
    if (!this.seniority.has(id) || this.suspects.has(id)) return;
    this.suspects.add(id);
    this.monitored.delete(id);
    this.hurry();
  }

  private await(proposer: Peer | undefined): void {
    this.stranger = proposer;
    this.hurry();
  }

  private onPing(from: Peer, viewId: number): void {
    if (this.leaving) return;
    this.sendFrame(from, { type: 'pong', view: this.view.id, shun: this.suspects.has(from.id) });
    // A junior must answer to count as alive, which shows up one that sends but hears nothing.
    const senior = (this.seniority.get(from.id) ?? Infinity) < (this.seniority.get(this.context.self.id) ?? 0);
    if (senior && viewId === this.view.id) this.heard(from);
  }

  private onPong(from: Peer, viewId: number, shunned: boolean): void {
    if (from.id === this.stranger?.id) this.heard(from);
    else if (viewId !== this.view.id) return;
    else if (shunned) this.suspect(from.id, 'split');
    else this.heard(from);
  }

  private heard({ id }: Peer): void {
    const watched = this.monitored.get(id);
    if (watched) watched.heardAt = this.context.now();
  }

  private tick(): void {
    const { beatMs, timeoutMs } = this.context;
    const now = this.context.now();
    this.forgiveStall(now - this.dueAt);

    const leaderHeardAt = this.monitored.get(this.leader.id)?.heardAt ?? now;
    const leaderLate = now - leaderHeardAt >= LATE_BEATS * beatMs;
    this.setAlarm(leaderLate || this.suspects.has(this.coordinator.id));
    // Those cut off together with the leader are found together with it.
    this.monitor(Math.max(leaderHeardAt, now - LATE_BEATS * beatMs), leaderLate);

    let oldest = now;
    for (const [id, { heardAt }] of [...this.monitored]) {
      if (now - heardAt >= timeoutMs) this.suspect(id, 'timeout');
      else oldest = Math.min(oldest, heardAt);
    }
    if (this.suspects.size > 1) this.exits.watch();

    if (!this.coordinating && !this.alarm && !this.stranger) return this.schedule(oldest + LATE_BEATS * beatMs - now);
    this.ping();
    if (this.coordinating) this.above.up({ type: 'beat' });
    const calm = !this.alarm && now - oldest < 1.5 * beatMs;
    this.schedule(Math.min(calm ? beatMs : beatMs / PINGS_PER_BEAT_WHEN_LATE, oldest + timeoutMs - now));
  }

  /** Time in which this process did not run says nothing about the others. */
  private forgiveStall(stallMs: number): void {
    const { beatMs, counters } = this.context;
    if (stallMs < beatMs / 4) return;
    const now = this.context.now();
    for (const watched of this.monitored.values()) watched.heardAt = Math.min(now, watched.heardAt + stallMs);
    if (stallMs < beatMs) return;
    counters.stalls++;
    this.context.warnRarely({ stallMs: Math.round(stallMs) }, 'The event loop stalled, or the process was paused');
  }

  /** While the leader answers, it alone looks after the rest. All asking all would swamp a large view. */
  private monitor(newcomersHeardAt: number, leaderLate = false): void {
    const { leader } = this;
    const wide = leaderLate || leader.id === this.context.self.id;
    const peers: Peer[] = wide ? watchlist(this.view.members, this.context.self.id, this.suspects) : [leader];
    if (this.stranger) peers.push(this.stranger);
    const before = this.monitored;
    this.monitored = new Map(
      peers.map((peer) => [peer.id, before.get(peer.id) ?? { peer, heardAt: newcomersHeardAt }]),
    );
  }

  private ping(): void {
    const sparing = !this.coordinating && this.view.members.length > LARGE_VIEW;
    const freshSince = sparing ? this.context.now() - this.context.beatMs : Infinity;
    for (const { peer, heardAt } of this.monitored.values()) {
      if (heardAt <= freshSince) this.sendFrame(peer, { type: 'ping', view: this.view.id });
    }
  }

  private suspect(id: string, cause: UpOf<'suspect'>['cause']): void {
    this.monitored.delete(id);
    this.above.up({ type: 'suspect', id, cause });
  }

  private setAlarm(on: boolean): void {
    if (this.alarm === on) return;
    this.alarm = on;
    this.above.up({ type: 'alarm', on });
  }

  /** Soon, but after the view change that usually follows at once. */
  private hurry(): void {
    const delayMs = changeMs(this.context, this.view.members);
    if (this.dueAt > this.context.now() + delayMs) this.schedule(delayMs);
  }

  private schedule(delayMs: number): void {
    if (this.leaving) return;
    this.dueAt = this.context.now() + delayMs;
    this.ticker.set(delayMs);
  }
}
