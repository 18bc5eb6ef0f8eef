import type { Clock } from '../../../protocols/host.ts';
import { Queue } from '../../../protocols/queue.ts';
import { decodePayload, encodePayload } from '../../common/payload.ts';
import { Scope } from '../../common/scope.ts';
import { Conditions, sleep } from '../../common/wait.ts';

const CHUNK_BYTES = 256 * 1024;
const FRAGMENT_OVERHEAD_BYTES = 64;
/** A snapshot is read this far ahead of the network, so that its sender is soon free to apply updates again. */
const READ_AHEAD_CHUNKS = 512;
/** How long reading may keep the event loop. */
const TURN_MS = 10;

/** Small pieces share a chunk, and a large one spans several. */
export interface Chunk {
  readonly fragments: [bytes: Uint8Array, endsPiece: boolean][];
  readonly last: boolean;
}

/** One snapshot on its way out. The receiver asks for each chunk, so it sets the pace. */
export class Outgoing {
  readonly id: number;
  readonly scope: Scope;
  readonly #clock: Clock;
  readonly #chunks = new Queue<Chunk>();
  readonly #conditions: Conditions;

  constructor(id: number, clock: Clock, unwanted: AbortSignal) {
    this.id = id;
    this.scope = new Scope(unwanted);
    this.#clock = clock;
    this.#conditions = new Conditions(clock);
  }

  /** The header is the first piece. */
  async fill(header: unknown, pieces: () => Iterable<unknown> | AsyncIterable<unknown>): Promise<void> {
    const { signal } = this.scope;
    let fragments: Chunk['fragments'] = [[encodePayload(header), true]];
    let room = CHUNK_BYTES;
    let turnEndsAt = this.#clock.now() + TURN_MS;
    for await (const piece of pieces()) {
      signal.throwIfAborted();
      for (let rest = encodePayload(piece); rest.length > 0; ) {
        const bytes = rest.subarray(0, room);
        rest = rest.subarray(bytes.length);
        fragments.push([bytes, rest.length === 0]);
        room -= bytes.length + FRAGMENT_OVERHEAD_BYTES;
        if (room > 0) continue;
        this.#push({ fragments, last: false });
        [fragments, room] = [[], CHUNK_BYTES];
        if (this.#clock.now() >= turnEndsAt) {
          await sleep(this.#clock, 0);
          turnEndsAt = this.#clock.now() + TURN_MS;
        }
        await this.#conditions.until(() => this.#chunks.length < READ_AHEAD_CHUNKS, { signal }, 'the receiver');
      }
    }
    this.#push({ fragments, last: true });
  }

  async next(): Promise<Chunk> {
    const { signal } = this.scope;
    await this.#conditions.until(() => this.#chunks.length > 0, { signal }, 'the snapshot').catch(() => {});
    signal.throwIfAborted();
    const chunk = this.#chunks.shift() as Chunk;
    this.#conditions.check();
    return chunk;
  }

  #push(chunk: Chunk): void {
    this.#chunks.push(chunk);
    this.#conditions.check();
  }
}

/** The pieces of a snapshot. It throws if the transfer breaks or the signal fires. */
export async function* receive(next: () => Promise<Chunk>, signal: AbortSignal): AsyncGenerator<unknown> {
  let parts: Uint8Array[] = [];
  for (let last = false; !last; ) {
    const chunk = await next();
    for (const [bytes, endsPiece] of chunk.fragments) {
      signal.throwIfAborted();
      parts.push(bytes);
      if (!endsPiece) continue;
      yield decodePayload(Buffer.concat(parts));
      parts = [];
    }
    last = chunk.last;
  }
}
