import type { Frame, FrameOf } from '../frames.ts';
import type { Layer } from '../layer.ts';
import { SEGMENT_HEAD_BYTES } from '../transport/framing.ts';
import { PACKET_OVERHEAD_BYTES } from '../transport/packet.ts';
import type { Peer } from '../view.ts';
import { PathSize } from './path-size.ts';
import { PIPE_ROOM_BYTES, Pipe } from './pipe.ts';
import { RoundTrip } from './round-trip.ts';

/** With this much to send, it pays to look for a larger packet, or to connect. */
export const BULK_BYTES = 16 * 1024;

/** How much of a stream fits a packet of this size. */
export const roomIn = (packetBytes: number) => packetBytes - PACKET_OVERHEAD_BYTES - SEGMENT_HEAD_BYTES;

const hostOf = ({ address }: Peer) => address.slice(0, address.lastIndexOf(':'));

/** The way to one process, and what is known of it. All streams to that process share it. */
export class Path {
  readonly peer: Peer;
  readonly roundTrip = new RoundTrip();
  readonly size: PathSize;
  readonly pipe: Pipe;
  private readonly layer: Layer;

  constructor(layer: Layer, peer: Peer, onMeasured: () => void) {
    const { context } = layer;
    this.layer = layer;
    this.peer = peer;
    this.pipe = new Pipe(context, peer, onMeasured);
    const send = (frame: FrameOf<'sounding'>) => this.send(frame, frame.size);
    const sounded = { roundTrip: this.roundTrip, count: () => 1, send, onMeasured };
    this.size = new PathSize(context, sounded, hostOf(peer) === hostOf(context.self) ? Infinity : undefined);
  }

  /** How much of a stream fits one datagram. */
  get room(): number {
    return roomIn(this.size.bytes);
  }

  /** The size of segment to cut when this much waits. */
  roomFor(waitingBytes: number, mayPipe: boolean): number {
    if (waitingBytes >= BULK_BYTES) {
      this.size.grow();
      if (mayPipe && this.room < BULK_BYTES) this.pipe.want();
    }
    return mayPipe && this.pipe.open ? PIPE_ROOM_BYTES : this.room;
  }

  send(frame: Frame, packetBytes = this.size.bytes): void {
    this.layer.below.down({ type: 'send-frame', to: this.peer, frame, packetBytes });
  }

  /** Sends a segment in as many datagrams as it takes. */
  sendSegment(segment: FrameOf<'segment'>): void {
    const { room } = this;
    const { offset, bytes, ask } = segment;
    if (bytes.length <= room) return this.send(segment);
    for (let at = 0; at < bytes.length; at += room) {
      const last = at + room >= bytes.length;
      this.send({ ...segment, offset: offset + at, bytes: bytes.subarray(at, at + room), ask: ask && last });
    }
  }

  close(): void {
    this.size.close();
    this.pipe.close();
  }
}
