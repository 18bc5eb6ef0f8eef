import type { Entry } from '../../channel/registry.ts';
import { ByVersion } from '../by-version.ts';
import type { AnyChannel } from '../service.ts';

const lines = new WeakMap<AnyChannel, Map<string, Line>>();

/** This member's index of one lock's queue. Its waiters share it, so that none of them walks the others. */
export class Line {
  readonly #places = new ByVersion<Entry>();
  readonly #close: () => void;
  #users = 0;

  /** Each call needs a `leave`. */
  static join(channel: AnyChannel, prefix: string): Line {
    const open = lines.get(channel) ?? new Map<string, Line>();
    const line = open.get(prefix) ?? new Line(channel, prefix, () => open.delete(prefix));
    lines.set(channel, open.set(prefix, line));
    line.#users++;
    return line;
  }

  private constructor({ registry }: AnyChannel, prefix: string, forget: () => void) {
    for (const entry of registry.peekAll(prefix)) this.#places.set(entry.key, entry);
    const unwatch = registry.watch(prefix, ({ key, entry }) => this.#places.set(key, entry));
    this.#close = () => {
      unwatch();
      forget();
    };
  }

  /** Whether this place is in the queue, behind another. */
  isBehind(key: string): boolean {
    const [first] = this.#places;
    return this.#places.has(key) && first?.key !== key;
  }

  leave(): void {
    if (--this.#users === 0) this.#close();
  }
}
