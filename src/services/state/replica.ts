import type { Member } from '../../channel/view.ts';
import { guarded } from '../../common/emitter.ts';
import { CoterieError } from '../../common/errors.ts';
import { decodePayload } from '../../common/payload.ts';
import type { Scope } from '../../common/scope.ts';
import type { AnyChannel } from '../service.ts';
import { Backlog } from './backlog.ts';
import { admit, foundHistory, type History, ID_RANGE, type Standing } from './history.ts';
import type { Outgoing } from './snapshot.ts';

/** How a `ReplicatedState` changes, reads and replaces your state. */
export interface StateOptions<Update, Piece> {
  /** Changes the state. It must be synchronous, and do the same on every member. */
  apply(update: Update, context: { readonly from: Member }): void;
  /** Gives the state in pieces. `apply` is not called until the last has been taken. */
  snapshot(): Iterable<Piece> | AsyncIterable<Piece>;
  /** Replaces the whole state. If the transfer breaks, the loop throws, and this is called anew. */
  restore(pieces: AsyncIterable<Piece>): Promise<void>;
  /**
   * With `'wait'`, the default, `send` needs a primary view, and a merge loses no update whose `send` resolved. With
   * `'continue'` each side of a split goes on, and at the merge one side's updates are lost.
   */
  duringSplit?: 'wait' | 'continue' | undefined;
  /** When all who had the latest state are gone or cut off, goes on from an older copy, or none. By default it waits. */
  volatile?: boolean | undefined;
}

/** The user's state on this member. Updates, views and snapshots reach it in the order of their delivery. */
export class Replica<Update, Piece> {
  readonly #channel: AnyChannel;
  readonly #user: StateOptions<Update, Piece>;
  readonly #backlog: Backlog;
  /** Undefined while there is no state to apply updates to. */
  #history: History | undefined;
  /** Whether `restore` was left unfinished. */
  #torn = false;
  #restoring: Promise<unknown> | undefined;

  constructor(channel: AnyChannel, user: StateOptions<Update, Piece>) {
    this.#channel = channel;
    this.#user = user;
    this.#backlog = new Backlog(channel.clock);
  }

  /** Once all that has been delivered so far is applied. */
  standing(): Promise<Standing | undefined> {
    return new Promise((resolve) => this.#backlog.add(() => resolve(this.#history?.atView)));
  }

  update(from: Member, writer: number, serial: number, body: Uint8Array, done: (applied: boolean) => void): void {
    this.#backlog.add(() => {
      if (this.#history && admit(this.#history, writer, serial)) {
        guarded(this.#channel.logger, 'apply()', () => this.#user.apply(decodePayload(body), { from }));
      }
      done(this.#history !== undefined);
    }, body.length);
  }

  beginView(): void {
    this.#backlog.add(() => {
      if (this.#history) this.#history.atView = this.#history.now;
    });
  }

  /** Notes that this is the state of all, in this primary view. With `trail`, only if it had that as the view began. */
  confirm(primaryView: number, trail?: number): void {
    const { foundingStamp } = this.#channel;
    this.#backlog.add(() => {
      const history = this.#history;
      if (history && (trail ?? history.atView.trail) === history.atView.trail) {
        history.now = { ...history.now, foundingStamp, primaryView };
      }
    });
  }

  close(): void {
    this.#history = undefined;
  }

  /** Makes what the user has the first state. */
  found(): void {
    this.#history = foundHistory(Math.floor(this.#channel.random() * ID_RANGE));
  }

  get torn(): boolean {
    return this.#torn;
  }

  async clear(): Promise<void> {
    await this.#user.restore((async function* () {})());
    this.#torn = false;
  }

  give(outgoing: Outgoing): void {
    this.#backlog.hold(outgoing.scope, async () => {
      if (!this.#history) throw new CoterieError('NOT_RUNNING', `${this.#channel.self.name} no longer has the state`);
      await outgoing.fill(this.#history, () => this.#user.snapshot());
    });
  }

  /** Ends `scope`: with `RESTORED`, or with what went wrong. */
  take(scope: Scope, pieces: AsyncGenerator<unknown>): void {
    this.#backlog.hold(scope, async () => {
      const history = (await pieces.next()).value as History;
      let complete = false;
      // A restore() that stops early, or swallows an error, must not pass for a whole one.
      async function* rest() {
        yield* pieces as AsyncGenerator<Piece>;
        complete = true;
      }
      this.#history = undefined;
      this.#torn = true;
      this.#restoring = this.#user.restore(rest());
      await this.#restoring;
      if (!complete) throw new CoterieError('INVALID_ARGUMENT', 'restore() must read the pieces to their end');
      if (scope.signal.aborted) return;
      this.#history = history;
      this.#torn = false;
      scope.end(RESTORED);
    });
  }

  /** A `restore` that was given up on may still run, and must not meet the next. */
  async idle(): Promise<void> {
    await Promise.allSettled([this.#restoring]);
  }
}

export const RESTORED = Symbol('restored');
