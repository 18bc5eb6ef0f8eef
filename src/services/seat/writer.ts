import { Pacer } from '../../channel/pacer.ts';
import type { Transaction } from '../../channel/registry.ts';
import { hasCode } from '../../common/errors.ts';
import type { Observer } from '../observer.ts';
import type { AnyChannel } from '../service.ts';

/** A leave takes the entries along in less time than deleting them would, so it is given this long to come. */
const LEAVE_GRACE_MS = 20;

/**
 * The writes of a service that compares what is with what should be, makes one write, and looks again. So a write
 * that was lost, or whose outcome is unknown, needs no handling of its own.
 */
export class Writer {
  /** The write that is under way. It never rejects. */
  writing: Promise<void> | undefined;
  readonly #channel: AnyChannel;
  readonly #label: string;
  readonly #observer: Observer;

  constructor(channel: AnyChannel, label: string, observer: Observer) {
    this.#channel = channel;
    this.#label = label;
    this.#observer = observer;
  }

  /** Calls `onWritten` if the write is known to have been made, and wakes the observer in any case. */
  write(transaction: Transaction, onWritten?: (version: number) => void): void {
    const channel = this.#channel;
    // Thousands of writes may be answered in one batch, and each answer may start a service.
    const done = (version?: number) =>
      new Promise<void>((resolve) =>
        Pacer.of(channel).add(() => {
          this.writing = undefined;
          this.#observer.wake();
          resolve();
          if (version !== undefined) onWritten?.(version);
        }),
      );
    this.writing = channel.registry.transact(transaction, { timeoutMs: Infinity }).then(done, async (err) => {
      const closing = channel.state === 'closing' || channel.state === 'closed';
      if (closing || !hasCode(err, 'OUTCOME_UNKNOWN')) {
        const message = `The ${this.#label} could not write to the registry, and will try again`;
        if (!closing) channel.logger.error({ err }, message);
        await this.#observer.pause(channel.failureTimeoutMs);
      }
      await done();
    });
  }

  /**
   * Deletes what `remains` lists until it lists nothing, which may take until the next primary view. The service must
   * have stopped, and make no more writes.
   */
  async withdraw(remains: () => Transaction & { delete: readonly string[] }): Promise<void> {
    if (this.#channel.state === 'closing') await this.#observer.pause(LEAVE_GRACE_MS);
    // Only a write that went through shows that no earlier one is still to come.
    let confirmed = false;
    for (await this.writing; this.#observer.open; await this.writing) {
      const transaction = remains();
      if (confirmed && transaction.delete.length === 0) return;
      this.write(transaction, () => {
        confirmed = true;
      });
    }
  }
}
