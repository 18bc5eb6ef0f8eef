import { type Down, type DownOf, GROUP_QUEUE, type Up, type UpOf, URGENT_QUEUE } from '../events.ts';
import type { FrameOf } from '../frames.ts';
import { Layer } from '../layer.ts';
import { NO_VIEW, type Peer, type View, viewless } from '../view.ts';
import { Control } from './control.ts';
import type { Cut, Flushable, Received } from './cut.ts';
import { Direct } from './direct.ts';
import { Group } from './group.ts';
import { ACK_DELAY_MS } from './inbox.ts';
import { Paths } from './paths.ts';
import { Reach } from './reach.ts';
import { Cutter } from './segments.ts';
import { isUrgent } from './topics.ts';

/** So that empty messages fill a queue too. */
const MESSAGE_OVERHEAD_BYTES = 16;

/** Messages of any size, once each and in their sender's order: to the group, to one member, or to membership. */
export class Reliable extends Layer implements Flushable {
  readonly paths: Paths = new Paths(this);
  private viewId = NO_VIEW;
  /** Multicasts that are not yet sent. They outlive a view change, and go out in the next view. */
  private readonly waiting = new Cutter();
  private readonly reach = new Reach(this.context);
  private readonly control: Control = new Control(this);
  private readonly direct = new Direct(this, (id) => this.progressed(id));
  private group = this.openGroup(viewless(this.context.self));
  private toSelf: DownOf<'send'>[] = [];
  private toSelfBytes = 0;
  private readonly full = new Set<string>();
  private draining = false;

  private readonly loopBack = this.context.job(() => {
    const { toSelf, context } = this;
    const held = this.paths.backlogged.has(context.self.id);
    this.toSelf = held ? toSelf.filter(({ topic }) => !isUrgent(topic)) : [];
    for (const { topic, body } of toSelf) {
      if (held && !isUrgent(topic)) continue;
      this.toSelfBytes -= body.length + MESSAGE_OVERHEAD_BYTES;
      this.above.up({ type: 'message', from: context.self, topic, body, multicast: false });
    }
    this.progressed(context.self.id);
  });

  /** Members that are gone hold nothing up any more. The layers above hear of the view first. */
  private readonly recheck = this.context.job(() => {
    for (const queue of [GROUP_QUEUE, ...this.full]) this.progressed(queue);
  });

  override down(event: Down): void {
    switch (event.type) {
      case 'send':
        return this.send(event);
      case 'send-control':
        return this.control.send(event.to, event.body);
      case 'backlog':
        return this.setBacklog(event.full);
      case 'drain':
        if (event.relayed) this.group.awaitRelayed();
        return this.drain();
      case 'install':
        this.install(event.view);
    }
    super.down(event);
  }

  override up(event: Up): void {
    if (event.type !== 'frame' || !this.onFrame(event)) super.up(event);
  }

  freeze(proposed: readonly Peer[]): Received {
    return this.group.freeze(proposed);
  }

  flush(cut: Cut, done: () => void): void {
    this.group.flush(cut, done);
  }

  /** Returns whether the frame was this layer's. */
  private onFrame({ frame, from, multicast }: UpOf<'frame'>): boolean {
    const { group, viewId } = this;
    const inGroup = group.members.has(from.id);
    switch (frame.type) {
      case 'segment':
        if (frame.lane === 'control') this.control.onSegment(frame, from);
        else if (frame.lane === 'direct') this.direct.onSegment(frame, from.id);
        else if (inGroup && frame.stream === viewId) group.onSegment(frame, from.id, multicast);
        return true;
      case 'ack':
        this.onAck(frame, from);
        return true;
      case 'sounding':
        this.paths.onSounding(frame, from, multicast);
        return true;
      case 'echo':
        this.paths.onEcho(frame, from.id);
        return true;
      case 'stable':
        if (frame.view === viewId) group.onStable(frame.stable, from.id);
        if (this.draining) this.finishDrain();
        return true;
      case 'ask-stable':
        if (inGroup && frame.view === viewId) group.onAskStable(from);
        return true;
      case 'fetch':
        if (inGroup && frame.view === viewId) group.onFetch(frame, from.id);
        return true;
      case 'relay':
        if (inGroup && frame.view === viewId) group.onRelay(frame);
        return true;
      default:
        return false;
    }
  }

