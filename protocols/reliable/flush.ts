import type { Timer } from '../context.ts';
import type { FrameOf, Range } from '../frames.ts';
import { SMALLEST_PACKET_BYTES } from '../transport/packet.ts';
import type { Peer } from '../view.ts';
import type { Inbox } from './inbox.ts';
import type { Streams } from './pair.ts';
import { roomIn } from './path.ts';

const LEAST_WAIT_MS = 10;
const FIRST_BATCH_BYTES = 32 * 1024;
const LEAST_BATCH_BYTES = 8 * 1024;
/** So many ranges fit the smallest packet. */
const RANGES_PER_FETCH = 8;
/** What the fields of a relay take, beyond those of a segment. */
const RELAY_EXTRA_BYTES = 60;
/** After so many batches of which nothing came, the holder is asked for the smallest packets. */
const FRUITLESS_BATCHES = 2;

/** Fetches what this member lacks of one sender's stream from a member that has it, a batch for each round trip. */
export class Fetcher {
  private readonly layer: Streams;
  private readonly inbox: Inbox;
  private readonly holder: Peer;
  private readonly wanted: { readonly view: number; readonly origin: string; readonly count: number };
  private readonly timer: Timer;
  private batchBytes = FIRST_BATCH_BYTES;
  private batchEnd = 0;
  private askedAt = 0;
  private receivedBefore = 0;
  private fruitless = 0;

  constructor(layer: Streams, inbox: Inbox, holder: Peer, wanted: Fetcher['wanted']) {
    this.layer = layer;
    this.inbox = inbox;
    this.holder = holder;
    this.wanted = wanted;
    this.timer = layer.context.timer(() => this.onTimeout());
    this.ask();
  }

  /** More of the stream has come. */
  onArrival(): void {
    const { context, paths } = this.layer;
    if (this.inbox.received < this.batchEnd) return;
    // A batch that took much longer than a round trip has waited in a queue.
    const quick = context.now() - this.askedAt < 2 * paths.to(this.holder).roundTrip.timeoutMs + LEAST_WAIT_MS;
    if (quick) this.batchBytes = Math.min(2 * this.batchBytes, context.settings.windowBytes);
    this.ask();
  }

  close(): void {
    this.timer.cancel();
  }

  private onTimeout(): void {
    // A batch that is still coming in is not asked for again.
    if (this.inbox.received > this.receivedBefore) return this.wait();
    this.fruitless++;
    this.batchBytes = Math.max(this.batchBytes / 2, LEAST_BATCH_BYTES);
    this.ask();
  }

  private ask(): void {
    const { view, origin, count } = this.wanted;
    const batch: Range[] = [];
    let left = this.batchBytes;
    for (const { from, to } of this.inbox.missing(count)) {
      if (left <= 0) break;
      batch.push({ from, to: Math.min(to, from + Math.ceil(left)) });
      left -= to - from;
    }
    this.batchEnd = batch.at(-1)?.to ?? Infinity;
    if (batch.length === 0) return this.close();
    this.askedAt = this.layer.context.now();
    const small = this.fruitless >= FRUITLESS_BATCHES;
    while (batch.length > 0) {
      const missing = batch.splice(0, RANGES_PER_FETCH);
      this.layer.sendFrame(this.holder, { type: 'fetch', view, origin, missing, small });
    }
    this.wait();
  }

  private wait(): void {
    const { context, paths } = this.layer;
    const waitMs = Math.max(LEAST_WAIT_MS, paths.to(this.holder).roundTrip.timeoutMs);
    this.receivedBefore = this.inbox.received;
    this.timer.set(Math.max(waitMs, Math.min(waitMs * 1.5 ** this.fruitless, context.beatMs / 4)));
  }
}

/** Answers a fetch. */
export function relay(
  layer: Streams,
  inbox: Inbox,
  to: Peer,
  { view, origin, missing, small }: FrameOf<'fetch'>,
): void {
  const path = layer.paths.to(to);
  const packetBytes = small ? SMALLEST_PACKET_BYTES : path.size.bytes;
  const room = roomIn(packetBytes) - RELAY_EXTRA_BYTES;
  for (const range of missing.slice(0, RANGES_PER_FETCH)) {
    for (let offset = range.from; offset < range.to; ) {
      const bytes = inbox.kept.read(offset, Math.min(range.to, offset + room));
      if (!bytes) break;
      path.send({ type: 'relay', view, origin, offset, bytes }, packetBytes);
      offset += bytes.length;
    }
  }
}
