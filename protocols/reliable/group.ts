import type { FrameOf } from '../frames.ts';
import { byId, coordinatorOf, type Member, type Peer, type View } from '../view.ts';
import type { Cut, Received } from './cut.ts';
import { Fetcher, relay } from './flush.ts';
import { Inbox, type Progress } from './inbox.ts';
import { Outbox } from './outbox.ts';
import type { Streams } from './pair.ts';
import { BULK_BYTES, type Path, roomIn } from './path.ts';
import { PIPE_ROOM_BYTES } from './pipe.ts';
import type { Reach } from './reach.ts';
import type { Reader } from './reader.ts';
import { Receipt } from './receipt.ts';
import { type Cutter, Joiner, MAX_STREAM_MESSAGE_BYTES } from './segments.ts';

/** Less than this is not worth a packet to free it. */
const WORTH_FREEING_BYTES = 65_536;

/** The multicast streams of one view, and the flush that ends them at the same point on every member. */
export class Group {
  readonly outbox: Outbox;
  readonly members: ReadonlyMap<string, Member>;
  /** By sender. */
  readonly inboxes = new Map<string, Inbox>();
  /** See `awaitRelayed`. */
  receipt: Receipt | undefined;
  private readonly layer: Streams;
  private readonly coordinator: Member;
  private readonly viewId: number;
  private readonly reach: Reach;
  private readonly others: readonly Path[];
  /** Senders heard by multicast since their last acknowledgement. */
  private readonly heard = new Set<string>();
  private readonly fetchers = new Map<string, Fetcher>();
  /** Those that a ballot goes without. What they send now is past the cut, so it must not be acknowledged. */
  private readonly leftOut = new Set<string>();
  private unfreedBytes = 0;
  private frozen = false;
  private cut: Cut | undefined;
  private onFlushed = () => {};

  constructor(layer: Streams, view: View, waiting: Cutter, reach: Reach, progressed: () => void) {
    const { context, paths } = layer;
    this.layer = layer;
    this.viewId = view.id;
    this.coordinator = coordinatorOf(view);
    this.reach = reach;
    this.members = byId(view.members);
    this.others = view.members.filter(({ id }) => id !== context.self.id).map((member) => paths.to(member));
    this.outbox = new Outbox(
      context,
      this.others,
      {
        lane: 'group',
        stream: view.id,
        congestion: paths.groupCongestion,
        viewId: () => view.id,
        room: (waitingBytes) => this.room(waitingBytes),
        transmit: (segment, readers) => this.transmit(segment, readers),
        held: () => paths.backlogged.size > 0,
        isBacklogged: (id) => paths.backlogged.has(id),
        stalled: ({ id }) => layer.above.up({ type: 'stalled', id }),
        progressed: () => {
          this.announceStable();
          progressed();
        },
      },
      waiting,
    );
  }

  private get multicasting(): boolean {
    return this.layer.context.settings.multicast && this.others.length > 1;
  }

  onSegment(segment: FrameOf<'segment'>, origin: string, multicast: boolean): void {
    if (this.leftOut.has(origin)) return;
    if (multicast) this.heard.add(origin);
    this.inbox(origin)?.accept(segment);
    if (this.cut) this.goOnFlushing(origin);
  }

  onRelay(frame: FrameOf<'relay'>): void {
    this.inbox(frame.origin)?.acceptRelayed(frame);
    if (this.cut) this.goOnFlushing(frame.origin);
  }

  onAck(ack: FrameOf<'ack'>, from: Peer): void {
    const progressed = this.outbox.onAck(from.id, ack);
    if (ack.multicast) return this.reach.heard(from);
    if (!progressed || !this.multicasting) return;
    // Multicast may take a narrower way than the repairs do.
    if (this.reach.missed(from) && this.unfreedBytes > 0) this.layer.paths.groupSize.doubt();
  }

  onStable(stable: number, origin: string): void {
    this.inboxes.get(origin)?.forget(stable);
    this.receipt?.onStable(stable, origin);
  }

  onAskStable(from: Peer): void {
    this.layer.sendFrame(from, { type: 'stable', view: this.viewId, stable: this.outbox.stable });
  }

  /** Until all have what the coordinator has multicast for this member, a flush may need this member's copy. */
  awaitRelayed(): void {
    const { layer, coordinator } = this;
    if (coordinator.id === layer.context.self.id) return;
    this.receipt ??= new Receipt(layer, this.viewId, coordinator, this.inboxes.get(coordinator.id)?.delivered ?? 0);
  }

  onFetch(fetch: FrameOf<'fetch'>, id: string): void {
    const [inbox, member] = [this.inboxes.get(fetch.origin), this.members.get(id)];
    if (inbox && member) relay(this.layer, inbox, member, fetch);
  }

