import { encode } from '../codec.ts';
import type { Context } from '../context.ts';
import type { Merged, Operation, Submission, Value } from './messages.ts';
import type { Outcome } from './store.ts';

/** How much one member may have at the coordinator, and how much of that goes in one message. */
const IN_FLIGHT_BYTES = 2 ** 20;
const SUBMISSION_BYTES = 128 * 1024;

const KEY_OVERHEAD_BYTES = 128;

const sizeOf = (key: string, value: Value | undefined) =>
  KEY_OVERHEAD_BYTES + 2 * key.length + (typeof value === 'object' ? value.length : 0);

/** About what an operation takes in a message. */
export function weightOf(operation: Operation): number {
  if (operation[0] !== 'write') return sizeOf(operation[1], 0);
  const conditions = operation[1].reduce((sum, [key]) => sum + sizeOf(key, 0), 0);
  return operation[2].reduce((sum, [key, value]) => sum + sizeOf(key, value), conditions);
}

export const isRead = ([kind]: Operation) => kind === 'get' || kind === 'list';

/** Only neighbours merge, since a member's operations apply in the order of its calls. */
function merge(operations: readonly Operation[]): Merged[] {
  const merged: Merged[] = [];
  let amounts: number[] = [];
  for (const [index, operation] of operations.entries()) {
    if (operation[0] !== 'add') {
      merged.push(operation);
      continue;
    }
    amounts.push(operation[2]);
    const next = operations[index + 1];
    if (next?.[0] === 'add' && next[1] === operation[1]) continue;
    merged.push(amounts.length === 1 ? operation : ['add-each', operation[1], amounts]);
    amounts = [];
  }
  return merged;
}

/**
 * This member's own operations, until each has its outcome. An operation counts only in the view that it was sent
 * for. So once the next view's opening batch is applied here, whatever has no outcome never will, and is safe to
 * send again. That makes a retry apply once with no table of past requests.
 */
export class Requests {
  private queued = new Map<number, Operation>();
  private readonly sent = new Map<number, Operation>();
  /** The weight of each operation that is on its way, also if its caller has given up on it. */
  private readonly weights = new Map<number, number>();
  private sentBytes = 0;
  private outlet: ((submission: Uint8Array) => void) | undefined;
  private readonly flush: () => void;

  constructor(context: Context) {
    this.flush = context.job(() => this.send());
  }

  get idle(): boolean {
    return this.queued.size + this.sent.size === 0;
  }

  get inDoubt(): boolean {
    return !this.outlet && this.sent.size > 0;
  }

  submit(id: number, operation: Operation): void {
    this.queued.set(id, operation);
    this.flush();
  }

  withdraw(id: number): Outcome[] {
    const sent = this.sent.get(id);
    if (!sent) return this.queued.delete(id) ? [{ id, result: 'not-applied' }] : [];
    this.sent.delete(id);
    return [{ id, result: isRead(sent) ? 'not-applied' : 'unknown' }];
  }

  /** Returns the operation, unless its caller has given up on it. */
  settle(id: number): Operation | undefined {
    const operation = this.sent.get(id);
    this.sent.delete(id);
    this.sentBytes -= this.weights.get(id) ?? 0;
    this.weights.delete(id);
    if (this.queued.size > 0) this.flush();
    return operation;
  }

  pause(): void {
    this.outlet = undefined;
  }

  /** The caller knows that nothing sent so far will be applied. */
  resume(outlet: (submission: Uint8Array) => void): void {
    if (this.outlet) return;
    if (this.sent.size > 0) this.queued = new Map([...this.sent, ...this.queued]);
    this.sent.clear();
    this.weights.clear();
    this.sentBytes = 0;
    this.outlet = outlet;
    this.flush();
  }

  /** A snapshot has skipped the batches that would have told. */
  loseTrack(): Outcome[] {
    return [...this.sent].flatMap(([id, operation]) => (isRead(operation) ? [] : this.withdraw(id)));
  }

  private send(): void {
    while (this.outlet && this.queued.size > 0 && this.sentBytes < IN_FLIGHT_BYTES) {
      const [ids, operations]: [number[], Operation[]] = [[], []];
      const limit = this.sentBytes + SUBMISSION_BYTES;
      for (const [id, operation] of this.queued) {
        ids.push(id);
        operations.push(operation);
        this.queued.delete(id);
        this.sent.set(id, operation);
        const weight = weightOf(operation);
        this.weights.set(id, weight);
        this.sentBytes += weight;
        if (this.sentBytes >= limit) break;
      }
      this.outlet(encode([ids, merge(operations)] satisfies Submission));
    }
  }
}
