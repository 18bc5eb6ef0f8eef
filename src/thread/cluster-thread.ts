import timers from 'node:timers';
import { Worker } from 'node:worker_threads';
import { Queue } from '../../protocols/queue.ts';
import { detach, type Entry } from '../../protocols/registry/entry.ts';
import { weightOf } from '../../protocols/registry/requests.ts';
import { type Delivery, type Notice, OVERHEAD_WEIGHT, type Setup, WINDOW_WEIGHT } from '../channel/boundary.ts';
import { defer, readClock } from '../common/clock.ts';
import { CoterieError, hasCode } from '../common/errors.ts';
import { type Level, type Logger, levelsOf } from '../common/logger.ts';
import { THREAD_CODE } from './code.ts';
import type { FromStack, ToStack } from './node-stack.ts';
import { pack, unpack } from './parcel.ts';
import { type FromThread, reviveErrors, type ToThread } from './wire.ts';

/** V8 ends a thread at its heap's limit, which the others would take for the end of the process. So it is out of reach. */
const HEAP_LIMIT_MB = 65_536;
/** How long a thread that was started ahead waits for a channel to connect. */
const UNUSED_MS = 30_000;

// Taken now, so that a user's fake timers leave no thread behind.
const { setTimeout, clearTimeout } = timers;

/** The application's end of one channel's link to the thread. */
interface Link {
  readonly logger: Logger;
  readonly receive: (message: FromStack) => void;
  levels: readonly Level[];
  /** Those of this turn go as one batch. */
  readonly commands: Queue<ToStack>;
}

let shared: ClusterThread | undefined;

/** Starts the cluster thread, so that it loads while the application does. Until a stack is opened, the process may end. */
export function prepareThread(): void {
  shared ??= new ClusterThread();
}

/** Opens a stack on the cluster thread. The process has one, for as long as any channel is open. */
export function launchOnThread(setup: Setup, receive: (message: FromStack) => void): (message: ToStack) => void {
  shared ??= new ClusterThread();
  return shared.open(setup, receive);
}

class ClusterThread {
  readonly #links = new Map<number, Link>();
  readonly #unused = setTimeout(() => this.#endIfUnused(), UNUSED_MS).unref();
  #worker: Worker | undefined;
  #terminate: (() => Promise<number>) | undefined;
  #nextLink = 0;
  /** What waits for the thread to be ready, and to have set its clock. */
  #early: [ToThread, ArrayBuffer[] | undefined][] | undefined = [];
  #dead = false;

