import type { Journal } from '../../protocols/host.ts';
import type { CoterieError } from '../common/errors.ts';
import { asDiskError } from './errors.ts';
import { run, type Supervisor, type Task } from './files.ts';
import { encodeNote, encodeRecord, type Layout } from './format.ts';
import { appendBatch, type Folder, installDraft, type OpenLog, sealLog, setLogAside, writeDraft } from './log.ts';

/** Bounds the time for which encoding one batch holds the event loop. */
const BATCH_BYTES = 8 * 1024 * 1024;

// Writes are numbered from 1. `through` is the number of the last write that a step makes durable.
type Batch = { kind: 'batch'; entries: Uint8Array[]; bytes: number; through: number };
type Replacement = { kind: 'rewrite' | 'supersede' | 'compact'; entries: Iterable<Uint8Array>; through: number };

interface Draft {
  step: Replacement;
  /** What went to the old log meanwhile, and has to follow the snapshot in the new one. */
  carried: Uint8Array[][];
  /** Set once the snapshot is written. */
  layout?: Layout;
}

/** Orders writes, gathers them into batches and acknowledges them, on real and simulated files alike. */
export class DiskJournal implements Journal {
  readonly id: string;
  readonly #folder: Folder;
  readonly #notes: Map<string, Uint8Array>;
  readonly #supervisor: Supervisor;
  readonly #steps: (Batch | Replacement)[] = [];
  readonly #waiters: { through: number; callback: () => void }[] = [];
  #found: Uint8Array[];
  #layout: Layout;
  #draft: Draft | undefined;
  #replacements = 0;
  #made = 0;
  #durable = 0;
  #busy = false;
  #stopped = false;
  #onFinished: (() => void) | undefined;