  private onAck(ack: FrameOf<'ack'>, from: Peer): void {
    if (ack.lane === 'control') return this.control.onAck(ack, from);
    if (!this.group.members.has(from.id)) return;
    this.noteBacklog(from.id, ack.full);
    if (ack.lane === 'direct') this.direct.onAck(ack, from.id);
    else if (ack.stream === this.viewId) this.group.onAck(ack, from);
  }

  /** Senders learn of a full backlog from the next acknowledgement. When it has room again, they are told at once. */
  private setBacklog(full: boolean): void {
    if (!this.noteBacklog(this.context.self.id, full)) return;
    this.loopBack();
    for (const inbox of [...this.group.inboxes.values(), ...this.direct.inboxes.values()]) inbox.ack();
  }

  /** Returns whether the member's backlog was full, and no longer is. */
  private noteBacklog(id: string, full: boolean): boolean {
    if (full) this.paths.backlogged.add(id);
    if (full || !this.paths.backlogged.delete(id)) return false;
    this.group.outbox.pump();
    this.direct.outboxes.get(id)?.pump();
    return true;
  }

  private sendTo(id: string, topic: number, body: Uint8Array): void {
    this.direct.outbox(id)?.push(topic, body);
    this.direct.inboxes.get(id)?.ackIfOwed(ACK_DELAY_MS / 2);
    this.group.inboxes.get(id)?.ackIfOwed(ACK_DELAY_MS / 2);
  }

  private send(message: DownOf<'send'>): void {
    const { to, topic, body } = message;
    if (to === undefined) this.group.outbox.push(topic, body);
    else if (to !== this.context.self.id) this.sendTo(to, topic, body);
    else {
      this.toSelf.push(message);
      this.toSelfBytes += body.length + MESSAGE_OVERHEAD_BYTES;
      this.loopBack();
    }
    const queue = to ?? (isUrgent(topic) ? URGENT_QUEUE : GROUP_QUEUE);
    if (!this.isFull(queue) || this.full.has(queue)) return;
    this.full.add(queue);
    this.above.up({ type: 'pressure', queue, full: true });
  }

  private isFull(queue: string): boolean {
    if (queue === GROUP_QUEUE) return this.group.outbox.full;
    if (queue === URGENT_QUEUE) return this.waiting.urgent.bytes >= this.context.settings.windowBytes;
    if (queue === this.context.self.id) return this.toSelfBytes >= this.context.settings.windowBytes;
    return this.direct.outboxes.get(queue)?.full ?? false;
  }

  private progressed(queue: string): void {
    if (!this.isFull(queue) && this.full.delete(queue)) this.above.up({ type: 'pressure', queue, full: false });
    if (this.draining) this.finishDrain();
  }

  private install(view: View): void {
    this.viewId = view.id;
    this.group.close();
    this.waiting.rewind();
    this.paths.install(view.members);
    this.group = this.openGroup(view);
    this.direct.install(view.id, this.group.members);
    for (const outbox of this.outboxes()) outbox.discardViewBound();
    if (this.draining) this.drain();
    this.control.onInstall();
    this.reach.retain(this.group.members);
    this.recheck();
  }

  private openGroup(view: View): Group {
    return new Group(this, view, this.waiting, this.reach, () => {
      this.progressed(URGENT_QUEUE);
      this.progressed(GROUP_QUEUE);
    });
  }

  /** Waits for what is queued now. While others write, acknowledgements and relays never stop. */
  private drain(): void {
    this.draining = true;
    for (const outbox of this.outboxes()) {
      outbox.mark();
      outbox.hurry();
    }
    this.recheck();
  }

  private finishDrain(): void {
    if (this.group.receipt?.awaited || !this.outboxes().every((outbox) => outbox.pastMark)) return;
    this.draining = false;
    this.above.up({ type: 'drained' });
  }

  private outboxes() {
    return [this.group.outbox, ...this.direct.outboxes.values()];
  }
}
