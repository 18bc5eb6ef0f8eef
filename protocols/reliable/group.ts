import type { Timer } from '../context.ts';
import type { FrameOf } from '../frames.ts';
import type { Layer } from '../layer.ts';
import { byId, type Member, type Peer, type View } from '../view.ts';
import type { Cut, Received } from './cut.ts';
import { Inbox, MAX_MISSING } from './inbox.ts';
import { Outbox, type Segment } from './outbox.ts';
import type { Reach } from './reach.ts';
import { type Cutter, Joiner, MAX_STREAM_MESSAGE_BYTES } from './segments.ts';

const FETCH_AGAIN_MS = 10;
/** Less than this is not worth a packet to free it. */
const WORTH_FREEING_BYTES = 65_536;

/** The multicast streams of one view, and the flush that ends them at the same point on every member. */
export class Group {
  readonly outbox: Outbox;
  readonly members: ReadonlyMap<string, Member>;
  private readonly layer: Layer;
  private readonly viewId: number;
  private readonly reach: Reach;
  private readonly others: readonly Member[];
  private readonly inboxes = new Map<string, Inbox>();
  /** Senders heard by multicast since their last acknowledgement. */
  private readonly heard = new Set<string>();
  private readonly fetcher: Timer;
  private unfreedBytes = 0;
  private frozen = false;
  private cut: Cut | undefined;
  private onFlushed = () => {};

  constructor(layer: Layer, view: View, waiting: Cutter, reach: Reach, progressed: () => void) {
    const { context } = layer;
    this.layer = layer;
    this.viewId = view.id;
    this.reach = reach;
    this.members = byId(view.members);
    this.others = view.members.filter((member) => member.id !== context.self.id);
    this.fetcher = context.timer(() => this.fetch());
    const outlet = {
      transmit: (segment: Segment, to?: Peer) => this.transmit(segment, to),
      stalled: ({ id }: Peer) => layer.above.up({ type: 'stalled', id }),
      progressed: () => {
        this.announceStable();
        progressed();
      },
    };
    this.outbox = new Outbox(context, this.others, outlet, waiting);
  }

  private get multicasting(): boolean {
    return this.layer.context.settings.multicast && this.others.length > 1;
  }

  onSegment(segment: Segment, origin: string, multicast: boolean): void {
    if (multicast) this.heard.add(origin);
    this.inbox(origin)?.accept(segment);
    if (this.cut) this.finishFlush();
  }

  onAck(ack: FrameOf<'ack'>, from: Peer): void {
    const progressed = this.outbox.onAck(from.id, ack);
    if (ack.multicast) this.reach.heard(from);
    else if (progressed && this.multicasting) this.reach.missed(from);
  }

  onStable(stable: number, origin: string): void {
    this.inboxes.get(origin)?.forget(stable);
  }

  onFetch({ origin, missing }: FrameOf<'fetch'>, from: Peer): void {
    for (const seq of missing.slice(0, MAX_MISSING)) {
      const bytes = this.inboxes.get(origin)?.kept(seq);
      if (bytes) this.layer.sendFrame(from, { type: 'relay', view: this.viewId, origin, seq, bytes });
    }
  }

  freeze(): Received {
    this.frozen = true;
    this.cut = undefined;
    this.fetcher.cancel();
    this.outbox.pause();
    for (const inbox of this.inboxes.values()) inbox.deliverUpTo(inbox.delivered);
    return [...this.inboxes].map(([origin, inbox]) => ({ origin, count: inbox.received }));
  }

  flush(cut: Cut, done: () => void): void {
    this.cut = cut;
    this.onFlushed = done;
    for (const { origin, count } of cut) this.inbox(origin)?.deliverUpTo(count);
    this.fetch();
  }

  close(): void {
    this.fetcher.cancel();
    this.outbox.close();
    for (const inbox of this.inboxes.values()) inbox.close();
  }

  private fetch(): void {
    for (const { origin, count, holder } of this.cut ?? []) {
      const missing = this.inbox(origin)?.missing(0, count) ?? [];
      const source = this.members.get(holder);
      if (missing.length === 0 || !source) continue;
      this.layer.sendFrame(source, { type: 'fetch', view: this.viewId, origin, missing });
      this.fetcher.set(FETCH_AGAIN_MS);
    }
    this.finishFlush();
  }

  private finishFlush(): void {
    if (!this.cut?.every(({ origin, count }) => this.inboxes.get(origin)?.delivered === count)) return;
    this.cut = undefined;
    this.fetcher.cancel();
    this.onFlushed();
  }

  private transmit(segment: Segment, to: Peer | undefined): void {
    const { seq, stable, probe, bytes } = segment;
    const view = this.viewId;
    const frame = { type: 'segment', view, lane: 'group', stream: view, seq, stable, probe, bytes } as const;
    if (to) return this.layer.sendFrame(to, frame);
    this.unfreedBytes += bytes.length;
    this.sendToAll(frame);
    this.inbox(this.layer.context.self.id)?.accept(segment);
  }

  /** Later segments say what is stable. After the last of a burst, this does. */
  private announceStable(): void {
    if (!this.outbox.idle || this.unfreedBytes < WORTH_FREEING_BYTES) return;
    const { stable } = this.outbox;
    this.unfreedBytes = 0;
    this.sendToAll({ type: 'stable', view: this.viewId, stable });
    this.onStable(stable, this.layer.context.self.id);
  }

  private sendToAll(frame: FrameOf<'segment' | 'stable'>): void {
    const { layer, others, multicasting: multicast } = this;
    if (others.length === 1) return layer.sendFrame(others[0] as Member, frame);
    const addresses = multicast ? this.reach.addresses : others.map((member) => member.address);
    layer.below.down({ type: 'broadcast', frame, multicast, addresses });
  }

  private inbox(origin: string): Inbox | undefined {
    const from = this.members.get(origin);
    return this.inboxes.get(origin) ?? (from && this.open(from));
  }

  private open(from: Member): Inbox {
    const { layer, viewId: stream } = this;
    const joiner = new Joiner(MAX_STREAM_MESSAGE_BYTES, (topic, body) =>
      layer.above.up({ type: 'message', from, topic, body, multicast: true }),
    );
    const inbox = new Inbox(layer.context, joiner, (next, missing) => {
      if (from.id === layer.context.self.id) return;
      layer.sendFrame(from, {
        type: 'ack',
        lane: 'group',
        stream,
        next,
        missing,
        multicast: this.heard.delete(from.id),
        full: false,
      });
    });
    if (this.frozen) inbox.deliverUpTo(0);
    this.inboxes.set(from.id, inbox);
    return inbox;
  }
}