  constructor(folder: Folder, log: OpenLog, onFailure: (error: CoterieError) => void) {
    this.id = log.layout.header.id;
    this.#folder = folder;
    this.#layout = log.layout;
    this.#notes = log.notes;
    this.#found = log.records;
    this.#supervisor = {
      stopped: () => this.#stopped,
      fail: (error) => {
        this.stop();
        onFailure(asDiskError(folder.path, error));
      },
    };
  }

  get overgrown(): boolean {
    const { end, snapshotEnd } = this.#layout;
    const grown = end - snapshotEnd > Math.max(snapshotEnd, this.#folder.slackBytes);
    return grown && this.#replacements === 0 && !this.#stopped;
  }

  recall(name: string): Uint8Array | undefined {
    return this.#notes.get(name)?.slice();
  }

  note(name: string, value: Uint8Array): void {
    this.#notes.set(name, new Uint8Array(value));
    this.#add(encodeNote(name, value));
  }

  replay(): Iterable<Uint8Array> {
    const found = this.#found;
    this.#found = [];
    return copies(found);
  }

  append(record: Uint8Array): void {
    this.#add(encodeRecord(record));
  }

  /** Later writes wait for it: they may make no sense after the records that it replaces. */
  rewrite(records: Iterable<Uint8Array>): void {
    this.#replace('rewrite', records, ++this.#made);
  }

  supersede(records: Iterable<Uint8Array>): void {
    this.#replace('supersede', records, ++this.#made);
  }

  /** A rewrite whose records mean the same as those that they replace. It is no write, and none waits for it. */
  compact(records: Iterable<Uint8Array>): void {
    this.#replace('compact', records, this.#made);
  }

  whenSynced(callback: () => void): void {
    if (this.#stopped) return;
    if (this.#durable === this.#made && this.#waiters.length === 0) callback();
    else this.#waiters.push({ through: this.#made, callback });
  }

  /** Finishes the writes made so far, and drops later ones. Calls back after a failure too. Call it once. */
  finish(callback: () => void): void {
    this.#onFinished = callback;
    if (this.#stopped) callback();
    else this.#wake();
  }

  /** From now on nothing is written or acknowledged. */
  stop(): void {
    if (this.#stopped) return;
    this.#stopped = true;
    this.#steps.length = 0;
    this.#waiters.length = 0;
    this.#draft = undefined;
    this.#onFinished?.();
  }

  get #accepting(): boolean {
    return !this.#stopped && !this.#onFinished;
  }

  #add(entry: Uint8Array): void {
    const through = ++this.#made;
    if (!this.#accepting) return;
    const last = this.#steps.at(-1);
    if (last?.kind === 'batch' && last.bytes < BATCH_BYTES) {
      last.entries.push(entry);
      last.bytes += entry.length;
      last.through = through;
    } else {
      this.#steps.push({ kind: 'batch', entries: [entry], bytes: entry.length, through });
      this.#wake();
    }
  }

  #replace(kind: Replacement['kind'], records: Iterable<Uint8Array>, through: number): void {
    if (!this.#accepting) return;
    this.#replacements++;
    this.#steps.push({ kind, entries: snapshot([...this.#notes], records), through });
    this.#wake();
  }

  /** Goes on after this turn, so that all the writes of the turn share a sync. */
  #wake(): void {
    if (this.#busy || (this.#steps.length === 0 && !this.#draft?.layout && !this.#onFinished)) return;
    this.#busy = true;
    this.#folder.files.soon(() => {
      this.#busy = false;
      this.#advance();
    });
  }

  #advance(): void {
    if (this.#stopped) return;
    const draft = this.#draft;
    const step = this.#steps[0];
    if (draft?.layout) {
      this.#commit(this.#install(draft, draft.layout), draft.step.through);
    } else if (step?.kind === 'batch' && (!draft || draft.step.kind === 'compact')) {
      this.#steps.shift();
      draft?.carried.push(step.entries);
      this.#commit(appendBatch(this.#folder, this.#layout, step.entries), step.through);
    } else if (draft) {
      // The draft wakes the journal when it is written.
    } else if (step && step.kind !== 'batch') {
      this.#steps.shift();
      this.#beginDraft(step);
    } else if (this.#onFinished) {
      this.#busy = true;
      run(sealLog(this.#folder, this.#layout), this.#supervisor, () => this.stop());
    }
  }

  #beginDraft(step: Replacement): void {
    const draft: Draft = { step, carried: [] };
    this.#draft = draft;
    run(writeDraft(this.#folder, this.#layout.header, step.entries), this.#supervisor, (layout) => {
      draft.layout = layout;
      this.#wake();
    });
    this.#wake();
  }

  *#install({ step, carried }: Draft, layout: Layout): Task {
    if (step.kind === 'supersede') {
      const aside = yield* setLogAside(this.#folder);
      this.#folder.onSetAside?.(aside);
    }
    yield* installDraft(this.#folder, layout, carried.flat());
    this.#layout = layout;
    this.#draft = undefined;
    this.#replacements--;
  }

  #commit(task: Task, through: number): void {
    this.#busy = true;
    run(task, this.#supervisor, () => {
      this.#busy = false;
      this.#durable = Math.max(this.#durable, through);
      this.#wake();
      this.#acknowledge();
    });
  }

  #acknowledge(): void {
    let called = 0;
    const due = () => (this.#waiters[called]?.through ?? Infinity) <= this.#durable;
    try {
      while (due()) this.#waiters[called++]?.callback();
    } finally {
      // A callback that throws must not strand the others.
      if (due()) this.#folder.files.soon(() => this.#acknowledge());
      this.#waiters.splice(0, called);
    }
  }
}

function* snapshot(notes: [string, Uint8Array][], records: Iterable<Uint8Array>): Iterable<Uint8Array> {
  for (const [name, value] of notes) yield encodeNote(name, value);
  for (const record of records) yield encodeRecord(record);
}

/** A view that the caller keeps would keep the whole log in memory. */
function* copies(records: Uint8Array[]): Iterable<Uint8Array> {
  for (const record of records) yield new Uint8Array(record);
}
