import { CoterieError, hasCode } from '../../common/errors.ts';
import { Scope } from '../../common/scope.ts';
import type { Observer } from '../observer.ts';
import { Rpc } from '../rpc/rpc.ts';
import type { Seat } from '../seat/seat.ts';
import type { AnyChannel } from '../service.ts';
import type { Placement } from './placement.ts';

/** Undefined if the term was over before it answered. */
type Answer = { value: unknown } | undefined;
type Source = { seat: Seat; value: (() => unknown) | undefined };

const queriesOf = new WeakMap<AnyChannel, Queries>();

/** The calls of `getValue()`. Each names a term, and only that term answers. */
export class Queries {
  readonly #channel: AnyChannel;
  /** By the id of each provider on this member. */
  readonly #sources = new Map<string, Source>();
  readonly #rpc: Rpc<{ value(term: [providerId: string, token: number]): Promise<Answer> }>;

  /** The one that all singletons of this channel share. It closes with the channel. */
  static of(channel: AnyChannel): Queries {
    const queries = queriesOf.get(channel) ?? new Queries(channel);
    queriesOf.set(channel, queries);
    return queries;
  }

  private constructor(channel: AnyChannel) {
    this.#channel = channel;
    const value = ([id, token]: [string, number]) => this.#answer(this.#sources.get(id), token);
    this.#rpc = new Rpc(channel, 'getValue', { value }, { kind: 'singleton' });
  }

  /** Answers for one provider. Returns a function that ends this. */
  serve(seat: Seat, value: Source['value']): () => void {
    this.#sources.set(seat.id, { seat, value });
    return () => void this.#sources.delete(seat.id);
  }

  /** Asks the holder. With no answer, it resolves once the seat has changed, so that the next can be asked. */
  async ask(observer: Observer, placement: () => Placement, signal: AbortSignal): Promise<Answer> {
    const { lease } = this.#channel;
    const { holder, seatVersion: token } = placement();
    if (!lease || !holder || token === undefined) return undefined;
    const asking = new Scope(signal);
    const wait = { signal: asking.signal };
    const over = observer.until(() => !lease.valid || placement().seatVersion !== token, wait, 'the answer');
    const answered = this.#rpc.call(holder.member, 'value', [holder.id, token], wait).catch((error) => {
      if (error instanceof CoterieError && hasCode(error, 'MEMBER_LEFT', 'NO_HANDLER', 'CLOSED')) return undefined;
      throw error;
    });
    try {
      return (await Promise.race([answered, over])) ?? (await over.then(() => undefined));
    } finally {
      asking.end();
    }
  }

  async #answer(source: Source | undefined, token: number): Promise<Answer> {
    if (!source) return undefined;
    const { seat, value } = source;
    // The asker may have seen the claim go through before this member has.
    const running = await seat.whenRunning(token);
    await running?.started;
    if (!running?.active) return undefined;
    if (!value) throw new CoterieError('NO_HANDLER', `${this.#channel.self.name} provides no value()`);
    try {
      const result = await value();
      return running.active ? { value: result } : undefined;
    } catch (error) {
      if (running.active) throw error;
      return undefined;
    }
  }
}
