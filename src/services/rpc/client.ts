import type { Member } from '../../channel/view.ts';
import { CoterieError } from '../../common/errors.ts';
import { RemoteError } from '../remote-error.ts';
import type { AnyChannel } from '../service.ts';
import type { Link, Request, Response } from './messages.ts';

/** Who waits for the answers to one request. What a handler threw is a RemoteError, and never a CoterieError. */
export interface Asker {
  readonly member: Member;
  resolve(value: unknown): void;
  reject(error: Error): void;
  progress?(step: 'busy' | 'granted'): void;
}

/** Shared by a channel's clients, since those of one name hear the same responses. */
const counters = new WeakMap<AnyChannel, { last: number }>();

/** Sends requests, and sees that each one ends: with its response, or when its member goes. */
export class Client {
  readonly #link: Link;
  readonly #counter: { last: number };
  readonly #open = new Map<number, Asker>();
  readonly #unsubscribe: (() => void)[];

  constructor(channel: AnyChannel, link: Link) {
    this.#link = link;
    this.#counter = counters.get(channel) ?? { last: 0 };
    counters.set(channel, this.#counter);
    this.#unsubscribe = [
      link.responses.listen(({ payload }) => this.#onResponse(payload)),
      link.requests.onUnheard(({ from, payload: id }) =>
        this.#take(id)?.reject(new CoterieError('NO_HANDLER', `${from.name} has no handlers for ${link.name}`)),
      ),
    ];
  }

  nextId(): number {
    return ++this.#counter.last;
  }

  ask(request: Request, asker: Asker): void {
    const id = request[1];
    this.#open.set(id, asker);
    this.#link.requests.send(request, { to: asker.member }, id).catch((error) => this.cancel(id)?.reject(error));
  }

  /** Stops waiting, and fires the handler's signal. */
  cancel(id: number): Asker | undefined {
    const asker = this.#take(id);
    if (asker) this.#link.requests.send(['cancel', id], { to: asker.member }).catch(() => {});
    return asker;
  }

  /** Stops waiting, and lets the handler finish. */
  forget(id: number): void {
    this.#open.delete(id);
  }

  onLeft(member: Member): void {
    for (const [id, asker] of this.#open) {
      if (asker.member.id !== member.id) continue;
      this.#take(id)?.reject(new CoterieError('MEMBER_LEFT', `${member.name} left before it answered`));
    }
  }

  close(error: CoterieError): void {
    for (const unsubscribe of this.#unsubscribe) unsubscribe();
    for (const id of this.#open.keys()) this.cancel(id)?.reject(error);
  }

  #onResponse(response: Response): void {
    const id = response[1];
    const asker = this.#open.get(id);
    if (!asker) return;
    switch (response[0]) {
      case 'value':
        return this.#take(id)?.resolve(response[2]);
      case 'threw':
        return this.#take(id)?.reject(new RemoteError(response[2], asker.member));
      case 'refused':
        return this.#take(id)?.reject(new CoterieError(response[2], response[3]));
      default:
        return asker.progress?.(response[0]);
    }
  }

  #take(id: number): Asker | undefined {
    const asker = this.#open.get(id);
    this.#open.delete(id);
    return asker;
  }
}
