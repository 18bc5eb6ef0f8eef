import { decode, encode } from '../codec.ts';
import type { Context } from '../context.ts';
import type { Journal } from '../host.ts';
import { inherits } from './inheritance.ts';
import { keyOf } from './lineage.ts';
import type { History, PrimaryRecord } from './messages.ts';

interface Note {
  readonly member: string;
  readonly last: PrimaryRecord | undefined;
  readonly attempts: PrimaryRecord[];
}

function recall(journal: Journal | undefined): Note | undefined {
  const note = journal?.recall('history');
  return note && decode(note);
}

/** The last member that took part in a primary view from this disk. */
export function predecessorOn(journal: Journal | undefined): string | undefined {
  return recall(journal)?.member;
}

/** What this member knows of primary views: the last one, the attempts since, and who no longer counts in them. */
export class Chronicle {
  last: PrimaryRecord | undefined;
  private attempts: PrimaryRecord[];
  private discounted = new Set<string>();
  private readonly context: Context;

  constructor(context: Context) {
    const note = recall(context.host.journal);
    this.context = context;
    this.last = note?.last;
    this.attempts = note?.attempts ?? [];
  }

  get records(): PrimaryRecord[] {
    return this.last ? [this.last, ...this.attempts] : this.attempts;
  }

  get history(): History {
    return { last: this.last, attempts: this.attempts, discounted: [...this.discounted] };
  }

  attempt(record: PrimaryRecord, failed: readonly string[]): void {
    this.attempts = [...this.attempts.filter((attempt) => !failed.includes(keyOf(attempt))), record];
    this.save();
  }

  install(record: PrimaryRecord): void {
    this.last = record;
    this.attempts = [];
    this.discounted = new Set(this.discounted.size > 0 ? record.members.filter((id) => this.discounted.has(id)) : []);
    this.save();
  }

  /** Whether this member's vote could matter here. Voters' seats stay theirs, whatever becomes of their processes. */
  counts(id: string): boolean {
    return this.records.some(({ members, terms }) => !terms.seats && members.includes(id));
  }

  /**
   * Whoever discounts a leaver must inherit from all that the leaver knew, so that becomes our own knowledge. Returns
   * false if it refers to a view that we do not know.
   */
  discount(id: string, { last, attempts, discounted }: History = this.history): boolean {
    if (last && last.id > (this.last?.id ?? -1)) {
      const known =
        last.members.length > 0 ? last : this.attempts.find((own) => own.id === last.id && own.members.includes(id));
      if (!known) return false;
      this.last = known;
    }
    const all = new Map([...this.attempts, ...attempts].map((attempt) => [keyOf(attempt), attempt]));
    this.attempts = [...all.values()].filter((attempt) => attempt.id > (this.last?.id ?? -1));
    for (const other of [id, ...discounted]) this.discounted.add(other);
    return true;
  }

  wouldStayPrimary(present: ReadonlySet<string>, size: number): boolean {
    const enough = size >= (this.last?.terms.minimum ?? Infinity);
    return enough && this.records.every((record) => inherits(record, present, this.discounted));
  }

  private save(): void {
    const note: Note = { member: this.context.self.id, last: this.last, attempts: this.attempts };
    this.context.host.journal?.note('history', encode(note));
  }
}
