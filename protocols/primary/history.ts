import { decode, encode } from '../codec.ts';
import type { Context } from '../context.ts';
import type { Journal } from '../host.ts';
import { invariant } from '../invariant.ts';
import { idsOf } from '../view.ts';
import { electorsOf, inherits } from './inheritance.ts';
import type { History, PrimaryRecord } from './messages.ts';
import { foundingOf, isNewer, keyOf, mayFollow, stampOf } from './records.ts';

/** The note `history` of a voter's journal. */
export interface HistoryNote {
  readonly member: string;
  readonly last: PrimaryRecord | undefined;
  readonly attempts: PrimaryRecord[];
}

function recall(journal: Journal | undefined): HistoryNote | undefined {
  const note = journal?.recall('history');
  return note && decode(note);
}

/** The last member that took part in a primary view from this disk. */
export function predecessorOn(journal: Journal | undefined): string | undefined {
  return recall(journal)?.member;
}

/** All that a record names, whether or not they count toward a majority. */
const namedIn = ({ members, configuration }: PrimaryRecord) => idsOf([...members, ...(configuration.standby ?? [])]);

const ofOneFounding = (records: readonly PrimaryRecord[]) =>
  records.every((record) => foundingOf(record) === foundingOf(records[0]));

/**
 * What this member knows of primary views: the last one, the attempts since, and who no longer counts in them.
 * Discounts, and what leavers told with them, never pass from one founding to another.
 */
export class PrimaryHistory {
  last: PrimaryRecord | undefined;
  /** Whether this member, or one before it on its disk, has installed a primary view. */
  private installed: boolean;
  private attempts: PrimaryRecord[];
  private discounted = new Set<string>();
  /** The stamp of each other founding whose records this member has dropped. */
  private readonly forgotten = new Map<string, number>();
  private readonly context: Context;

  constructor(context: Context) {
    const note = recall(context.host.journal);
    this.context = context;
    this.last = note?.last;
    this.installed = this.last !== undefined;
    this.attempts = note?.attempts ?? [];
  }

  get records(): PrimaryRecord[] {
    return this.last ? [this.last, ...this.attempts] : this.attempts;
  }

  /** The founding that ends with this member, if all its others have ended. */
  get endingFounding(): string | undefined {
    const founding = foundingOf(this.last);
    const gone = (id: string) => id === this.context.self.id || this.discounted.has(id);
    const ends = this.records.every((record) => foundingOf(record) === founding && namedIn(record).every(gone));
    return ends ? founding : undefined;
  }

  /** The electors of the last primary view that are neither among its members nor discounted. */
  get absentees() {
    const { last, discounted } = this;
    const members = new Set(idsOf(last?.members ?? []));
    return last ? electorsOf(last).filter(({ id }) => !members.has(id) && !discounted.has(id)) : [];
  }

  snapshot(): History {
    const { last } = this;
    const hearsay = last && !this.installed ? { hearsay: true } : {};
    const history = { last, attempts: this.attempts, discounted: [...this.discounted], ...hearsay };
    // In a basis, `last` itself outranks a founding with a lower stamp.
    const forsaken = [...this.forgotten].flatMap(([id, stamp]) => (last && stamp >= stampOf(last) ? [id] : []));
    // With no arbiter, a member goes down in stamp only from attempts that have failed, and stays a witness of that.
    return forsaken.length > 0 && this.context.host.arbiter ? { ...history, forsaken } : history;
  }

  attempt(record: PrimaryRecord, failed: readonly string[]): void {
    invariant(
      record.builtOn.every((id) => id < record.id),
      'a record has a higher id than those that it built on',
    );
    // A leaver may have told of an attempt with a higher number, whose members reported here before they answered it.
    const stays = (attempt: PrimaryRecord) => attempt.id > record.id || !failed.includes(keyOf(attempt));
    this.attempts = [...this.attempts.filter(stays), record];
    this.save();
  }

  /** A leaver may have told of this very view, or of later ones, before this member came to install it. */
  install(record: PrimaryRecord): void {
    if (!ofOneFounding([record, ...this.records])) {
      for (const own of this.records) this.forgotten.set(foundingOf(own), stampOf(own));
      this.forgotten.delete(foundingOf(record));
      this.attempts = [];
      this.discounted.clear();
    }
    const told = this.last;
    const last = told && foundingOf(told) === foundingOf(record) && isNewer(told, record) ? told : record;
    this.last = last;
    this.installed = true;
    this.attempts = this.attempts.filter((attempt) => attempt.id > last.id && mayFollow(attempt, last));
    const { discounted } = this;
    this.discounted = new Set(
      discounted.size > 0 ? this.records.flatMap(namedIn).filter((id) => discounted.has(id)) : [],
    );
    this.save();
  }

  /** Whether this member could matter here. A disk counts whatever becomes of its process. */
  counts(id: string): boolean {
    return this.records.some((record) => !record.configuration.disks && namedIn(record).includes(id));
  }

  /**
   * Whoever discounts a leaver must build on all that the leaver knew, so that becomes our own knowledge. Returns
   * false if it refers to a view that we do not know, or if its records and ours are not all of one founding.
   */
  discount(id: string, { last, attempts, discounted }: History = this.snapshot()): boolean {
    if (!ofOneFounding([...this.records, ...(last ? [last] : []), ...attempts])) return false;
    if (last && isNewer(last, this.last)) {
      const recorded = (own: PrimaryRecord) => own.id === last.id && idsOf(own.members).includes(id);
      const known = last.members.length > 0 ? last : this.attempts.find(recorded);
      if (!known) return false;
      this.last = known;
    }
    const all = new Map([...this.attempts, ...attempts].map((attempt) => [keyOf(attempt), attempt]));
    this.attempts = [...all.values()].filter((attempt) => mayFollow(attempt, this.last));
    for (const other of [id, ...discounted]) this.discounted.add(other);
    return true;
  }

  wouldStayPrimary(present: ReadonlySet<string>, size: number): boolean {
    const enough = size >= (this.last?.configuration.minimum ?? Infinity);
    return enough && this.records.every((record) => inherits(record, present, this.discounted));
  }

  private save(): void {
    const note: HistoryNote = { member: this.context.self.id, last: this.last, attempts: this.attempts };
    this.context.host.journal?.note('history', encode(note));
  }
}
