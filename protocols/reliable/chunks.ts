import { Queue } from '../queue.ts';

/** Some bytes of a stream, and where in it they begin. */
export interface Chunk {
  readonly offset: number;
  readonly bytes: Uint8Array;
}

export const endOf = ({ offset, bytes }: Chunk) => offset + bytes.length;

/** A stretch of a stream with no gap, which can be read again in pieces of any size. */
export class Chunks<T extends Chunk = Chunk> extends Queue<T> {
  /** The chunk that holds this offset. */
  find(offset: number): T | undefined {
    let [low, high] = [0, this.length - 1];
    while (low <= high) {
      const middle = (low + high) >> 1;
      const chunk = this.at(middle) as T;
      if (offset < chunk.offset) high = middle - 1;
      else if (offset >= endOf(chunk)) low = middle + 1;
      else return chunk;
    }
    return undefined;
  }

  /** The bytes from `from`, up to `to` or to the end of their chunk. */
  read(from: number, to: number): Uint8Array | undefined {
    const chunk = this.find(from);
    return chunk?.bytes.subarray(from - chunk.offset, to - chunk.offset);
  }

  /** Drops the chunks that end by this offset, and returns how many. */
  dropTo(offset: number): number {
    const { length } = this;
    for (let first = this.at(0); first && endOf(first) <= offset; first = this.at(0)) this.shift();
    return length - this.length;
  }
}
