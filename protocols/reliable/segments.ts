import { TOPIC } from '../events.ts';
import { Queue } from '../queue.ts';
import { MAX_MESSAGE_BYTES } from '../settings.ts';

// A stream is cut into segments that each fit a packet. Small messages share a segment and large ones span many,
// so bundling and fragmenting are one mechanism. Each piece: length (2) | topic, top bit set if more follows (1) | bytes.
// Every hand-over waits for the registry, so its pieces go first, even in the middle of another topic's message.
const PIECE_HEADER_BYTES = 3;
const MORE = 0x80;
/** Leaves room for the envelopes that the layers above put around a payload. */
export const MAX_STREAM_MESSAGE_BYTES = MAX_MESSAGE_BYTES + 1024;

class Line extends Queue<{ readonly topic: number; readonly body: Uint8Array }> {
  /** How much of the first message is already cut. */
  offset = 0;
}

/** The messages that wait to be sent. */
export class Cutter {
  bytes = 0;
  private readonly urgent = new Line();
  private readonly ordinary = new Line();

  push(topic: number, body: Uint8Array): void {
    (topic === TOPIC.registry ? this.urgent : this.ordinary).push({ topic, body });
    this.bytes += PIECE_HEADER_BYTES + body.length;
  }

  cut(maxBytes: number): Uint8Array {
    const segment = Buffer.allocUnsafe(Math.min(maxBytes, this.bytes));
    const end = this.fill(segment, this.fill(segment, 0, this.urgent), this.ordinary);
    return end === segment.length ? segment : segment.subarray(0, end);
  }

  /** Drops the waiting messages of these topics, but for those that are partly cut. */
  discard(topics: readonly number[]): void {
    for (const line of [this.urgent, this.ordinary]) {
      const messages = line.toArray(line.offset > 0 ? 1 : 0);
      line.truncate(line.length - messages.length);
      for (const message of messages) {
        if (topics.includes(message.topic)) this.bytes -= PIECE_HEADER_BYTES + message.body.length;
        else line.push(message);
      }
    }
  }

  /** Messages that were only partly cut start again, for a new stream. */
  rewind(): void {
    for (const line of [this.urgent, this.ordinary]) {
      this.bytes += line.offset;
      line.offset = 0;
    }
  }

  /** Returns how far the segment is filled. */
  private fill(segment: Uint8Array, from: number, line: Line): number {
    let at = from;
    for (let message = line.at(0); message; message = line.at(0)) {
      const { topic, body } = message;
      const left = body.length - line.offset;
      const length = Math.min(left, segment.length - at - PIECE_HEADER_BYTES);
      if (length < Math.min(left, 1)) break;
      segment[at++] = length >> 8;
      segment[at++] = length & 0xff;
      segment[at++] = topic | (length < left ? MORE : 0);
      segment.set(length === body.length ? body : body.subarray(line.offset, line.offset + length), at);
      at += length;
      this.bytes -= length;
      line.offset += length;
      if (length < left) break;
      line.shift();
      line.offset = 0;
      this.bytes -= PIECE_HEADER_BYTES;
    }
    return at;
  }
}

export type Deliver = (topic: number, body: Uint8Array) => void;

interface Unfinished {
  pieces: Uint8Array[];
  bytes: number;
}

/** Turns consecutive segments back into messages. */
export class Joiner {
  private readonly urgent: Unfinished = { pieces: [], bytes: 0 };
  private readonly ordinary: Unfinished = { pieces: [], bytes: 0 };
  private readonly maxMessageBytes: number;
  private readonly deliver: Deliver;

  constructor(maxMessageBytes: number, deliver: Deliver) {
    this.maxMessageBytes = maxMessageBytes;
    this.deliver = deliver;
  }

  push(segment: Uint8Array): void {
    const end = segment.length;
    for (let at = 0; at + PIECE_HEADER_BYTES <= end; ) {
      const length = ((segment[at++] as number) << 8) | (segment[at++] as number);
      const tag = segment[at++] as number;
      if (at + length > end) return;
      const piece = segment.subarray(at, at + length);
      const message = (tag & ~MORE) === TOPIC.registry ? this.urgent : this.ordinary;
      at += length;
      if (tag < MORE && message.bytes === 0) this.deliver(tag, piece);
      else this.gather(message, tag, piece);
    }
  }

  private gather(message: Unfinished, tag: number, piece: Uint8Array): void {
    message.bytes += piece.length;
    const fits = message.bytes <= this.maxMessageBytes;
    if (fits && piece.length > 0) message.pieces.push(piece);
    if (tag >= MORE) return;
    const pieces = message.pieces.splice(0);
    message.bytes = 0;
    if (fits) this.deliver(tag, Buffer.concat(pieces));
  }
}
