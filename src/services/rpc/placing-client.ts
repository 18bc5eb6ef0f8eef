import type { AnyChannel } from '../service.ts';
import { type Asker, Client } from './client.ts';
import type { Link, Request } from './messages.ts';

/**
 * A client that says for a blocked member what it cannot say itself: that it has no place free. So tasks go elsewhere.
 * The reservation stands, and gets a task if one still waits when the member wakes.
 */
export class PlacingClient extends Client {
  readonly #channel: AnyChannel;
  /** The askers of the reservations that have had no answer. */
  readonly #unanswered = new Set<Asker>();

  constructor(channel: AnyChannel, link: Link) {
    super(channel, link);
    this.#channel = channel;
  }

  override ask(request: Request, asker: Asker): void {
    if (request[0] !== 'reserve') return super.ask(request, asker);
    this.#unanswered.add(asker);
    super.ask(request, {
      ...asker,
      reject: (error) => {
        this.#unanswered.delete(asker);
        asker.reject(error);
      },
      progress: (step) => {
        this.#unanswered.delete(asker);
        asker.progress?.(step);
      },
    });
    this.passOverBlocked();
  }

  /** To be called when `channel.blocked` changes. */
  passOverBlocked(): void {
    for (const asker of this.#unanswered) {
      if (!this.#channel.blocked.has(asker.member.id)) continue;
      this.#unanswered.delete(asker);
      asker.progress?.('busy');
    }
  }
}
