import type { Timer } from '../context.ts';
import type { FrameOf } from '../frames.ts';
import { MAX_MEMBERS } from '../settings.ts';
import { NO_VIEW, type Peer } from '../view.ts';
import type { Inbox } from './inbox.ts';
import type { Outbox } from './outbox.ts';
import { inboxFrom, outboxTo, type Streams } from './pair.ts';
import { Joiner } from './segments.ts';

const CONTROL_TOPIC = 0;
const MAX_CONTROL_BYTES = 32_000_000;
/** A sender drops an idle stream well before any receiver does, so a receiver never meets one in the middle. */
const SENDER_IDLE_MS = 2000;
const RECEIVER_IDLE_MS = 16_000;

interface Stream<Box> {
  readonly stream: number;
  readonly box: Box;
  usedAt: number;
}

/**
 * Streams for membership traffic. They reach strangers too, never queue behind application data, and give up on a
 * peer that does not answer.
 */
export class Control {
  private readonly layer: Streams;
  private readonly outgoing = new Map<string, Stream<Outbox>>();
  private readonly incoming = new Map<string, Stream<Inbox>>();
  private readonly sweeper: Timer;
  private streams = 0;

  constructor(layer: Streams) {
    this.layer = layer;
    this.sweeper = layer.context.timer(() => this.sweep());
  }

  send(peer: Peer, body: Uint8Array): void {
    let out = this.outgoing.get(peer.id);
    if (!out || this.expired(out)) {
      const stream = this.streams++;
      const stalled = () => this.drop(this.outgoing, peer.id);
      const box = outboxTo(
        this.layer,
        { lane: 'control', peer, stream },
        { viewId: () => NO_VIEW, stalled, progressed() {} },
      );
      out = this.keep(this.outgoing, peer.id, { stream, box, usedAt: 0 });
    }
    out.usedAt = this.layer.context.now();
    out.box.push(CONTROL_TOPIC, body);
    this.incoming.get(peer.id)?.box.ackIfOwed();
  }

  /** The coordinator's first pings are about to go out. */
  onInstall(): void {
    for (const { box } of this.incoming.values()) box.ackIfOwed();
  }

  onSegment(segment: FrameOf<'segment'>, peer: Peer): void {
    const { stream } = segment;
    let incoming = this.incoming.get(peer.id);
    if (!incoming || incoming.stream < stream) {
      const joiner = new Joiner(MAX_CONTROL_BYTES, (_, body) =>
        this.layer.above.up({ type: 'control', from: peer, body }),
      );
      const box = inboxFrom(this.layer, { lane: 'control', peer, stream }, joiner);
      incoming = this.keep(this.incoming, peer.id, { stream, box, usedAt: 0 });
    }
    if (incoming.stream !== stream) return;
    incoming.usedAt = this.layer.context.now();
    const { box } = incoming;
    const { delivered } = box;
    box.accept(segment);
    // A peer that hears nothing may repeat a long request for ever, and that is no progress.
    const hearsUs = this.outgoing.get(peer.id)?.box.idle ?? true;
    if (box.delivered > delivered && box.inMessage && hearsUs) {
      this.layer.above.up({ type: 'transferring', id: peer.id });
    }
  }

  onAck(ack: FrameOf<'ack'>, from: Peer): void {
    const out = this.outgoing.get(from.id);
    const progressed = out?.stream === ack.stream && out.box.onAck(from.id, ack);
    if (progressed && !out.box.idle) this.layer.above.up({ type: 'transferring', id: from.id });
  }

  /** A sender also keeps trying for over a time-out. */
  private get receiverIdleMs(): number {
    return RECEIVER_IDLE_MS + 2 * this.layer.context.timeoutMs;
  }

  private expired({ box, usedAt }: Stream<Outbox>): boolean {
    return box.idle && this.layer.context.now() - usedAt > SENDER_IDLE_MS;
  }

  private keep<Box extends Inbox | Outbox>(table: Map<string, Stream<Box>>, id: string, entry: Stream<Box>) {
    this.drop(table, id);
    if (table.size >= 2 * MAX_MEMBERS) this.drop(table, table.keys().next().value as string);
    table.set(id, entry);
    if (!this.sweeper.armed) this.sweeper.set(this.receiverIdleMs);
    return entry;
  }

  private drop(table: Map<string, Stream<Inbox | Outbox>>, id: string): void {
    table.get(id)?.box.close();
    table.delete(id);
  }

  private sweep(): void {
    const { context } = this.layer;
    const idleMs = this.receiverIdleMs;
    for (const [id, out] of this.outgoing) if (this.expired(out)) this.drop(this.outgoing, id);
    for (const [id, { usedAt }] of this.incoming) if (context.now() - usedAt > idleMs) this.drop(this.incoming, id);
    if (this.outgoing.size + this.incoming.size > 0) this.sweeper.set(idleMs);
  }
}
