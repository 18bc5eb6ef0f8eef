import { checkInteger } from '../channel/registry.ts';
import { countdown, type WaitOptions, waitOf } from '../common/wait.ts';
import { type AnyChannel, Service } from './service.ts';

/** A safe integer that the whole cluster shares. It starts at 0. */
export class Counter extends Service {
  readonly #key = `${this.prefix}value`;

  constructor(channel: AnyChannel, name: string) {
    super(channel, 'counter', name);
    channel.requireQuorum();
  }

  increment(options?: WaitOptions): Promise<number> {
    return this.add(1, options);
  }

  decrement(options?: WaitOptions): Promise<number> {
    return this.add(-1, options);
  }

  /** Resolves to the new value. */
  async add(amount: number, options?: WaitOptions): Promise<number> {
    this.checkOpen();
    return await this.channel.registry.add(this.#key, amount, options);
  }

  async get(options?: WaitOptions): Promise<number> {
    this.checkOpen();
    return (await this.channel.registry.get<number>(this.#key, options)) ?? 0;
  }

  async set(value: number, options?: WaitOptions): Promise<void> {
    this.checkOpen();
    await this.channel.registry.put(this.#key, checkInteger(value), waitOf(options));
  }

  /** Resolves to whether the value was `expected`, and so was replaced. */
  async compareAndSet(expected: number, value: number, options?: WaitOptions): Promise<boolean> {
    const { registry, clock } = this.channel;
    const left = countdown(clock, options);
    checkInteger(expected);
    checkInteger(value);
    for (;;) {
      this.checkOpen();
      const entry = await registry.getEntry<number>(this.#key, left());
      if ((entry?.value ?? 0) !== expected) return false;
      if (await registry.compareAndSet(this.#key, entry?.version, value, left())) return true;
    }
  }
}
