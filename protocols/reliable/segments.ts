import { Queue } from '../queue.ts';
import { MAX_MESSAGE_BYTES } from '../settings.ts';
import { isUrgent, isViewBound } from './topics.ts';

// The global is a getter, which shows in the cost of a small message.
const { Buffer } = globalThis;

// A stream is cut into segments that each fit a packet. Small messages share a segment and large ones span many,
// so bundling and fragmenting are one mechanism. Each piece: length (2) | topic, top bit set if more follows (1) | bytes.
// A segment may be split anywhere when it is sent again, for a path that has narrowed.
// The pieces of urgent topics go first, even in the middle of another topic's message.
const PIECE_HEADER_BYTES = 3;
const MORE = 0x80;
/** In one of this many segments the other topics go first, so that urgent ones do not starve them. */
const ORDINARY_TURN = 8;
/** Leaves room for the envelopes that the layers above put around a payload. */
export const MAX_STREAM_MESSAGE_BYTES = MAX_MESSAGE_BYTES + 1024;

/** Messages that are cut one after another. */
class Line {
  /** What is left to cut, with a header for each message. */
  bytes = 0;
  /** The same without view-bound messages, whose layers keep a limit of their own. */
  plainBytes = 0;
  private readonly messages = new Queue<{ readonly topic: number; readonly body: Uint8Array }>();
  /** How much of the first message is already cut. */
  private offset = 0;
  private finished = 0;

  push(topic: number, body: Uint8Array): void {
    this.messages.push({ topic, body });
    this.count(topic, PIECE_HEADER_BYTES + body.length);
  }

  /** Returns a test of whether all that waits now has been cut. */
  mark(): () => boolean {
    const end = this.finished + this.messages.length;
    return () => this.finished >= end;
  }

  discardViewBound(): void {
    const uncut = this.messages.toArray(this.offset > 0 ? 1 : 0);
    this.messages.truncate(this.messages.length - uncut.length);
    for (const message of uncut) {
      if (isViewBound(message.topic)) this.count(message.topic, -PIECE_HEADER_BYTES - message.body.length);
      else this.messages.push(message);
    }
  }

  rewind(): void {
    const first = this.messages.at(0);
    if (first) this.count(first.topic, this.offset);
    this.offset = 0;
  }

  /** Returns how far the segment is filled. */
  fill(segment: Uint8Array, from: number): number {
    const { messages } = this;
    let at = from;
    for (let message = messages.at(0); message; message = messages.at(0)) {
      const { topic, body } = message;
      const left = body.length - this.offset;
      const length = Math.min(left, segment.length - at - PIECE_HEADER_BYTES);
      if (length < Math.min(left, 1)) break;
      segment[at++] = length >> 8;
      segment[at++] = length & 0xff;
      segment[at++] = topic | (length < left ? MORE : 0);
      segment.set(length === body.length ? body : body.subarray(this.offset, this.offset + length), at);
      at += length;
      this.count(topic, -length);
      this.offset += length;
      if (length < left) break;
      messages.shift();
      this.offset = 0;
      this.finished++;
      this.count(topic, -PIECE_HEADER_BYTES);
    }
    return at;
  }

  private count(topic: number, bytes: number): void {
    this.bytes += bytes;
    if (!isViewBound(topic)) this.plainBytes += bytes;
  }
}

/** The messages that wait to be sent. */
export class Cutter {
  readonly urgent = new Line();
  readonly ordinary = new Line();
  private contested = 0;

  get bytes(): number {
    return this.urgent.bytes + this.ordinary.bytes;
  }

  push(topic: number, body: Uint8Array): void {
    (isUrgent(topic) ? this.urgent : this.ordinary).push(topic, body);
  }

  cut(maxBytes: number): Uint8Array {
    const { urgent, ordinary } = this;
    const segment = Buffer.allocUnsafe(Math.min(maxBytes, this.bytes));
    const yields = urgent.bytes > 0 && ordinary.bytes > 0 && ++this.contested % ORDINARY_TURN === 0;
    const end = yields
      ? urgent.fill(segment, ordinary.fill(segment, 0))
      : ordinary.fill(segment, urgent.fill(segment, 0));
    return end === segment.length ? segment : segment.subarray(0, end);
  }

  /** As `cut`, but the other topics wait. */
  cutUrgent(maxBytes: number): Uint8Array {
    const segment = Buffer.allocUnsafe(Math.min(maxBytes, this.urgent.bytes));
    return segment.subarray(0, this.urgent.fill(segment, 0));
  }

  /** Drops the view-bound messages that wait, but for those that are partly cut. */
  discardViewBound(): void {
    this.urgent.discardViewBound();
    this.ordinary.discardViewBound();
  }

  /** Messages that were only partly cut start again, for a new stream. */
  rewind(): void {
    this.urgent.rewind();
    this.ordinary.rewind();
  }
}

export type Deliver = (topic: number, body: Uint8Array) => void;

interface Unfinished {
  pieces: Uint8Array[];
  bytes: number;
}

/** Turns the bytes of a stream back into messages. */
export class Joiner {
  private readonly urgent: Unfinished = { pieces: [], bytes: 0 };
  private readonly ordinary: Unfinished = { pieces: [], bytes: 0 };
  private readonly maxMessageBytes: number;
  private readonly deliver: Deliver;
  /** The header of the piece that is being read, as far as it has come, and how much of the piece is to come. */
  private header = 0;
  private headerBytes = 0;
  private left = 0;

  constructor(maxMessageBytes: number, deliver: Deliver) {
    this.maxMessageBytes = maxMessageBytes;
    this.deliver = deliver;
  }

  get unfinished(): boolean {
    return this.urgent.bytes + this.ordinary.bytes + this.headerBytes > 0;
  }

  push(bytes: Uint8Array): void {
    const { buffer, byteOffset, length } = bytes;
    for (let at = 0; at < length; ) {
      if (this.headerBytes < PIECE_HEADER_BYTES) {
        this.header = ((this.header << 8) | (bytes[at++] as number)) & 0xffffff;
        if (++this.headerBytes < PIECE_HEADER_BYTES) continue;
        this.left = this.header >> 8;
      }
      const topic = this.header & (MORE - 1);
      // Twice as fast as `subarray`.
      const piece = Buffer.from(buffer, byteOffset + at, Math.min(this.left, length - at));
      at += piece.length;
      this.left -= piece.length;
      if (this.left === 0) this.headerBytes = 0;
      const last = this.left === 0 && (this.header & MORE) === 0;
      const message = isUrgent(topic) ? this.urgent : this.ordinary;
      if (last && message.bytes === 0) this.deliver(topic, piece);
      else this.gather(message, topic, piece, last);
    }
  }

  private gather(message: Unfinished, topic: number, piece: Uint8Array, last: boolean): void {
    message.bytes += piece.length;
    const fits = message.bytes <= this.maxMessageBytes;
    if (fits && piece.length > 0) message.pieces.push(piece);
    if (!last) return;
    const pieces = message.pieces.splice(0);
    message.bytes = 0;
    if (fits) this.deliver(topic, Buffer.concat(pieces));
  }
}
