import type { Image, MessageOf, Send } from './messages.ts';
import { costOfBatch, type Replica } from './replica.ts';
import { Store } from './store.ts';

// A large state is copied after the view change, one chunk for each request, while the cluster runs on.

/** Serves snapshots, within one view. */
export class Uploads {
  private readonly replica: Replica;
  private readonly send: Send;
  private readonly running = new Map<string, { chunks: Iterator<Uint8Array>; image: Image }>();

  constructor(replica: Replica, send: Send) {
    this.replica = replica;
    this.send = send;
  }

  get idle(): boolean {
    return this.running.size === 0;
  }

  onFetch(id: string, view: number): void {
    const upload = this.running.get(id) ?? { chunks: this.replica.store.chunks(), image: this.replica.image };
    this.running.set(id, upload);
    const next = upload.chunks.next();
    if (!next.done) return this.send(id, { type: 'chunk', view, chunk: next.value });
    this.running.delete(id);
    this.send(id, { type: 'image', view, image: upload.image });
  }

  cancel(): void {
    this.running.clear();
  }
}

const MAX_HELD_BYTES = 64 * 2 ** 20;

/** Fetches one snapshot, and holds the batches that come meanwhile. */
export class Download {
  readonly state = new Store();
  readonly held: MessageOf<'batch'>[] = [];
  committed = 0;
  readonly source: string;
  private heldBytes = 0;

  constructor(source: string) {
    this.source = source;
  }

  /** Once too much has come, the snapshot is of no use and another is needed. */
  get overtaken(): boolean {
    return this.heldBytes > MAX_HELD_BYTES;
  }

  hold(message: MessageOf<'batch' | 'commit'>): void {
    this.committed = message.committed;
    if (message.type === 'commit') return;
    this.heldBytes += costOfBatch(message.batch);
    if (this.overtaken) this.held.length = 0;
    else this.held.push(message);
  }
}
