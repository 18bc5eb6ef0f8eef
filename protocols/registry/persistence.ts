import type { Context, Timer } from '../context.ts';
import type { Reply } from '../host.ts';
import type { Founding } from '../primary/messages.ts';
import type { Founder } from '../primary/replicator.ts';
import { HeldOutcomes } from './held-outcomes.ts';
import type { Saved } from './messages.ts';
import type { Replica } from './replica.ts';
import { type Restored, restore, Saver } from './saver.ts';
import type { Store } from './store.ts';

export interface PersistenceListener {
  onSaved(saved: Saved): void;
  onFenced(founding: string): void;
}

/** The registry's side of a storage: who writes to it and when, and what waits for it. With none, it does nothing. */
export class Persistence {
  readonly outcomes = new HeldOutcomes();
  private readonly context: Context;
  private readonly replica: Replica;
  private readonly listener: PersistenceListener;
  /** The coordinator may be cut off from the storage alone. A member whose own writes have waited long then helps. */
  private readonly patience: Timer;
  private restored: Restored | undefined;
  private saver: Saver | undefined;
  private role: 'coordinator' | 'member' | 'helper' | 'none' = 'none';

  constructor(context: Context, replica: Replica, listener: PersistenceListener) {
    this.context = context;
    this.replica = replica;
    this.listener = listener;
    this.patience = context.timer(() => {
      if (this.role === 'member') this.role = 'helper';
      this.onCommit();
    });
  }

  /** Whether the storage has all that is committed. */
  get settled(): boolean {
    const { wanted, savedVersion, ceiling } = this.replica.store.unsaved;
    return ceiling === 0 || wanted <= savedVersion;
  }

  restore(founder: Founder, reply: Reply<Founding>): void {
    const { storage } = this.context.host;
    const bare = { id: founder.id, stamp: founder.stamp };
    if (!storage) return reply(null, bare);
    restore(this.context, storage, founder, (error, restored) => {
      this.restored = restored;
      reply(error, restored?.founding ?? bare);
    });
  }

  /** The stored state that this founding begins with, if it has one. */
  stateFor(founding: string): Store | undefined {
    return this.restored?.founding.id === founding ? this.restored.state : undefined;
  }

  /** With no founding, the view is not primary. */
  install(founding: string | undefined, coordinating: boolean): void {
    const { context, replica, listener } = this;
    const { storage } = context.host;
    this.role = founding === undefined ? 'none' : coordinating ? 'coordinator' : 'member';
    if (!storage || founding === undefined) return;
    const founder = this.restored?.founding.id === founding;
    this.restored = undefined;
    if (this.saver?.founding === founding) return;
    this.saver?.close();
    this.saver = new Saver(context, storage, replica, founding, {
      onSaved: (saved) => listener.onSaved(saved),
      onFenced: () => listener.onFenced(founding),
    });
    if (founder) this.saver.check();
  }

  onCommit(): void {
    if (!this.saver) return;
    if (this.outcomes.empty) {
      this.patience.cancel();
      if (this.role === 'helper') this.role = 'member';
    } else if (this.role !== 'coordinator' && !this.patience.armed) this.patience.set(this.context.timeoutMs);
    if (this.role === 'coordinator' || this.role === 'helper') this.saver.save();
  }

  /** The storage has moved on, so the coordinator needs no help. */
  onProgress(): void {
    if (this.role === 'member') this.patience.cancel();
  }
}
