import type { Timer } from '../context.ts';
import type { FrameOf } from '../frames.ts';
import type { Layer } from '../layer.ts';
import { MAX_MEMBERS } from '../settings.ts';
import type { Member, Peer } from '../view.ts';
import { Congestion } from './congestion.ts';
import { Path } from './path.ts';
import { PathSize } from './path-size.ts';
import { RoundTrip } from './round-trip.ts';

/** The paths to this many of the oldest members are measured even if nothing large is sent, for operators to see. */
const SURVEYED_MEMBERS = 16;
const SURVEY_EVERY_MS = 30_000;

/** The paths to members, to strangers that are in a ballot with this one, and to the group. They outlive views. */
export class Paths {
  /** The members, this one included, whose applications take no more for now. */
  readonly backlogged = new Set<string>();
  readonly groupSize: PathSize;
  readonly groupCongestion: Congestion;
  private readonly layer: Layer;
  private readonly known = new Map<string, Path>();
  private readonly surveyor: Timer;
  private readonly publishSoon: Timer;
  private others: ReadonlyMap<string, Member> = new Map();
  private unsurveyed: Member[] = [];
  private surveys = 0;

  constructor(layer: Layer) {
    const { context } = layer;
    const roundTrip = new RoundTrip();
    this.layer = layer;
    this.surveyor = context.timer(() => this.survey());
    this.publishSoon = context.timer(() => this.publish());
    this.groupCongestion = new Congestion(roundTrip, context.settings.windowBytes);
    this.groupSize = new PathSize(context, {
      roundTrip,
      count: () => this.others.size,
      send: (frame) =>
        layer.below.down({ type: 'broadcast', frame, multicast: true, addresses: [], packetBytes: frame.size }),
      onMeasured: this.onMeasured,
    });
  }

  to(peer: Peer): Path {
    const known = this.known.get(peer.id);
    if (known?.peer.address === peer.address) return known;
    // A stranger may write from an address that is not the one in its view. That is no reason to forget a member's path.
    if (known && this.others.has(peer.id) && this.others.get(peer.id)?.address !== peer.address) return known;
    if (this.known.size >= 3 * MAX_MEMBERS) this.forgetStrangers();
    const path = new Path(this.layer, peer, this.onMeasured);
    known?.close();
    this.known.set(peer.id, path);
    return path;
  }

  install(members: readonly Member[]): void {
    const { context } = this.layer;
    const others = members.filter(({ id }) => id !== context.self.id);
    const before = this.others;
    this.others = new Map(others.map((member) => [member.id, member]));
    for (const id of before.keys()) if (!this.others.has(id)) this.forget(id);
    const newcomers = others.filter(({ id }) => !before.has(id));
    if (newcomers.length > 0) this.groupSize.expire();
    // The group is as far away as its farthest member.
    const { roundTrip } = this.groupCongestion;
    for (const { id } of newcomers) {
      const baseMs = this.known.get(id)?.roundTrip.baseMs ?? Infinity;
      if (baseMs < Infinity && baseMs > roundTrip.baseMs) roundTrip.baseMs = baseMs;
    }
    this.unsurveyed = others
      .slice(0, SURVEYED_MEMBERS)
      .filter(({ id }) => this.known.get(id)?.size.measuredAt === undefined);
    this.surveyor.set(context.timeoutMs / 2);
  }

  onSounding({ search, sentAt, size }: FrameOf<'sounding'>, from: Peer, multicast: boolean): void {
    this.layer.sendFrame(this.others.get(from.id) ?? from, { type: 'echo', search, sentAt, size, multicast });
  }

  onEcho(echo: FrameOf<'echo'>, id: string): void {
    const path = this.known.get(id);
    const tripMs = this.layer.context.now() - echo.sentAt;
    if (tripMs >= 0 && tripMs < this.layer.context.timeoutMs) path?.roundTrip.sample(tripMs);
    if (!echo.multicast) path?.size.onEcho(id, echo);
    else if (this.others.has(id)) this.groupSize.onEcho(id, echo);
  }

  private readonly onMeasured = () => {
    if (!this.publishSoon.armed) this.publishSoon.set(this.layer.context.beatMs);
  };

  /** One path at a time, so that an idle member's cost does not grow with its view. */
  private survey(): void {
    const { context } = this.layer;
    const oldest = [...this.others.values()].slice(0, SURVEYED_MEMBERS);
    const member = this.unsurveyed.shift() ?? oldest[this.surveys++ % oldest.length];
    if (member) this.to(member).size.grow();
    for (const { pipe } of this.known.values()) pipe.closeIfIdle();
    this.publish();
    if (member) this.surveyor.set(this.unsurveyed.length > 0 ? context.timeoutMs / 2 : SURVEY_EVERY_MS);
  }

  private publish(): void {
    this.layer.context.counters.paths = [...this.others.values()].flatMap(({ id, name }) => {
      const path = this.known.get(id);
      const tripMs = path?.roundTrip.smoothedMs;
      if (path?.size.measuredAt === undefined || tripMs === undefined) return [];
      const { maxDatagramBytes } = this.layer.context.settings;
      const roundTripMs = Math.round(100 * tripMs) / 100;
      return { id, name, datagramBytes: path.size.bytes, maxDatagramBytes, roundTripMs, tcp: path.pipe.open };
    });
  }

  private forgetStrangers(): void {
    for (const id of this.known.keys()) if (!this.others.has(id)) this.forget(id);
  }

  private forget(id: string): void {
    this.known.get(id)?.close();
    this.known.delete(id);
    this.backlogged.delete(id);
  }
}
