import type { Member, View } from '../../channel/view.ts';
import type { AnyChannel } from '../service.ts';

/** A holder's entry. It is not an owned one, since it must outlast its member's being cut off. */
interface Holder {
  readonly name: string;
  readonly founding: string | undefined;
}

/**
 * The registry's list of the members that have every update whose `send` resolved. It is brought up to date in each
 * primary view, before any update is sent there. So a side that lacks them all knows it, and does not start over.
 */
export class Holders {
  readonly #channel: AnyChannel;
  readonly #name: string;
  readonly #prefix: string;
  readonly #closing: AbortSignal;
  /** Whether the state may go on without its holders. */
  readonly volatile: boolean;
  #listed = false;
  #reportedIn: View | undefined;

  constructor(channel: AnyChannel, name: string, prefix: string, volatile: boolean, closing: AbortSignal) {
    this.#channel = channel;
    this.#name = name;
    this.#prefix = `${prefix}holder/`;
    this.volatile = volatile;
    this.#closing = closing;
  }

  /** Lists this member, and strikes off those outside the view. Resolves to false if the state may not go on yet. */
  async enter(view: View, withState: readonly Member[]): Promise<boolean> {
    const { registry, self } = this.#channel;
    const options = { signal: this.#closing, timeoutMs: Infinity, volatile: true };
    const entries = await registry.list<Holder>(this.#prefix, options);
    if (view !== this.#channel.view) return false;
    const { founding } = this.#channel.status();
    const holders = entries.filter(({ value }) => value.founding === founding);
    const among = (members: readonly Member[]) => {
      const keys = new Set(members.map((member) => this.#keyOf(member)));
      return holders.filter(({ key }) => keys.has(key));
    };
    const present = among(view.members);
    const absent = holders.filter((holder) => !present.includes(holder));
    if (absent.length > 0 && among(withState).length === 0 && !this.volatile) {
      this.#report(view, absent.map(({ value }) => value.name).join(', '));
      return false;
    }
    const key = this.#keyOf(self);
    const stale = entries.filter((entry) => entry.key !== key && !present.includes(entry)).map((entry) => entry.key);
    const put = among([self]).length > 0 ? [] : [{ key, value: { name: self.name, founding } satisfies Holder }];
    this.#listed = true;
    if (put.length + stale.length === 0) return true;
    return (await registry.transact({ if: entries, put, delete: stale }, options)) !== undefined;
  }

  /** A member that is cut off stays listed, until a holder goes on without it. */
  async leave(): Promise<void> {
    const { registry, self, lease, failureTimeoutMs } = this.#channel;
    if (!this.#listed || !lease) return;
    await registry.delete(this.#keyOf(self), { timeoutMs: failureTimeoutMs }).catch(() => {});
  }

  #keyOf({ id }: Member): string {
    return this.#prefix + id;
  }

  #report(view: View, names: string): void {
    if (this.#reportedIn === view) return;
    this.#reportedIn = view;
    this.#channel.logger.error(
      { state: this.#name },
      `The state ${this.#name} waits for ${names}, which had it last. ` +
        'If none of them will be back, open it with `volatile: true` on one member, and it goes on without them',
    );
  }
}
