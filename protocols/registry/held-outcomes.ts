import type { Operation } from './messages.ts';
import { isRead } from './requests.ts';
import type { Outcome } from './store.ts';

/** The outcomes of this member's operations that are committed, and wait for the storage. */
export class HeldOutcomes {
  private readonly held = new Map<number, { readonly outcome: Outcome; readonly read: boolean }>();
  /** The operations whose callers do not want to wait. */
  private readonly volatile = new Set<number>();
  private savedVersion = 0;

  get empty(): boolean {
    return this.held.size === 0;
  }

  markVolatile(id: number): void {
    this.volatile.add(id);
  }

  /** Returns whether the outcome is held. */
  hold(outcome: Outcome, operation: Operation | undefined, savedVersion: number): boolean {
    if (this.volatile.delete(outcome.id) || !operation || (outcome.unsaved ?? 0) <= savedVersion) return false;
    this.held.set(outcome.id, { outcome, read: isRead(operation) });
    return true;
  }

  release(savedVersion: number): Outcome[] {
    if (savedVersion === this.savedVersion) return [];
    this.savedVersion = savedVersion;
    const due = [...this.held.values()].filter(({ outcome }) => (outcome.unsaved ?? 0) <= savedVersion);
    for (const { outcome } of due) this.held.delete(outcome.id);
    return due.map(({ outcome }) => outcome);
  }

  withdraw(id: number): Outcome[] {
    const entry = this.held.get(id);
    this.held.delete(id);
    this.volatile.delete(id);
    return entry ? [{ id, result: entry.read ? 'not-applied' : 'unknown' }] : [];
  }

  /** The founding has ended, and what it had not stored may be lost. */
  loseTrack(): Outcome[] {
    return [...this.held.keys()].flatMap((id) => this.withdraw(id));
  }
}
