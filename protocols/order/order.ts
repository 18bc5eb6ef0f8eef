import { type Down, type DownOf, TOPIC, TOTAL_QUEUE, type Up, type UpOf } from '../events.ts';
import { Layer } from '../layer.ts';
import { Queue } from '../queue.ts';
import { ID_LENGTH } from '../transport/packet.ts';
import { byId, coordinatorOf, type Member, type View, viewless } from '../view.ts';

// view id (6) | origin (16) | topic (1) | body
const ORIGIN_AT = 6;
const TOPIC_AT = ORIGIN_AT + ID_LENGTH;
const ENVELOPE_BYTES = TOPIC_AT + 1;

/**
 * Total order: messages go to the coordinator, and it multicasts them. A message counts only in the view that it
 * was sent for. The flush gives all survivors the same end of that view, so a sender knows exactly which of its
 * messages made it, and sends the rest again.
 */
export class Order extends Layer {
  private view: View = viewless(this.context.self);
  private members = new Map<string, Member>();
  private readonly undelivered = new Queue<DownOf<'send-total'>>();
  private undeliveredBytes = 0;
  private full = false;
  private draining = false;
  /** A message of this member's has come back in this view. That does not show that the others have it. */
  private relayed = false;

  override down(event: Down): void {
    if (event.type === 'send-total') {
      this.undelivered.push(event);
      this.forward(event);
      this.account(ENVELOPE_BYTES + event.body.length);
    } else if (event.type === 'drain') this.drain();
    else super.down(event);
  }

  override up(event: Up): void {
    if (event.type === 'message' && event.topic === TOPIC.order) return this.receive(event);
    if (event.type === 'view') {
      this.view = event.view;
      this.relayed = false;
      this.members = byId(event.view.members);
      for (const message of this.undelivered.toArray()) this.forward(message);
    }
    super.up(event);
  }

  private forward({ topic, body }: DownOf<'send-total'>): void {
    const envelope = Buffer.allocUnsafe(ENVELOPE_BYTES + body.length);
    envelope.writeUIntBE(this.view.id, 0, ORIGIN_AT);
    envelope.write(this.context.self.id, ORIGIN_AT, 'latin1');
    envelope[TOPIC_AT] = topic;
    envelope.set(body, ENVELOPE_BYTES);
    this.below.down({ type: 'send', to: coordinatorOf(this.view).id, topic: TOPIC.order, body: envelope });
  }

  private receive({ body, multicast }: UpOf<'message'>): void {
    const envelope = Buffer.from(body.buffer, body.byteOffset, body.length);
    if (envelope.readUIntBE(0, ORIGIN_AT) !== this.view.id) return;
    if (!multicast) return this.below.down({ type: 'send', to: undefined, topic: TOPIC.order, body });
    const from = this.members.get(envelope.toString('latin1', ORIGIN_AT, TOPIC_AT)) as Member;
    const topic = envelope[TOPIC_AT] as number;
    this.above.up({ type: 'message', from, topic, body: envelope.subarray(ENVELOPE_BYTES), multicast });
    if (from.id !== this.context.self.id) return;
    this.undelivered.shift();
    this.relayed = true;
    this.account(-envelope.length);
    if (this.draining) this.drain();
  }

  private drain(): void {
    this.draining = this.undelivered.length > 0;
    if (!this.draining) this.below.down({ type: 'drain', relayed: this.relayed });
  }

  private account(bytes: number): void {
    this.undeliveredBytes += bytes;
    const full = this.undeliveredBytes >= this.context.settings.windowBytes;
    if (full === this.full) return;
    this.full = full;
    this.above.up({ type: 'pressure', queue: TOTAL_QUEUE, full });
  }
}
