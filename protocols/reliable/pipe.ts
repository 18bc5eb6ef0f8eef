import type { Context } from '../context.ts';
import type { FrameOf } from '../frames.ts';
import type { Connection } from '../host.ts';
import { encodeFrame } from '../transport/framing.ts';
import type { Peer } from '../view.ts';

/** A segment of this size makes a record of just under 64 KiB. */
export const PIPE_ROOM_BYTES = 65_000;
const FIRST_RETRY_MS = 5000;
const MAX_RETRY_MS = 300_000;
const IDLE_MS = 30_000;

/**
 * A TCP connection that carries one member's large segments, at a fraction of what datagrams cost. It is only a way
 * to send: acknowledgements and repairs go by UDP, so the stream loses nothing when it breaks, and learns nothing
 * about the member either.
 */
export class Pipe {
  open = false;
  private readonly context: Context;
  private readonly peer: Peer;
  private readonly onChange: () => void;
  private connection: Connection | undefined;
  private usedAt = 0;
  private notBefore = -Infinity;
  private retryMs = FIRST_RETRY_MS;

  constructor(context: Context, peer: Peer, onChange: () => void) {
    this.onChange = onChange;
    this.context = context;
    this.peer = peer;
  }

  /** There is bulk to send. Connects, unless that has failed lately. */
  want(): void {
    const { context } = this;
    this.usedAt = context.now();
    if (this.connection || this.usedAt < this.notBefore) return;
    this.connection = context.host.connections?.open(this.peer, {
      onOpen: () => {
        this.open = true;
        this.onChange();
      },
      onClose: () => this.fail(),
    });
  }

  send(segment: FrameOf<'segment'>): void {
    this.context.counters.packetsSent++;
    this.connection?.send(encodeFrame(segment));
  }

  /** The port is closed, or the connection has broken or stands still. */
  fail(): void {
    const now = this.context.now();
    if (now - this.notBefore > MAX_RETRY_MS) this.retryMs = FIRST_RETRY_MS;
    this.notBefore = now + this.retryMs;
    this.retryMs = Math.min(2 * this.retryMs, MAX_RETRY_MS);
    this.close();
  }

  closeIfIdle(): void {
    if (this.context.now() - this.usedAt > IDLE_MS) this.close();
  }

  close(): void {
    this.connection?.close();
    this.connection = undefined;
    if (this.open) this.onChange();
    this.open = false;
  }
}
