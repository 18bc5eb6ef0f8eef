import { encode } from '../codec.ts';
import type { Context, Timer } from '../context.ts';
import { Queue } from '../queue.ts';
import { idsOf, type View } from '../view.ts';
import type { Image, MessageOf, Part, Point, Send } from './messages.ts';
import { costOfBatch, type Logged, type Replica } from './replica.ts';

// A large state is copied after the view change, while the cluster runs on: a snapshot, then the batches that were
// committed since. Both stay true in later views, so only the last step, the image, is bound to one.

/** If this much is committed during one copy, it starts again. */
export const MAX_BACKLOG_BYTES = 64 * 2 ** 20;
/** Each upload has one piece on its way, and all share this. A view change loses no more. */
const IN_FLIGHT_BYTES = 256 * 1024;
const LEAST_PIECE_BYTES = 32 * 1024;
/** An upload that nobody has asked for in this many time-outs is given up. */
const ABANDON_TIMEOUTS = 20;

type Piece = Pick<MessageOf<'piece'>, 'bytes' | 'ends'>;

/** One member's copy, as its source sees it. */
class Upload {
  readonly copy: number;
  /** Where the receiver's state will be once it has all that was cut. */
  point: Point;
  /** How many pieces were cut, and the last, which a view change may have dropped. */
  cut = 0;
  last: Piece | undefined;
  backlogBytes = 0;
  private chunks: Iterator<Uint8Array> | undefined;
  private readonly backlog = new Queue<Logged>();
  /** What is left of the part that is being cut. */
  private rest: { readonly kind: Part; readonly bytes: Uint8Array } | undefined;

  /** A receiver that has a whole snapshot already, from any source, may need only the batches since. */
  constructor(replica: Replica, { copy, reached }: MessageOf<'fetch'>) {
    const missed = reached && replica.appliedSince(reached);
    this.copy = copy;
    this.point = reached && missed ? reached : [replica.applied, replica.position.appliedDigest];
    this.chunks = missed ? undefined : replica.store.chunks();
    for (const logged of missed ?? []) this.onApplied(logged);
  }

  onApplied(logged: Logged): void {
    this.backlog.push(logged);
    this.backlogBytes += costOfBatch(logged.batch);
  }

  /** Whether committed batches follow `point`. */
  get behind(): boolean {
    return this.backlog.length > 0;
  }

  /** Undefined once the receiver lacks no committed batch before index `until`. */
  next(maxBytes: number, until: number): Piece | undefined {
    const part = this.rest ?? this.nextPart(until);
    if (!part) return undefined;
    const { kind, bytes } = part;
    this.rest = bytes.length > maxBytes ? { kind, bytes: bytes.subarray(maxBytes) } : undefined;
    this.last = { bytes: bytes.subarray(0, maxBytes), ends: this.rest ? undefined : kind };
    this.cut++;
    return this.last;
  }

  private nextPart(until: number): Upload['rest'] {
    const chunk = this.chunks?.next();
    if (chunk && !chunk.done) return { kind: 'chunk', bytes: chunk.value };
    this.chunks = undefined;
    if (chunk) return { kind: 'point', bytes: encode(this.point) };
    const batches: Uint8Array[] = [];
    for (let bytes = 0; bytes < IN_FLIGHT_BYTES && this.behind && this.point[0] + 1 < until; ) {
      const { batch, digest } = this.backlog.shift() as Logged;
      batches.push(batch);
      bytes += batch.length;
      this.backlogBytes -= costOfBatch(batch);
      this.point = [this.point[0] + 1, digest];
    }
    return batches.length > 0 ? { kind: 'batches', bytes: encode(batches) } : undefined;
  }
}

/** Serves copies of the registry, one piece for each request. */
export class Uploads {
  private readonly context: Context;
  private readonly replica: Replica;
  private readonly send: Send;
  private readonly onCopying: () => void;
  private announcedAt = -Infinity;
  private readonly running = new Map<string, { readonly upload: Upload; readonly expiry: Timer }>();

  constructor(context: Context, replica: Replica, send: Send, onCopying: () => void) {
    this.context = context;
    this.replica = replica;
    this.send = send;
    this.onCopying = onCopying;
  }

  get idle(): boolean {
    return this.running.size === 0;
  }

  /** While the log is `frozen`, what is committed is still served. */
  onFetch(id: string, request: MessageOf<'fetch'>, frozen: boolean): void {
    const { view, copy, piece, heldFrom = Infinity } = request;
    const upload = this.uploadFor(id, request);
    if (!upload) return this.send(id, { type: 'lost', view, copy });
    const fresh = piece === upload.cut;
    const maxBytes = Math.max(LEAST_PIECE_BYTES, Math.floor(IN_FLIGHT_BYTES / this.running.size));
    const next = fresh ? upload.next(maxBytes, heldFrom) : upload.last;
    if (next) this.send(id, { type: 'piece', view, copy, piece, ...next });
    else if (!frozen) this.sendImage(id, request, this.imageFor(upload));
    if (fresh && next) this.announce(view);
  }

  /** The receiver needs no more of this copy. */
  onCopied(id: string, copy: number): void {
    if (this.running.get(id)?.upload.copy === copy) this.end(id);
  }

  onApplied(logged: Logged): void {
    for (const [id, { upload }] of this.running) {
      upload.onApplied(logged);
      if (upload.backlogBytes > MAX_BACKLOG_BYTES) this.end(id);
    }
  }

  install(view: View): void {
    if (this.idle) return;
    const present = new Set(idsOf(view.members));
    for (const id of this.running.keys()) if (!present.has(id)) this.end(id);
  }

  /** This member's state has been replaced, so its next batches do not go on from what it has served. */
  cancel(): void {
    for (const id of this.running.keys()) this.end(id);
  }

  /** Members that are leaving wait only while they hear of progress. */
  private announce(view: number): void {
    const now = this.context.now();
    if (now - this.announcedAt < this.context.beatMs) return;
    this.announcedAt = now;
    this.send(undefined, { type: 'copying', view });
    // During a ballot no multicast is delivered.
    this.onCopying();
  }

  private uploadFor(id: string, request: MessageOf<'fetch'>): Upload | undefined {
    const { context, running } = this;
    if (running.get(id)?.upload.copy !== request.copy) {
      this.end(id);
      if (request.piece > 0) return undefined;
      running.set(id, { upload: new Upload(this.replica, request), expiry: context.timer(() => this.end(id)) });
    }
    running.get(id)?.expiry.set(ABANDON_TIMEOUTS * context.timeoutMs);
    return running.get(id)?.upload;
  }

  /** If batches are left over, the receiver holds all from there on, as this view's multicasts. */
  private imageFor({ behind, point: [from, digest] }: Upload): Image {
    const { image } = this.replica;
    return behind ? { ...image, patch: { ...image.patch, from, digest, batches: [] } } : image;
  }

  private sendImage(id: string, { view, copy }: MessageOf<'fetch'>, { patch, ...origin }: Image): void {
    for (const batch of patch.batches) this.send(id, { type: 'tail', view, copy, batch });
    const image = { ...origin, patch: { ...patch, batches: [] } };
    this.send(id, { type: 'image', view, copy, image, end: patch.from + patch.batches.length });
  }

  private end(id: string): void {
    this.running.get(id)?.expiry.cancel();
    this.running.delete(id);
  }
}
