import type { UpOf } from '../../protocols/events.ts';
import { Queue } from '../../protocols/queue.ts';
import { sizeOf } from '../../protocols/registry/entry.ts';
import type { Change, Entry, Outcome } from '../../protocols/registry/store.ts';
import {
  type Delivery,
  type Messages,
  OVERHEAD_WEIGHT,
  type Row,
  WINDOW_WEIGHT,
  weightOf,
} from '../channel/boundary.ts';

/** One delivery of the registry's weighs about this much at most, so that none holds the application for long. */
const PART_WEIGHT = 128 * 1024;
/** Messages in a row share a delivery up to this weight. */
const RUN_WEIGHT = 64 * 1024;
/** Once changes of this weight wait, later ones are merged by key. The registry cannot be told to slow down. */
const MERGE_WEIGHT = 16 * 2 ** 20;

/** What the registry has applied, before it is cut into deliveries. */
interface Applied {
  readonly type: 'changes';
  readonly changes: { values(): Iterable<Change> };
  readonly outcomes: readonly Outcome[];
  readonly weight: number;
}

const weightOfEntry = ({ key, value }: Entry) => sizeOf(key, value);
const weightOfChange = ({ key, entry }: Change) => sizeOf(key, entry?.value);

/** What waits, on the stack's side, for the application to have room. */
export class Backlog {
  /** The weight of the messages among it. */
  messageWeight = 0;
  readonly #queue = new Queue<Delivery | Applied>();
  #parts: Iterator<Delivery> | undefined;
  #changeWeight = 0;
  /** The last item of the registry's, while it takes further changes. */
  #merging: { readonly changes: Map<string, Change>; readonly outcomes: Outcome[] } | undefined;
  #inTransit = 0;

  /** Queues a message for the application or a service. */
  addMessage({ from: { id: from }, topic, multicast, body }: UpOf<'message'>): void {
    const weight = OVERHEAD_WEIGHT + body.length;
    const last = this.#queue.at(this.#queue.length - 1);
    this.messageWeight += weight;
    const alike = last?.type === 'messages' && last.from === from && last.topic === topic;
    if (alike && last.multicast === multicast && last.weight < RUN_WEIGHT) {
      last.weight += weight;
      last.bodies.push(body);
    } else this.#queue.push({ type: 'messages', from, topic, multicast, weight, bodies: [body] });
  }

  /** Queues anything but messages and the registry's. */
  add(delivery: Exclude<Delivery, Messages>): void {
    // No change may show ahead of the view or the lease that it followed.
    if (delivery.type === 'view' || delivery.type === 'lease') this.#merging = undefined;
    this.#queue.push(delivery);
  }

  /** Queues what the registry has applied in one step. */
  addApplied(changes: readonly Change[], outcomes: readonly Outcome[]): void {
    if (!this.#merging && this.#changeWeight < MERGE_WEIGHT) {
      const weight = changes.reduce((sum, change) => sum + weightOfChange(change), OVERHEAD_WEIGHT);
      this.#changeWeight += weight;
      return this.#queue.push({ type: 'changes', changes, outcomes, weight });
    }
    if (!this.#merging) {
      this.#merging = { changes: new Map(), outcomes: [] };
      this.#queue.push({ type: 'changes', ...this.#merging, weight: 0 });
    }
    const merged = this.#merging.changes;
    for (const change of changes) {
      const { key, entry } = change;
      const { previous } = merged.get(key) ?? change;
      // The last write of a key keeps its place in the order.
      merged.delete(key);
      if (entry || previous) merged.set(key, { key, entry, previous });
    }
    for (const outcome of outcomes) this.#merging.outcomes.push(outcome);
  }

  /** The application has been handed this much of what it was sent. */
  onHanded(weight: number): void {
    this.#inTransit -= weight;
  }

  /** Removes as much as the application has room for. */
  take(): Delivery[] {
    const deliveries: Delivery[] = [];
    while (this.#inTransit < WINDOW_WEIGHT) {
      const delivery = this.#next();
      if (!delivery) break;
      const weight = weightOf(delivery);
      if (delivery.type === 'messages') this.messageWeight -= weight;
      this.#inTransit += weight;
      deliveries.push(delivery);
    }
    return deliveries;
  }

  #next(): Delivery | undefined {
    const part = this.#parts?.next();
    if (part && !part.done) return part.value;
    this.#parts = undefined;
    const item = this.#queue.shift();
    if (item?.type !== 'changes') return item;
    if (item.changes === this.#merging?.changes) this.#merging = undefined;
    this.#changeWeight -= item.weight;
    this.#parts = partsOf(item);
    return this.#next();
  }
}

function* partsOf(applied: Applied): Generator<Delivery> {
  let rows: Row[] = [];
  let outcomes: Outcome[] = [];
  let weight = 0;
  for (const change of applied.changes.values()) {
    if (weight >= PART_WEIGHT) {
      yield { type: 'staged', rows, weight };
      [rows, weight] = [[], 0];
    }
    rows.push(change.entry ?? change.key);
    weight += weightOfChange(change);
  }
  for (const outcome of applied.outcomes) {
    const { id, result } = outcome;
    const entries: readonly Entry[] = Array.isArray(result) ? result : [];
    const listWeight = entries.reduce((sum, entry) => sum + weightOfEntry(entry), 0);
    if (weight >= PART_WEIGHT) {
      yield { type: 'applied', rows, outcomes, weight };
      [rows, outcomes, weight] = [[], [], 0];
    }
    const long = listWeight > PART_WEIGHT;
    if (long) yield* listParts(id, entries);
    outcomes.push(long ? { id, result: [] } : outcome);
    weight += OVERHEAD_WEIGHT + (long ? 0 : listWeight);
  }
  yield { type: 'applied', rows, outcomes, weight };
}

function* listParts(id: number, all: readonly Entry[]): Generator<Delivery> {
  for (let next = 0; next < all.length; ) {
    const first = next;
    let weight = 0;
    while (next < all.length && weight < PART_WEIGHT) weight += weightOfEntry(all[next++] as Entry);
    yield { type: 'listed', id, entries: all.slice(first, next), weight };
  }
}
