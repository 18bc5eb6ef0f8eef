import type { Down, Up } from '../events.ts';
import type { FrameOf } from '../frames.ts';
import type { Peers } from '../host.ts';
import { Layer } from '../layer.ts';
import { settles } from '../settings.ts';
import { coordinatorOf, NO_VIEW, type Peer, type View, viewless } from '../view.ts';
import { outranks, type Rank, rankOf } from './rank.ts';

const MAX_REMEMBERED = 32;
/** For how many time-outs after losing a member a coordinator calls out more often. */
const EAGER_TIMEOUTS = 30;
const FUTILE_AFTER_TIMEOUTS = 3;

/**
 * Coordinators, and processes with no view yet, announce themselves: to the multicast group, to the seeds, and to
 * where lost members were. Of two that hear each other, the lower in rank is told to join the higher.
 */
export class Discovery extends Layer {
  private view: View = viewless(this.context.self);
  private inView = new Set([this.context.self.address]);
  private seeds: readonly string[] = [];
  private lost: string[] = [];
  private eagerUntil = -Infinity;
  private nextLookupAt = -Infinity;
  private better: (Rank & Peer & { since: number; heardAt: number }) | undefined;
  /** Better coordinators that never let us in, say because they hear nothing. They are asked still, but not waited for. */
  private futile: string[] = [];
  private leaving = false;
  private readonly round = this.context.timer(() => this.callOut());

  override down(event: Down): void {
    super.down(event);
    if (event.type === 'start') this.callOut();
    else if (event.type === 'install') this.install(event.view);
    else if (event.type === 'leave') {
      this.leaving = true;
      this.round.cancel();
    }
  }

  override up(event: Up): void {
    if (event.type === 'frame' && !this.leaving) {
      const { frame, from, multicast } = event;
      if (frame.type === 'announce') this.onAnnounce(frame, from, multicast);
      else if (frame.type === 'occupied') this.onNeighbour(from);
      else if (frame.type === 'refer' && this.speaksForView) this.announce([frame.address]);
    }
    super.up(event);
  }

  private get speaksForView(): boolean {
    return coordinatorOf(this.view).id === this.context.self.id;
  }

  /** The best coordinator heard lately, if it outranks this one. */
  private get target() {
    const { better, context } = this;
    return better && context.now() - better.heardAt < 2 * context.beatMs ? better : undefined;
  }

  private install(view: View): void {
    const before = this.inView;
    this.view = view;
    this.inView = new Set(view.members.map((member) => member.address));
    this.better = undefined;
    this.futile = this.futile.filter((id) => !view.members.some((member) => member.id === id));
    const missing = [...before].filter((address) => !this.inView.has(address));
    if (missing.length > 0) this.eagerUntil = this.context.now() + EAGER_TIMEOUTS * this.context.timeoutMs;
    this.lost = [...missing, ...this.lost.filter((address) => !this.inView.has(address))].slice(0, MAX_REMEMBERED);
    // A view that is not primary wants to merge at once. A primary one has its failover to finish first.
    if (this.speaksForView) this.round.set(view.primary ? this.context.beatMs / 2 : 0);
    else this.round.cancel();
  }

  private callOut(): void {
    const { settings, beatMs } = this.context;
    const { target } = this;
    const eager = this.context.now() < this.eagerUntil || target !== undefined;
    this.round.set(this.view.id === NO_VIEW ? beatMs / 4 : eager ? beatMs / 2 : beatMs * 2);
    if (target) this.announce([target.address]);
    else this.announce([...new Set([...this.seeds, ...this.lost])], settings.multicast);
    this.lookUp();
  }

  private lookUp(): void {
    const { context } = this;
    if (context.now() < this.nextLookupAt) return;
    this.nextLookupAt = Infinity;
    const { arbiter } = context.host;
    if (!arbiter || context.settings.quorum.kind === 'host' || this.view.primary) {
      return context.host.findPeers(context.inTurn((peers) => this.onPeers(peers)));
    }
    // Whoever holds the arbiter's lease lists its members there. Views that wait for that lease meet in its holder's.
    context.host.findPeers((peers) =>
      arbiter.read(
        context.inTurn((error, held) => {
          const listed = error ? this.seeds : (held?.claim.addresses ?? []);
          this.onPeers({ addresses: [...new Set([...peers.addresses, ...listed])], certain: false });
        }),
      ),
    );
  }

  private onPeers(peers: Peers): void {
    const { context } = this;
    this.nextLookupAt = context.now() + (this.view.id === NO_VIEW ? 0 : context.timeoutMs / 2);
    const known = new Set(this.seeds);
    this.seeds = peers.addresses;
    if (!this.speaksForView || this.leaving) return;
    if (!this.target) this.announce(this.seeds.filter((address) => !known.has(address)));
    this.above.up({ type: 'peers', peers });
  }

  private announce(addresses: readonly string[], multicast = false): void {
    const strangers = addresses.filter((address) => !this.inView.has(address));
    this.below.down({ type: 'broadcast', frame: this.announcement(), multicast, addresses: strangers });
  }

  private announcement(): FrameOf<'announce'> {
    const { id, primary, members } = this.view;
    return { type: 'announce', view: id, primary, size: members.length, bornMs: this.context.bornMs };
  }

  private follow(coordinator: Rank & Peer): void {
    const { context, target, better } = this;
    const promising = !this.futile.includes(coordinator.id);
    if (promising) {
      if (target && target.id !== coordinator.id && outranks(target, coordinator)) return;
      const heardAt = context.now();
      const again = better?.id === coordinator.id && heardAt - better.heardAt < context.timeoutMs;
      const since = again ? better.since : heardAt;
      const patient = heardAt - since < FUTILE_AFTER_TIMEOUTS * context.timeoutMs;
      this.better = patient ? { ...coordinator, since, heardAt } : undefined;
      if (!patient) this.futile = [coordinator.id, ...this.futile].slice(0, MAX_REMEMBERED);
    }
    this.above.up({ type: 'found', coordinator, promising });
  }

  private onNeighbour({ address }: Peer): void {
    if (!this.inView.has(address)) this.above.up({ type: 'neighbour', address });
  }

  private onAnnounce({ view, primary, size, bornMs }: FrameOf<'announce'>, from: Peer, multicast: boolean): void {
    const { context, target } = this;
    const rank = { id: from.id, view, primary, size, bornMs };
    if (primary) this.onNeighbour(from);
    // Every member answers one that might found, since the coordinator may be silent for as long as that one settles.
    else if (this.view.primary && settles(context.settings)) this.sendFrame(from, { type: 'occupied' });
    if (!this.speaksForView) {
      if (!multicast) this.sendFrame(from, { type: 'refer', address: coordinatorOf(this.view).address });
    } else if (outranks(rank, rankOf(context.self.id, context.bornMs, this.view))) {
      this.follow({ ...rank, address: from.address });
    } else if (!target || target.id === from.id) {
      this.better = undefined;
      this.sendFrame(from, this.announcement());
    } else if (!multicast) this.sendFrame(from, { type: 'refer', address: target.address });
  }
}
