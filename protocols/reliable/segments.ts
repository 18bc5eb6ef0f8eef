import { Topic } from '../events.ts';
import { Queue } from '../queue.ts';

// A stream is cut into segments that each fit a packet. Small messages share a segment and large ones span many,
// so bundling and fragmenting are one mechanism. Each piece: length (2) | topic, top bit set if more follows (1) | bytes.
const PIECE_HEADER_BYTES = 3;
const MORE = 0x80;

interface Waiting {
  readonly topic: number;
  readonly body: Uint8Array;
}

/** The messages that wait to be sent. The registry's go first, as every hand-over waits for them. */
export class Cutter {
  bytes = 0;
  private readonly urgent = new Queue<Waiting>();
  private readonly ordinary = new Queue<Waiting>();
  /** The queue whose first message is partly cut, and how much of it is. */
  private begun: Queue<Waiting> | undefined;
  private offset = 0;

  push(topic: number, body: Uint8Array): void {
    (topic === Topic.registry ? this.urgent : this.ordinary).push({ topic, body });
    this.bytes += PIECE_HEADER_BYTES + body.length;
  }

  cut(maxBytes: number): Uint8Array {
    const segment = Buffer.allocUnsafe(Math.min(maxBytes, this.bytes));
    let at = 0;
    while (this.bytes > 0) {
      const queue = this.begun ?? (this.urgent.length > 0 ? this.urgent : this.ordinary);
      const { topic, body } = queue.at(0) as Waiting;
      const left = body.length - this.offset;
      const length = Math.min(left, segment.length - at - PIECE_HEADER_BYTES);
      if (length < Math.min(left, 1)) break;
      segment[at++] = length >> 8;
      segment[at++] = length & 0xff;
      segment[at++] = topic | (length < left ? MORE : 0);
      segment.set(length === body.length ? body : body.subarray(this.offset, this.offset + length), at);
      at += length;
      this.bytes -= length;
      this.offset += length;
      this.begun = queue;
      if (length < left) break;
      queue.shift();
      this.bytes -= PIECE_HEADER_BYTES;
      this.offset = 0;
      this.begun = undefined;
    }
    return at === segment.length ? segment : segment.subarray(0, at);
  }

  /** Drops the waiting messages of these topics, but for one that is partly cut. */
  discard(topics: readonly number[]): void {
    const begun = this.begun?.at(0);
    for (const queue of [this.urgent, this.ordinary]) {
      for (let left = queue.length; left > 0; left--) {
        const message = queue.shift() as Waiting;
        if (message === begun || !topics.includes(message.topic)) queue.push(message);
        else this.bytes -= PIECE_HEADER_BYTES + message.body.length;
      }
    }
  }

  /** A message that was only partly cut starts again, for a new stream. */
  rewind(): void {
    this.bytes += this.offset;
    this.offset = 0;
    this.begun = undefined;
  }
}

export type Deliver = (topic: number, body: Uint8Array) => void;

/** Turns consecutive segments back into messages. */
export class Joiner {
  private pieces: Uint8Array[] = [];
  private bytes = 0;
  private readonly maxMessageBytes: number;
  private readonly deliver: Deliver;

  constructor(maxMessageBytes: number, deliver: Deliver) {
    this.maxMessageBytes = maxMessageBytes;
    this.deliver = deliver;
  }

  push(segment: Uint8Array): void {
    for (let at = 0; at + PIECE_HEADER_BYTES <= segment.length; ) {
      const length = ((segment[at] as number) << 8) | (segment[at + 1] as number);
      const tag = segment[at + 2] as number;
      at += PIECE_HEADER_BYTES + length;
      const piece = segment.subarray(at - length, at);
      if (tag < MORE && this.bytes === 0) this.deliver(tag, piece);
      else this.gather(tag, piece);
    }
  }

  private gather(tag: number, piece: Uint8Array): void {
    this.bytes += piece.length;
    const fits = this.bytes <= this.maxMessageBytes;
    if (fits && piece.length > 0) this.pieces.push(piece);
    if (tag >= MORE) return;
    const { pieces } = this;
    this.pieces = [];
    this.bytes = 0;
    if (fits) this.deliver(tag, Buffer.concat(pieces));
  }
}