  constructor() {
    try {
      this.#start();
    } catch (cause) {
      defer(() => this.#onDeath(`cannot start: ${cause}. The option thread: false does without it`, cause));
    }
  }

  open({ config: { logger, layers: _, ...config }, ...setup }: Setup, receive: Link['receive']) {
    const id = this.#nextLink++;
    const link: Link = { logger, receive, levels: levelsOf(logger), commands: new Queue() };
    this.#links.set(id, link);
    this.#worker?.ref();
    clearTimeout(this.#unused);
    const environment = { ...process.env };
    this.#post({ type: 'open', link: id, setup: { ...setup, config }, levels: link.levels, environment });
    return (message: ToStack) => {
      link.commands.push(message);
      if (link.commands.length === 1) defer(() => this.#flush(id, link));
    };
  }

  #start(): void {
    // The program's own flags, such as --input-type or a loader, are not meant for this code.
    const resourceLimits = { maxOldGenerationSizeMb: HEAP_LIMIT_MB };
    const worker = new Worker(THREAD_CODE, { eval: true, name: 'coterie', execArgv: [], resourceLimits });
    const exited = new Promise<number>((resolve) => worker.once('exit', resolve));
    worker.on('message', (message) => this.#receive(message));
    worker.on('error', (cause) => this.#onDeath(`died: ${cause}`, cause));
    worker.on('exit', (code) => this.#onDeath(`ended with code ${code}`));
    worker.unref();
    this.#worker = worker;
    this.#terminate = worker.terminate.bind(worker);
    // Whoever ends the process's workers ends this one only after its channels have stopped. See `fail` in worker.ts.
    worker.terminate = () => {
      this.#post({ type: 'stop' });
      this.#endIfUnused();
      return exited;
    };
  }

  #post(message: ToThread, transfer?: ArrayBuffer[]): void {
    if (this.#early) this.#early.push([message, transfer]);
    else this.#worker?.postMessage(message, transfer);
  }

  #flush(id: number, link: Link): void {
    const commands = nextBatch(link.commands);
    if (link.commands.length > 0) defer(() => this.#flush(id, link));
    if (!this.#dead) {
      const parcel = pack(commands);
      this.#post({ type: 'commands', link: id, commands: parcel }, [parcel.packed]);
    } else if (commands.some(({ type }) => type === 'release')) {
      link.receive({ notices: [{ type: 'released', error: undefined }], deliveries: [] });
    }
  }

  #receive(message: FromThread): void {
    if (message.type === 'ready') return this.#onReady();
    if (message.type === 'broken') return this.#retire();
    const link = this.#links.get(message.link);
    if (message.type === 'log') return link?.logger[message.level](reviveErrors(message.fields), message.message);
    if (message.type === 'call') return link?.receive(message.event);
    if (!link) return;
    const notices = message.notices.map(reviveErrors);
    for (const notice of notices) this.#onNotice(message.link, link, notice);
    link.receive({ notices, deliveries: unpack(message.deliveries).map(withOwnEntries) });
  }

  #onReady(): void {
    const early = this.#early ?? [];
    this.#early = undefined;
    this.#post({ type: 'clock', reading: readClock() });
    for (const [message, transfer] of early) this.#post(message, transfer);
  }

  #onNotice(id: number, link: Link, { type }: Notice): void {
    if (type === 'probe') {
      // A logger's level can be changed at any time.
      const levels = levelsOf(link.logger);
      if (levels.length !== link.levels.length) this.#post({ type: 'levels', link: id, levels });
      link.levels = levels;
    } else if (type === 'released' || type === 'not-opened') {
      this.#links.delete(id);
      this.#endIfUnused();
    }
  }

  #endIfUnused(): void {
    if (this.#links.size > 0) return;
    this.#retire();
    void this.#terminate?.();
  }

  /** Later channels get a new thread. */
  #retire(): void {
    if (shared === this) shared = undefined;
  }

  #onDeath(why: string, cause?: unknown): void {
    const error = new CoterieError('INTERNAL', `The cluster thread ${why}`, { cause });
    const links = [...this.#links.values()];
    this.#dead = true;
    this.#retire();
    this.#links.clear();
    const notices: Notice[] = [
      { type: 'failed', error },
      { type: 'not-opened', error },
    ];
    for (const link of links) link.receive({ notices, deliveries: [] });
    // One turn outran heap-guard.ts. The closed sockets have told the others that the process has ended, so it must.
    if (links.length > 0 && hasCode(cause, 'ERR_WORKER_OUT_OF_MEMORY')) process.exit(1);
  }
}

/** Takes as many commands as can be packed in a short turn. */
function nextBatch(queue: Queue<ToStack>): ToStack[] {
  const batch: ToStack[] = [];
  for (let weight = 0; weight < WINDOW_WEIGHT && queue.length > 0; ) {
    const command = queue.shift() as ToStack;
    batch.push(command);
    weight += command.type === 'submit' ? weightOf(command.operation) : OVERHEAD_WEIGHT;
  }
  return batch;
}

/** The copy of the registry keeps its entries, and each would keep the whole of its parcel alive. */
function withOwnEntries(delivery: Delivery): Delivery {
  if (delivery.type !== 'applied' && delivery.type !== 'staged') return delivery;
  return { ...delivery, rows: delivery.rows.map((row) => (typeof row === 'string' ? row : copyOf(row))) };
}

function copyOf({ key, value, version, owner }: Entry): Entry {
  if (typeof value !== 'number') value = typeof value === 'string' ? detach(value) : new Uint8Array(value);
  return { key: detach(key), value, version, owner: owner && detach(owner) };
}
