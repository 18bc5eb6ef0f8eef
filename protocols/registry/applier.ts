import type { Image } from './messages.ts';
import type { Persistence } from './persistence.ts';
import type { Replica } from './replica.ts';
import type { Requests } from './requests.ts';
import { type Effects, Store } from './store.ts';

/** Changes the replica's state, and publishes what the application is to see of that: changes, and final outcomes. */
export class Applier {
  private readonly replica: Replica;
  private readonly requests: Requests;
  private readonly persistence: Persistence;
  private readonly publish: (effects: Effects) => void;

  constructor(replica: Replica, requests: Requests, persistence: Persistence, publish: (effects: Effects) => void) {
    this.replica = replica;
    this.requests = requests;
    this.persistence = persistence;
    this.publish = publish;
  }

  /** Shows the state that came from the disk. */
  start(): void {
    this.publish({ changes: this.replica.store.changesSince(new Store()), outcomes: [] });
  }

  commit(index: number): void {
    const { replica, persistence } = this;
    const { changes, outcomes } = replica.commit(index);
    const { savedVersion } = replica.store.unsaved;
    const final = persistence.outcomes.release(savedVersion);
    if (final.length > 0) persistence.onProgress();
    for (const outcome of outcomes) {
      if (!persistence.outcomes.hold(outcome, this.requests.settle(outcome.id), savedVersion)) final.push(outcome);
    }
    this.publish({ changes, outcomes: final });
    persistence.onCommit();
  }

  adopt(image: Image, state: Store | undefined): void {
    const { store: before, origin } = this.replica;
    this.replica.adopt(image, state);
    const unsaved = image.founding === origin.founding ? [] : this.persistence.outcomes.loseTrack();
    const outcomes = state ? unsaved.concat(this.requests.loseTrack()) : unsaved;
    if (state || outcomes.length > 0) this.publish({ changes: state?.changesSince(before) ?? [], outcomes });
  }

  /** The operation's caller has given up. */
  withdraw(id: number): void {
    this.publish({ changes: [], outcomes: [...this.requests.withdraw(id), ...this.persistence.outcomes.withdraw(id)] });
  }
}
