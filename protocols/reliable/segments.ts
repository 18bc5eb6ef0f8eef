import { Queue } from '../queue.ts';

// A stream is cut into segments that each fit a packet. Small messages share a segment and large ones span many,
// so bundling and fragmenting are one mechanism. Each piece: length (2) | topic, top bit set if more follows (1) | bytes.
const PIECE_HEADER_BYTES = 3;
const MORE = 0x80;

/** The messages that wait to be sent. */
export class Cutter {
  bytes = 0;
  private readonly topics = new Queue<number>();
  private readonly bodies = new Queue<Uint8Array>();
  /** How much of the first message is already cut. */
  private offset = 0;

  push(topic: number, body: Uint8Array): void {
    this.topics.push(topic);
    this.bodies.push(body);
    this.bytes += PIECE_HEADER_BYTES + body.length;
  }

  cut(maxBytes: number): Uint8Array {
    const segment = Buffer.allocUnsafe(Math.min(maxBytes, this.bytes));
    let at = 0;
    for (let body = this.bodies.at(0); body; body = this.bodies.at(0)) {
      const left = body.length - this.offset;
      const length = Math.min(left, segment.length - at - PIECE_HEADER_BYTES);
      if (length < Math.min(left, 1)) break;
      segment[at] = length >> 8;
      segment[at + 1] = length & 0xff;
      segment[at + 2] = (this.topics.at(0) as number) | (length < left ? MORE : 0);
      segment.set(length === body.length ? body : body.subarray(this.offset, this.offset + length), at + 3);
      at += PIECE_HEADER_BYTES + length;
      this.bytes -= length;
      this.offset += length;
      if (length < left) break;
      this.topics.shift();
      this.bodies.shift();
      this.bytes -= PIECE_HEADER_BYTES;
      this.offset = 0;
    }
    return at === segment.length ? segment : segment.subarray(0, at);
  }

  /** Drops the waiting messages of these topics, but for one that is partly cut. */
  discard(topics: readonly number[]): void {
    for (let left = this.bodies.length, first = true; left > 0; left--, first = false) {
      const [topic, body] = [this.topics.shift() as number, this.bodies.shift() as Uint8Array];
      this.bytes -= PIECE_HEADER_BYTES + body.length;
      if (!topics.includes(topic) || (first && this.offset > 0)) this.push(topic, body);
    }
  }

  /** A message that was only partly cut starts again, for a new stream. */
  rewind(): void {
    this.bytes += this.offset;
    this.offset = 0;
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
      const piece = segment.subarray(at + 3, at + 3 + length);
      at += PIECE_HEADER_BYTES + length;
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