  freeze(proposed: readonly Peer[]): Received {
    const staying = new Set(proposed.map(({ id }) => id));
    for (const id of this.members.keys()) if (!staying.has(id)) this.leftOut.add(id);
    this.frozen = true;
    this.stopFlushing();
    this.outbox.pause();
    for (const inbox of this.inboxes.values()) inbox.deliverUpTo(inbox.delivered);
    return [...this.inboxes].map(([origin, inbox]) => ({ origin, count: inbox.received }));
  }

  flush(cut: Cut, done: () => void): void {
    this.stopFlushing();
    this.cut = cut;
    this.onFlushed = done;
    for (const { origin, count, holder } of cut) {
      const [inbox, source] = [this.inbox(origin), this.members.get(holder)];
      inbox?.deliverUpTo(count);
      if (!inbox || !source || inbox.received >= count) continue;
      this.fetchers.set(origin, new Fetcher(this.layer, inbox, source, { view: this.viewId, origin, count }));
    }
    this.finishFlush();
  }

  close(): void {
    this.stopFlushing();
    this.outbox.close();
    this.receipt?.close();
    for (const inbox of this.inboxes.values()) inbox.close();
  }

  private goOnFlushing(origin: string): void {
    this.fetchers.get(origin)?.onArrival();
    this.finishFlush();
  }

  private finishFlush(): void {
    if (!this.cut?.every(({ origin, count }) => this.inboxes.get(origin)?.delivered === count)) return;
    this.stopFlushing();
    this.onFlushed();
  }

  private stopFlushing(): void {
    this.cut = undefined;
    for (const fetcher of this.fetchers.values()) fetcher.close();
    this.fetchers.clear();
  }

  private room(waitingBytes: number): number {
    const { others, reach } = this;
    if (others.length === 0) return PIPE_ROOM_BYTES;
    if (!this.multicasting) return Math.max(...others.map((path) => path.roomFor(waitingBytes, true)));
    const { groupSize } = this.layer.paths;
    if (waitingBytes >= BULK_BYTES) {
      groupSize.grow();
      for (const path of reach.unreached.size > 0 ? others : [])
        if (reach.unreached.has(path.peer.id)) path.size.grow();
    }
    return roomIn(groupSize.bytes);
  }

  private transmit(segment: FrameOf<'segment'>, readers: readonly Reader[]): void {
    const { layer, multicasting: multicast } = this;
    const { unreached } = this.reach;
    const addresses: string[] = [];
    for (const reader of multicast && unreached.size === 0 ? [] : readers) {
      const { id, address } = reader.path.peer;
      if (multicast && !unreached.has(id)) continue;
      // One packet, sealed once, serves all that take it as it is.
      if (readers.length > 1 && reader.takesWhole(segment)) addresses.push(address);
      else reader.send(segment);
    }
    if (multicast || addresses.length > 0) {
      layer.below.down({ type: 'broadcast', frame: segment, multicast, addresses, packetBytes: Infinity });
    }
    this.unfreedBytes += segment.bytes.length;
    this.inbox(layer.context.self.id)?.accept(segment);
  }

  /** Later segments say what is stable. After the last of a burst, this does. */
  private announceStable(): void {
    if (!this.outbox.idle || this.unfreedBytes < WORTH_FREEING_BYTES) return;
    const { layer, others, multicasting: multicast } = this;
    const { stable } = this.outbox;
    const addresses = others
      .filter(({ peer }) => !multicast || this.reach.unreached.has(peer.id))
      .map(({ peer }) => peer.address);
    this.unfreedBytes = 0;
    layer.below.down({ type: 'broadcast', frame: { type: 'stable', view: this.viewId, stable }, multicast, addresses });
    this.onStable(stable, layer.context.self.id);
  }

  private inbox(origin: string): Inbox | undefined {
    const from = this.members.get(origin);
    return this.inboxes.get(origin) ?? (from && this.open(from));
  }

  private open(from: Member): Inbox {
    const { layer, viewId: stream } = this;
    const { self } = layer.context;
    const joiner = new Joiner(MAX_STREAM_MESSAGE_BYTES, (topic, body) =>
      layer.above.up({ type: 'message', from, topic, body, multicast: true }),
    );
    const acknowledge = (progress: Progress) => {
      const [multicast, full] = [this.heard.delete(from.id), layer.paths.backlogged.has(self.id)];
      layer.sendFrame(from, { type: 'ack', lane: 'group', stream, multicast, full, ...progress });
    };
    const inbox = new Inbox(layer.context, joiner, from.id === self.id ? undefined : acknowledge);
    if (this.frozen) inbox.deliverUpTo(0);
    this.inboxes.set(from.id, inbox);
    return inbox;
  }
}
