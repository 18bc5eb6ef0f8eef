import type { Topic } from '../../channel/topics.ts';
import type { Member } from '../../channel/view.ts';
import { CoterieError } from '../../common/errors.ts';
import { Scope } from '../../common/scope.ts';
import { sleep } from '../../common/wait.ts';
import type { CallContext } from '../rpc/invocation.ts';
import type { Rpc } from '../rpc/rpc.ts';
import type { AnyChannel } from '../service.ts';
import { ID_RANGE } from './history.ts';
import { RESTORED, type Replica } from './replica.ts';
import { type Chunk, Outgoing, receive } from './snapshot.ts';

/**
 * Snapshots, to and from this member. The receiver multicasts a mark in total order. The sender takes the snapshot
 * at that mark, and the receiver keeps what follows it, so no update is missed or applied twice.
 */
export class Transfers {
  readonly #channel: AnyChannel;
  readonly #replica: Replica<unknown, unknown>;
  readonly #marks: Topic<number>;
  readonly #closing: AbortSignal;
  /** By the receiver's id. */
  readonly #outgoing = new Map<string, Outgoing>();
  #incoming: { id: number; begin(): void } | undefined;

  constructor(channel: AnyChannel, prefix: string, replica: Replica<unknown, unknown>, closing: AbortSignal) {
    this.#channel = channel;
    this.#replica = replica;
    this.#closing = closing;
    this.#marks = channel.topic(`${prefix}marks`);
    const unlisten = this.#marks.listen(({ from, payload: id }) => {
      const outgoing = this.#outgoing.get(from.id);
      if (outgoing?.id === id) replica.give(outgoing);
      else if (this.#incoming?.id === id) this.#incoming.begin();
    });
    closing.addEventListener('abort', unlisten);
  }

  readonly handlers = {
    /** The receiver keeps this call open for as long as it wants the snapshot. */
    offer: async (id: number, { from, signal }: CallContext): Promise<void> => {
      const outgoing = new Outgoing(id, this.#channel.clock, signal);
      this.#outgoing.set(from.id, outgoing);
      await sleep(this.#channel.clock, Infinity, outgoing.scope.signal);
      if (this.#outgoing.get(from.id) === outgoing) this.#outgoing.delete(from.id);
      throw outgoing.scope.signal.reason;
    },
    expects: (id: number, { from }: CallContext): void => void this.#find(id, from),
    next: (id: number, { from }: CallContext): Promise<Chunk> => this.#find(id, from).next(),
  };

  /** Replaces this member's state with the sender's, or throws. */
  async fetch(rpc: Rpc<Transfers['handlers']>, sender: Member): Promise<void> {
    const id = Math.floor(this.#channel.random() * ID_RANGE);
    const scope = new Scope(this.#closing);
    const { signal } = scope;
    const pieces = receive(() => rpc.call(sender, 'next', id, { signal }), signal);
    this.#incoming = { id, begin: () => this.#replica.take(scope, pieces) };
    rpc.call(sender, 'offer', id, { signal }).catch((error) => scope.end(error));
    // The mark goes by way of the coordinator, and must not overtake the offer.
    rpc
      .call(sender, 'expects', id, { signal })
      .then(() => this.#marks.send(id, { order: 'total', signal }))
      .catch((error) => scope.end(error));
    await sleep(this.#channel.clock, Infinity, signal);
    this.#incoming = undefined;
    await this.#replica.idle();
    if (signal.reason !== RESTORED) throw signal.reason;
  }

  #find(id: number, receiver: Member): Outgoing {
    const outgoing = this.#outgoing.get(receiver.id);
    if (outgoing?.id === id) return outgoing;
    throw new CoterieError('NOT_RUNNING', 'The transfer has ended');
  }
}
