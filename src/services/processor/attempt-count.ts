import type { Transaction } from '../../channel/registry.ts';
import type { TaskContext } from './attempt.ts';
import { type FailureRecord, failureKey, outcomeKey, type Retried } from './state.ts';
import type { Delivery } from './store.ts';

const CUT_SHORT = 'The attempt never ended: its process died, or lost its lease';

type Change = (record: FailureRecord) => FailureRecord;

/**
 * One task's access to the registry's count of the attempts at one message. An attempt can end its process, so it
 * is noted before it starts. The first delivery's is not, so that a message that simply succeeds costs no write.
 */
export class AttemptCount<T> {
  readonly #context: TaskContext<T>;
  readonly #claim: { key: string; version: number };
  readonly #redeliveries: number;
  readonly #id: string;
  readonly #key: string;

  constructor(context: TaskContext<T>, claim: { key: string; version: number }, delivery: Delivery<T>) {
    this.#context = context;
    this.#claim = claim;
    this.#redeliveries = delivery.redeliveries ?? 0;
    this.#id = (delivery.fingerprint ?? delivery.id).toWellFormed();
    this.#key = failureKey(context.prefix, this.#id);
  }

  /** As this member's copy of the registry has it. */
  get record(): FailureRecord | undefined {
    return this.#context.channel.registry.peek<FailureRecord>(this.#key)?.value;
  }

  /** Brings this member's copy up to date. */
  async refresh(signal: AbortSignal): Promise<void> {
    await this.#context.channel.registry.get(this.#key, { signal, timeoutMs: Infinity });
  }

  /** Counts the attempts that ended with their tasks, and so could not count themselves. */
  async recover(): Promise<void> {
    const { channel } = this.#context;
    const { record } = this;
    // A cluster that keeps no state forgets the count when its last member dies, and then only the store knows.
    if (!record && !channel.durable && this.#redeliveries > 1) {
      return this.#update((fresh) => ({ ...fresh, attempts: this.#redeliveries - 1, error: CUT_SHORT }));
    }
    const isLost = (running: FailureRecord['running']) => running && !channel.registry.peek(running.claim);
    if (!isLost(record?.running)) return;
    await this.#update(({ running, ...rest }) =>
      running && isLost(running)
        ? { ...rest, attempts: rest.attempts + 1, error: CUT_SHORT, member: running.member }
        : { ...rest, running },
    );
  }

  /** Notes that an attempt starts, unless it is the first at a new message. */
  async begin(): Promise<void> {
    if (!this.record && this.#redeliveries === 0) return;
    const running = { claim: this.#claim.key, member: this.#context.channel.self.name };
    await this.#update((record) => ({ ...record, running }));
  }

  /** Takes back the note of an attempt that does not count. */
  async cancel(): Promise<void> {
    if (this.record?.running?.claim === this.#claim.key) await this.#update(this.#ended);
  }

  /** Counts a failed attempt. */
  fail(error: string): Promise<void> {
    const member = this.#context.channel.self.name;
    return this.#update((record) => ({ ...this.#ended(record), attempts: record.attempts + 1, error, member }));
  }

  /** Marks the message as failed for good, which deactivates the processor. `was` stands in for a cleared record. */
  giveUp(was: FailureRecord): Promise<void> {
    return this.#update(({ state }) => ({ ...was, state: state === 'retrying' ? 'failed' : state }));
  }

  /** Comes before the message is settled, since nothing would remove the count once the message is gone. */
  async clear(outcome: Retried['outcome']): Promise<void> {
    const { record } = this;
    if (!record) return;
    const retried: Retried = { id: this.#id, outcome };
    const put = record.retries ? [{ key: outcomeKey(this.#context.prefix, this.#id), value: retried }] : [];
    await this.#write({ if: [this.#claim], delete: [this.#key], put });
  }

  /** Another task may have the message by now, and its note stays. */
  readonly #ended: Change = (record) =>
    record.running?.claim === this.#claim.key ? { ...record, running: undefined } : record;

  /** Atomic, as an operator or the message's next holder may write at the same time. */
  async #update(change: Change): Promise<void> {
    const { registry, self } = this.#context.channel;
    const key = this.#key;
    const fresh: FailureRecord = { id: this.#id, attempts: 0, error: '', member: self.name, state: 'retrying' };
    do {
      const entry = registry.peek<FailureRecord>(key);
      const put = [{ key, value: change(entry?.value ?? fresh) }];
      if (await this.#write({ if: [this.#claim, { key, version: entry?.version }], put })) return;
    } while (registry.peek(this.#claim.key)?.version === this.#claim.version);
  }

  #write(transaction: Transaction): Promise<number | undefined> {
    const { channel, lease } = this.#context;
    return channel.registry.transact(transaction, { signal: lease.signal, timeoutMs: Infinity });
  }
}
