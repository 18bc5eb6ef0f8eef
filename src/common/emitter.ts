import { EventEmitter } from 'eventemitter3';
import type { Logger } from './logger.ts';

/** From the name of each event to its arguments. */
export type Events<T> = Record<keyof T, unknown[]>;
type Listener = (...args: unknown[]) => unknown;

/** Runs user code. If it throws or rejects, that is logged and harms nothing else. */
export function guarded(logger: Logger, what: string, call: () => unknown): void {
  try {
    const result = call();
    if (result !== undefined) logRejection(logger, what, result);
  } catch (err) {
    logger.error({ err }, `${what} threw`);
  }
}

function logRejection(logger: Logger, what: string, result: unknown): void {
  if (result instanceof Promise) result.catch((err) => logger.error({ err }, `${what} rejected`));
}

class GuardedEmitter extends EventEmitter<string> {
  readonly #logger: Logger;
  readonly #onListen: (() => void) | undefined;
  readonly #guards = new WeakMap<Listener, Listener>();

  constructor(logger: Logger, onListen?: () => void) {
    super();
    this.#onListen = onListen;
    this.#logger = logger;
  }

  override on(event: string, listener: Listener, context?: unknown): this {
    return super.on(event, this.#guard(listener), context);
  }

  override addListener(event: string, listener: Listener, context?: unknown): this {
    return super.on(event, this.#guard(listener), context);
  }

  override once(event: string, listener: Listener, context?: unknown): this {
    return super.once(event, this.#guard(listener), context);
  }

  override off(event: string, listener?: Listener, context?: unknown, once?: boolean): this {
    return this.removeListener(event, listener, context, once);
  }

  override removeListener(event: string, listener?: Listener, context?: unknown, once?: boolean): this {
    const registered = listener && (this.#guards.get(listener) ?? listener);
    return super.removeListener(event, registered, context, once);
  }

  #guard(listener: Listener): Listener {
    if (typeof listener !== 'function') throw new TypeError('The listener must be a function');
    this.#onListen?.();
    const logger = this.#logger;
    const guard =
      this.#guards.get(listener) ??
      function (this: unknown, ...args: unknown[]) {
        guarded(logger, 'A listener', () => Reflect.apply(listener, this, args));
      };
    this.#guards.set(listener, guard);
    return guard;
  }
}

/** An emitter in which one listener's failure stops neither the other listeners nor the caller. */
export const Emitter = GuardedEmitter as unknown as new <E extends Events<E>>(
  logger: Logger,
  onListen?: () => void,
) => EventEmitter<E>;
