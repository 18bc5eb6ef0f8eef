import type { FrameOf } from '../frames.ts';
import { encodeFrame, PART_HEAD_BYTES } from './framing.ts';

/** Large frames are rare, so few senders are in the middle of one. */
const MAX_UNFINISHED = 64;

/** Splits a frame that is too large for the smallest path, and joins such parts. If one is lost, so is the frame. */
export class Parts {
  private readonly unfinished = new Map<string, { whole: number; parts: Map<number, Uint8Array> }>();
  private wholes = 0;

  /** Returns encoded frames of at most `room` bytes. */
  split(encoded: Uint8Array, room: number): Uint8Array[] {
    if (encoded.length <= room) return [encoded];
    const size = room - PART_HEAD_BYTES;
    const count = Math.ceil(encoded.length / size);
    const whole = this.wholes++ & 0xffff;
    return Array.from({ length: count }, (_, index) =>
      encodeFrame({ type: 'part', whole, index, count, bytes: encoded.subarray(index * size, (index + 1) * size) }),
    );
  }

  /** Returns the encoded frame once its last part has come. */
  join(sender: string, { whole, index, count, bytes }: FrameOf<'part'>, room: number): Uint8Array | undefined {
    if (index >= count || count > 0xff || bytes.length > room) return undefined;
    const { unfinished } = this;
    const known = unfinished.get(sender);
    const entry = known?.whole === whole ? known : { whole, parts: new Map<number, Uint8Array>() };
    unfinished.delete(sender);
    if (entry.parts.set(index, bytes).size >= count) {
      return Buffer.concat([...entry.parts].sort(([a], [b]) => a - b).map(([, part]) => part));
    }
    if (unfinished.size >= MAX_UNFINISHED) unfinished.delete(unfinished.keys().next().value as string);
    unfinished.set(sender, entry);
    return undefined;
  }
}
