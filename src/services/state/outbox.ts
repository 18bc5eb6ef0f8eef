import type { Topic } from '../../channel/topics.ts';
import type { Member, View } from '../../channel/view.ts';
import { sleep } from '../../common/wait.ts';
import type { AnyChannel } from '../service.ts';
import type { Replica } from './replica.ts';

/** An update on the wire. One that names a view counts only if it is delivered in that view. */
export type Sent = [writer: number, serial: number, body: Uint8Array, view?: number];
/** It follows a member's updates in the total order, so whoever has it has them. */
type Barrier = [id: number, view: number, trail: number];

/** An update whose `send` has not settled. */
export interface Pending {
  readonly serial: number;
  readonly body: Uint8Array;
  resolve(): void;
  reject(error: unknown): void;
}

/** The updates that one barrier covers, and the members that have yet to answer it. */
interface Round {
  readonly id: number;
  readonly updates: readonly Pending[];
  readonly silent: Set<string>;
}

/**
 * Sends updates so that no merge can lose one that has resolved.
 *
 * That a member's view is primary proves nothing: it may have been cut off a moment ago, and if it is the coordinator,
 * it still delivers its own updates at once. So an update resolves only when every member of a primary view has said
 * that it got it in that view. Whichever of them go on, have it. Until then it is sent again in each primary view, and
 * a replica that has it already skips it.
 */
export class Outbox {
  readonly #channel: AnyChannel;
  readonly #writer: number;
  readonly #closing: AbortSignal;
  readonly #updates: Topic<Sent>;
  readonly #barriers: Topic<Barrier>;
  /** In the order of their serials. */
  readonly #pending = new Set<Pending>();
  /** Set while this member is in a primary view, and holds the state that goes on in it. */
  #open: { readonly view: View; readonly trail: number } | undefined;
  #round: Round | undefined;
  #rounds = 0;

  constructor(
    channel: AnyChannel,
    prefix: string,
    writer: number,
    replica: Replica<unknown, unknown>,
    closing: AbortSignal,
  ) {
    this.#channel = channel;
    this.#writer = writer;
    this.#closing = closing;
    this.#updates = channel.topic(`${prefix}updates`);
    this.#barriers = channel.topic(`${prefix}barriers`);
    const answers = channel.topic<number>(`${prefix}answers`);
    const onAnswer = ({ from, payload }: { from: Member; payload: number }) => this.#onAnswer(from, payload);
    const unlisten = [
      this.#barriers.listen(({ from, payload: [id, view, trail] }) => {
        if (view !== channel.view.id) return;
        replica.confirm(view, trail);
        // Only the sender waits until the updates are applied, so a member that is busy with a snapshot delays nobody.
        if (from.id === channel.self.id) void replica.standing().then(() => this.#onAnswer(from, id));
        else answers.send(id, { to: from }).catch(() => {});
      }),
      answers.listen(onAnswer),
      // A member that does not have the state open answers too.
      this.#barriers.onUnheard(onAnswer),
    ];
    closing.addEventListener('abort', () => {
      for (const undo of unlisten) undo();
      this.shut();
      for (const { reject } of this.#pending) reject(closing.reason);
    });
  }

  /** Sends an update, now or once the outbox opens. */
  add(update: Pending): void {
    this.#pending.add(update);
    if (!this.#open) return;
    this.#send(update, this.#open.view);
    this.#beginRound();
  }

  /** Sends it no more, since it has settled or was given up on. */
  remove(update: Pending): void {
    this.#pending.delete(update);
  }

  /** Call it once this member's state, whose trail as the view began is given, is known to be the best in the view. */
  open(view: View, trail: number): void {
    if (this.#open || !view.primary || view !== this.#channel.view || this.#closing.aborted) return;
    this.#open = { view, trail };
    // All of them, and in order: a replica remembers only the last serial of each writer.
    for (const update of this.#pending) this.#send(update, view);
    this.#beginRound();
  }

  /** Call it when the view changes, or the state here is to be replaced. */
  shut(): void {
    this.#open = undefined;
    this.#round = undefined;
  }

  #send({ serial, body, reject }: Pending, view: View): void {
    this.#updates.send([this.#writer, serial, body, view.id], { order: 'total' }).catch(reject);
  }

  /** One barrier is under way at a time, so updates that are sent together share one. */
  #beginRound(): void {
    const open = this.#open;
    if (!open || this.#round || this.#pending.size === 0) return;
    const { view, trail } = open;
    const round = {
      id: ++this.#rounds,
      updates: [...this.#pending],
      silent: new Set(view.members.map(({ id }) => id)),
    };
    this.#round = round;
    this.#barriers.send([round.id, view.id, trail], { order: 'total' }, round.id).catch(async () => {
      // The queue of sends is full.
      await sleep(this.#channel.clock, this.#channel.failureTimeoutMs / 8, this.#closing);
      if (this.#round === round) this.#endRound();
    });
  }

  #onAnswer(from: Member, id: number): void {
    const round = this.#round;
    if (round?.id !== id || !round.silent.delete(from.id) || round.silent.size > 0) return;
    this.#resolveUnderLease(round);
  }

  /** With no lease, another founding may have taken over, though all in this view still answer. */
  #resolveUnderLease(round: Round): void {
    if (this.#round !== round) return;
    if (!this.#channel.lease) {
      const retry = () => this.#resolveUnderLease(round);
      return void this.#channel.ready({ signal: this.#closing }).then(retry, () => {});
    }
    for (const update of round.updates) {
      this.#pending.delete(update);
      update.resolve();
    }
    this.#endRound();
  }

  #endRound(): void {
    this.#round = undefined;
    this.#beginRound();
  }
}
