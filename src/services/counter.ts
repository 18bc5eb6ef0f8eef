import { checkInteger } from '../channel/registry.ts';
import { refuseUnknown } from '../common/options.ts';
import { countdown, type WaitOptions } from '../common/wait.ts';
import { type AnyChannel, Service } from './service.ts';
import { callOptions, readVolatile, type VolatileOptions } from './volatile.ts';

/** A safe integer that the whole cluster shares. It starts at 0. */
export class Counter extends Service {
  readonly #key = `${this.prefix}value`;
  readonly #volatile: boolean;

  constructor(channel: AnyChannel, name: string, options: VolatileOptions = {}) {
    super(channel, 'counter', name);
    channel.requireQuorum();
    refuseUnknown('A Counter', options, ['volatile']);
    this.#volatile = readVolatile(channel, options, `the counter ${this.name} would give its numbers again`);
  }

  /** Resolves to the new value. */
  increment(options?: WaitOptions): Promise<number> {
    return this.add(1, options);
  }

  /** Resolves to the new value. */
  decrement(options?: WaitOptions): Promise<number> {
    return this.add(-1, options);
  }

  /** Resolves to the new value. */
  async add(amount: number, options?: WaitOptions): Promise<number> {
    this.checkOpen();
    return await this.channel.registry.add(this.#key, amount, callOptions(this.#volatile, options));
  }

  /** The value, with every change that was acknowledged before this call. */
  async get(options?: WaitOptions): Promise<number> {
    this.checkOpen();
    return (await this.channel.registry.get<number>(this.#key, callOptions(this.#volatile, options))) ?? 0;
  }

  /** Replaces the value, whatever it is. */
  async set(value: number, options?: WaitOptions): Promise<void> {
    this.checkOpen();
    await this.channel.registry.put(this.#key, checkInteger(value), callOptions(this.#volatile, options));
  }

  /** Resolves to whether the value was `expected`, and so was replaced. */
  async compareAndSet(expected: number, value: number, options?: WaitOptions): Promise<boolean> {
    const { registry, clock } = this.channel;
    const left = countdown(clock, options);
    checkInteger(expected);
    checkInteger(value);
    for (;;) {
      this.checkOpen();
      const entry = await registry.getEntry<number>(this.#key, callOptions(this.#volatile, left()));
      if ((entry?.value ?? 0) !== expected) return false;
      if (await registry.compareAndSet(this.#key, entry?.version, value, callOptions(this.#volatile, left())))
        return true;
    }
  }
}
