import type { Channel } from '../channel/channel.ts';
import { Emitter, type Events } from '../common/emitter.ts';
import { CoterieError } from '../common/errors.ts';
import { Scope } from '../common/scope.ts';
import { escapeName, readServiceName } from './names.ts';

/** Any channel, whatever the type of its application's messages. */
// biome-ignore lint/suspicious/noExplicitAny: a service never touches those messages
export type AnyChannel = Channel<any>;

/** Who is in the view, and whose application is blocked. A channel is one. */
export type Roster = Pick<AnyChannel, 'view' | 'blocked'>;

/** Those who should get new work: the ones that are not blocked, or all if nobody else can serve. */
export function preferAwake<T>(able: readonly T[], isBlocked: (one: T) => boolean): readonly T[] {
  const awake = able.filter((one) => !isBlocked(one));
  return awake.length > 0 ? awake : able;
}

/** The start of the registry keys of one named service. */
export function prefixOf(kind: string, name: string): string {
  return `${kind}/${escapeName(name)}/`;
}

/** What all services share: a name, events, and a life that ends with `close()` or with the channel. */
export abstract class Service<E extends Events<E> = Record<never, never>>
  extends Emitter<E>
  implements AsyncDisposable
{
  /** The name by which members know that they mean the same service. */
  readonly name: string;
  /** The channel that the service was made from. */
  protected readonly channel: AnyChannel;
  /** The start of this service's registry keys. */
  protected readonly prefix: string;
  readonly #closing = new Scope();
  #detach: (() => void) | undefined;
  #closed: Promise<void> | undefined;

  protected constructor(channel: AnyChannel, kind: string, name: string) {
    if (typeof channel?.attach !== 'function') {
      throw new CoterieError('INVALID_ARGUMENT', 'A service is made from a Channel');
    }
    super(channel.logger, () => this.onListen());
    this.name = readServiceName(kind, name);
    this.channel = channel;
    this.prefix = prefixOf(kind, this.name);
  }

  /** Stops what the service runs on this member, and resolves once it has. The channel stays open. */
  close(): Promise<void> {
    if (!this.#closed) {
      // Set first, since what the signal wakes may call close() again.
      this.#closed = Promise.resolve()
        .then(() => this.stop())
        .finally(() => this.detach());
      this.#closing.end(new CoterieError('CLOSED', `${this.name} was closed`));
    }
    return this.channel.within({}, 'closing', this.#closed);
  }

  /** Calls `close()`, for `await using`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Fires when `close()` is called. */
  protected get closing(): AbortSignal {
    return this.#closing.signal;
  }

  /**
   * Has the channel close this service before it leaves. A service with nothing to stop stays detached, so that one
   * made for a single call is not kept alive.
   */
  protected attach(): void {
    this.#detach ??= this.channel.attach(this);
  }

  /** Undoes `attach()`. */
  protected detach(): void {
    this.#detach?.();
    this.#detach = undefined;
  }

  /** Throws `CLOSED` once `close()` has been called. */
  protected checkOpen(): void {
    if (this.#closed) this.closing.throwIfAborted();
  }

  /** Called as each listener is added. */
  protected onListen(): void {}

  /** Ends whatever the service runs. It is called once. */
  protected stop(): void | Promise<void> {}
}
