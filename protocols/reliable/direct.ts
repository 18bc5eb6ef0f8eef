import type { FrameOf } from '../frames.ts';
import { type Member, NO_VIEW } from '../view.ts';
import type { Inbox } from './inbox.ts';
import type { Outbox } from './outbox.ts';
import { inboxFrom, outboxTo, type Streams } from './pair.ts';
import { Joiner, MAX_STREAM_MESSAGE_BYTES } from './segments.ts';

/**
 * Unicast streams between members. Each lasts while the two stay together, and is numbered by the view in which
 * they met, so both start afresh after a split with no handshake.
 */
export class Direct {
  readonly outboxes = new Map<string, Outbox>();
  readonly inboxes = new Map<string, Inbox>();
  private readonly layer: Streams;
  private readonly progressed: (id: string) => void;
  private readonly routes = new Map<string, { lane: 'direct'; peer: Member; stream: number }>();
  private viewId = NO_VIEW;

  constructor(layer: Streams, progressed: (id: string) => void) {
    this.layer = layer;
    this.progressed = progressed;
  }

  install(viewId: number, members: ReadonlyMap<string, Member>): void {
    this.viewId = viewId;
    for (const id of this.routes.keys()) {
      if (members.has(id)) continue;
      this.outboxes.get(id)?.close();
      this.inboxes.get(id)?.close();
      this.outboxes.delete(id);
      this.inboxes.delete(id);
      this.routes.delete(id);
    }
    for (const [id, peer] of members) {
      if (!this.routes.has(id)) this.routes.set(id, { lane: 'direct', peer, stream: viewId });
    }
  }

  outbox(id: string): Outbox | undefined {
    const route = this.routes.get(id);
    let outbox = this.outboxes.get(id);
    if (outbox || !route) return outbox;
    outbox = outboxTo(this.layer, route, {
      viewId: () => this.viewId,
      progressed: () => this.progressed(id),
      stalled: () => this.layer.above.up({ type: 'stalled', id }),
    });
    this.outboxes.set(id, outbox);
    return outbox;
  }

  onSegment(segment: FrameOf<'segment'>, id: string): void {
    const route = this.routes.get(id);
    if (route?.stream !== segment.stream || segment.view > this.viewId) return;
    let inbox = this.inboxes.get(id);
    if (!inbox) {
      const joiner = new Joiner(MAX_STREAM_MESSAGE_BYTES, (topic, body) =>
        this.layer.above.up({ type: 'message', from: route.peer, topic, body, multicast: false }),
      );
      inbox = inboxFrom(this.layer, route, joiner);
      this.inboxes.set(id, inbox);
    }
    inbox.accept(segment);
  }

  onAck(ack: FrameOf<'ack'>, id: string): void {
    if (this.routes.get(id)?.stream === ack.stream) this.outboxes.get(id)?.onAck(id, ack);
  }
}
