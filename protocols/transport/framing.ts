import { Packr } from 'msgpackr';
import { type Frame, type FrameOf, frameShape, isUnknownFrame, LANES, type Range } from '../frames.ts';
import { PACKET_OVERHEAD_BYTES } from './packet.ts';

// Each frame: kind (1) | length (2) | content. The frames that carry data have layouts of their own, as msgpack
// would be much of their cost. All others are msgpack maps.
const KIND = { map: 0, segment: 1, ack: 2, sounding: 3, part: 4 } as const;
const HEAD_BYTES = 3;
const NUMBER_BYTES = 6;
/** flags (1) | view | stream | offset | stable | retryMs (2) */
export const SEGMENT_HEAD_BYTES = HEAD_BYTES + 3 + 4 * NUMBER_BYTES;
/** flags (1) | stream | next | end | got | delayMs (1), and then from | to for each range */
const ACK_HEAD_BYTES = HEAD_BYTES + 2 + 4 * NUMBER_BYTES;
/** search | sentAt (8), and then padding */
const SOUNDING_HEAD_BYTES = HEAD_BYTES + NUMBER_BYTES + 8;
/** whole (2) | index (1) | count (1) */
export const PART_HEAD_BYTES = HEAD_BYTES + 4;
const LANE_BITS = 3;
const FIRST_FLAG = 4;
const SECOND_FLAG = 8;

const packr = new Packr({ useRecords: false });

export function encodeFrame(frame: Frame): Uint8Array {
  switch (frame.type) {
    case 'segment':
      return writeSegment(frame);
    case 'ack':
      return writeAck(frame);
    case 'sounding': {
      const out = begin(KIND.sounding, Math.max(SOUNDING_HEAD_BYTES, frame.size - PACKET_OVERHEAD_BYTES));
      return out.fill(0, out.writeDoubleBE(frame.sentAt, out.writeIntBE(frame.search, HEAD_BYTES, NUMBER_BYTES)));
    }
    case 'part': {
      const out = begin(KIND.part, PART_HEAD_BYTES + frame.bytes.length);
      out.writeUInt8(frame.count, out.writeUInt8(frame.index, out.writeUInt16BE(frame.whole, HEAD_BYTES)));
      out.set(frame.bytes, PART_HEAD_BYTES);
      return out;
    }
    default:
      return mapFrame(packr.pack(frame));
  }
}

/** The frame that holds this msgpack. */
export function mapFrame(packed: Uint8Array): Uint8Array {
  const out = begin(KIND.map, HEAD_BYTES + packed.length);
  out.set(packed, HEAD_BYTES);
  return out;
}

/** The frames of a body that this release knows, or undefined if any is malformed. Their bytes are views into `body`. */
export function decodeFrames(body: Uint8Array): Frame[] | undefined {
  const buffer = Buffer.isBuffer(body) ? body : Buffer.from(body.buffer, body.byteOffset, body.length);
  const frames: Frame[] = [];
  try {
    for (let at = 0; at < buffer.length; ) {
      const end = at + HEAD_BYTES + buffer.readUInt16BE(at + 1);
      if (end > buffer.length) return undefined;
      const frame = read(end - at === buffer.length ? buffer : buffer.subarray(at, end));
      if (frame) frames.push(frame);
      at = end;
    }
    return frames;
  } catch {
    return undefined;
  }
}

/** Throws if the frame is malformed. One that a later release has added gives undefined. */
function read(frame: Buffer): Frame | undefined {
  switch (frame[0]) {
    case KIND.segment:
      return readSegment(frame);
    case KIND.ack:
      return readAck(frame);
    case KIND.sounding: {
      const [search, sentAt] = [
        frame.readIntBE(HEAD_BYTES, NUMBER_BYTES),
        frame.readDoubleBE(HEAD_BYTES + NUMBER_BYTES),
      ];
      return checked({ type: 'sounding', search, sentAt, size: frame.length + PACKET_OVERHEAD_BYTES });
    }
    case KIND.part: {
      const [whole, index, count] = [frame.readUInt16BE(3), frame.readUInt8(5), frame.readUInt8(6)];
      return { type: 'part', whole, index, count, bytes: frame.subarray(PART_HEAD_BYTES) };
    }
    case KIND.map: {
      const value: unknown = packr.unpack(frame.subarray(HEAD_BYTES));
      if (isUnknownFrame(value)) return undefined;
      const known = checked(value);
      // As a map it could hold numbers that are too large for the layout of its answer.
      if (Object.hasOwn(KIND, known.type)) throw new RangeError('A frame lacks its layout');
      return known;
    }
    default:
      return undefined;
  }
}

