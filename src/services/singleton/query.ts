import type { Topic } from '../../channel/topics.ts';
import type { Member } from '../../channel/view.ts';
import { CoterieError, hasCode } from '../../common/errors.ts';
import { Scope } from '../../common/scope.ts';
import { describeThrown, RemoteError, type Thrown } from '../remote-error.ts';
import type { AnyChannel } from '../service.ts';
import type { Provider } from './provider.ts';
import type { Standing } from './standing.ts';

type Question = { type: 'question'; id: number; token: number };
type Answer<V> = { type: 'answer'; id: number; value?: V; thrown?: Thrown };

/**
 * `getValue()` on the wire. A question names a term, and only that term answers. If it has ended there is no answer:
 * the asker sees the seat change, and asks the next.
 */
export class Queries<V> {
  readonly #channel: AnyChannel;
  readonly #topic: Topic<Question | Answer<V>>;

  constructor(channel: AnyChannel, prefix: string) {
    this.#channel = channel;
    this.#topic = channel.topic(prefix);
  }

  /** Undefined if the term was over before it answered. */
  async ask(standing: () => Standing, signal: AbortSignal): Promise<{ value: V } | undefined> {
    const channel = this.#channel;
    const { lease } = channel;
    const { holder, seatVersion: token } = standing();
    if (!lease || !holder || token === undefined) return undefined;
    const id = Math.floor(channel.random() * 2 ** 52);
    const waiting = new Scope(signal);
    let answer: Answer<V> | undefined;
    const unlisten = this.#topic.listen(({ payload }) => {
      if (payload.type !== 'answer' || payload.id !== id) return;
      answer = payload;
      waiting.end();
    });
    const over = () => !lease.valid || standing().seatVersion !== token;
    try {
      await this.#topic.send({ type: 'question', id, token }, { to: holder.member, signal });
      await channel.until(over, { signal: waiting.signal }, 'the answer');
    } catch (error) {
      if (!answer && !hasCode(error, 'MEMBER_LEFT')) throw error;
    } finally {
      unlisten();
      waiting.end();
    }
    if (answer?.thrown) throw new RemoteError(answer.thrown, holder.member);
    return answer && { value: answer.value as V };
  }

  /** Returns a function that ends it. */
  serve(provider: Provider, value: (() => V | Promise<V>) | undefined): () => void {
    return this.#topic.listen(async ({ from, payload }) => {
      if (payload.type !== 'question') return;
      // The asker may have seen the claim go through before this member has.
      if (!provider.tenure) await provider.writing;
      const { tenure } = provider;
      if (tenure?.term.token !== payload.token) return;
      await tenure.started;
      if (!tenure.active) return;
      try {
        if (!value) throw new CoterieError('NO_HANDLER', `${this.#channel.self.name} provides no value()`);
        const result = await value();
        if (tenure.active) await this.#reply(from, { type: 'answer', id: payload.id, value: result });
      } catch (thrown) {
        if (tenure.active) await this.#reply(from, { type: 'answer', id: payload.id, thrown: describeThrown(thrown) });
      }
    });
  }

  async #reply(to: Member, answer: Answer<V>): Promise<void> {
    await this.#topic.send(answer, { to }).catch((error) => {
      if (!hasCode(error, 'MEMBER_LEFT', 'CLOSED')) throw error;
    });
  }
}