function checked(value: unknown): Frame {
  if (frameShape(value)) return value;
  throw new RangeError('A frame has the wrong shape');
}

function begin(kind: number, bytes: number): Buffer {
  const out = Buffer.allocUnsafe(bytes);
  out[0] = kind;
  out.writeUInt16BE(bytes - HEAD_BYTES, 1);
  return out;
}

function writeSegment({ lane, ask, probe, view, stream, offset, stable, retryMs, bytes }: FrameOf<'segment'>): Buffer {
  const out = begin(KIND.segment, SEGMENT_HEAD_BYTES + bytes.length);
  out[3] = LANES.indexOf(lane) | (ask ? FIRST_FLAG : 0) | (probe ? SECOND_FLAG : 0);
  out.writeIntBE(view, 4, NUMBER_BYTES);
  out.writeIntBE(stream, 10, NUMBER_BYTES);
  out.writeIntBE(offset, 16, NUMBER_BYTES);
  out.writeIntBE(stable, 22, NUMBER_BYTES);
  out.writeUInt16BE(retryMs, 28);
  out.set(bytes, SEGMENT_HEAD_BYTES);
  return out;
}

function readSegment(frame: Buffer): FrameOf<'segment'> | undefined {
  const flags = frame.readUInt8(3);
  const lane = LANES[flags & LANE_BITS];
  if (!lane) return undefined;
  return {
    type: 'segment',
    view: frame.readIntBE(4, NUMBER_BYTES),
    lane,
    stream: frame.readIntBE(10, NUMBER_BYTES),
    offset: frame.readIntBE(16, NUMBER_BYTES),
    stable: frame.readIntBE(22, NUMBER_BYTES),
    retryMs: frame.readUInt16BE(28),
    ask: (flags & FIRST_FLAG) !== 0,
    probe: (flags & SECOND_FLAG) !== 0,
    bytes: frame.subarray(SEGMENT_HEAD_BYTES),
  };
}

function writeAck({ lane, multicast, full, stream, next, end, got, delayMs, missing }: FrameOf<'ack'>): Buffer {
  const out = begin(KIND.ack, ACK_HEAD_BYTES + 2 * NUMBER_BYTES * missing.length);
  out[3] = LANES.indexOf(lane) | (multicast ? FIRST_FLAG : 0) | (full ? SECOND_FLAG : 0);
  out.writeIntBE(stream, 4, NUMBER_BYTES);
  out.writeIntBE(next, 10, NUMBER_BYTES);
  out.writeIntBE(end, 16, NUMBER_BYTES);
  out.writeIntBE(got, 22, NUMBER_BYTES);
  let at = out.writeUInt8(delayMs, 28);
  for (const { from, to } of missing) at = out.writeIntBE(to, out.writeIntBE(from, at, NUMBER_BYTES), NUMBER_BYTES);
  return out;
}

function readAck(frame: Buffer): FrameOf<'ack'> | undefined {
  const flags = frame.readUInt8(3);
  const lane = LANES[flags & LANE_BITS];
  if (!lane) return undefined;
  const missing: Range[] = [];
  for (let at = ACK_HEAD_BYTES; at < frame.length; at += 2 * NUMBER_BYTES) {
    missing.push({ from: frame.readIntBE(at, NUMBER_BYTES), to: frame.readIntBE(at + NUMBER_BYTES, NUMBER_BYTES) });
  }
  return {
    type: 'ack',
    lane,
    stream: frame.readIntBE(4, NUMBER_BYTES),
    next: frame.readIntBE(10, NUMBER_BYTES),
    end: frame.readIntBE(16, NUMBER_BYTES),
    got: frame.readIntBE(22, NUMBER_BYTES),
    delayMs: frame.readUInt8(28),
    missing,
    multicast: (flags & FIRST_FLAG) !== 0,
    full: (flags & SECOND_FLAG) !== 0,
  };
}
