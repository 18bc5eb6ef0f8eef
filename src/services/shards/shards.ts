import { createHash } from 'node:crypto';
import type { Member } from '../../channel/view.ts';
import { usageError } from '../../common/errors.ts';
import { invalid, isWhole, refuseUnknown } from '../../common/options.ts';
import type { Term } from '../../common/term.ts';
import { type WaitOptions, waitOf, withDeadline } from '../../common/wait.ts';
import { Observer } from '../observer.ts';
import { HAND_OVER_MS, retire } from '../seat/retire.ts';
import { type AnyChannel, type Roster, Service } from '../service.ts';
import { type Allocation, allocate, KIND } from './allocation.ts';
import { Provider } from './provider.ts';
import type { ShardLifecycle } from './runner.ts';

/** Every member looks at all shards after each change, which at this number takes a few milliseconds. */
const MAX_COUNT = 16_384;

/** With neither `start` nor `stop`, the member only looks owners up. */
export interface ShardsOptions extends ShardLifecycle {
  /** How many shards there are: the same on every member, and 16,384 at most. */
  count: number;
}

/** What is spread over the shards, such as a tenant's id. A number counts as its text. */
export type ShardKey = string | number;

/** A fixed number of shards, spread evenly over the members that provide them. Each runs on exactly one. */
export class Shards extends Service {
  /** How many shards there are. */
  readonly count: number;
  readonly #observer: Observer;
  readonly #provider: Provider | undefined;
  #cached: (Roster & { allocation: Allocation }) | undefined;

  constructor(channel: AnyChannel, name: string, options: ShardsOptions) {
    super(channel, KIND, name);
    checkOptions(options);
    channel.requireQuorum();
    this.attach();
    this.count = options.count;
    this.#observer = new Observer(channel, this.prefix, {
      onBatch: () => {
        this.#cached = undefined;
      },
      onChange: () => this.#provider?.review(),
    });
    if (!options.start && !options.stop) return;
    this.#provider = new Provider({
      channel,
      name: this.name,
      prefix: this.prefix,
      count: this.count,
      service: options,
      observer: this.#observer,
      closing: this.closing,
      allocation: () => this.#allocation(),
    });
    this.#provider.review();
  }

  /** The shards that run here, in order. */
  get owned(): number[] {
    const runner = this.#provider?.runner;
    return [...(runner?.runs.keys() ?? [])].filter((shard) => runner?.termOf(shard)).sort((a, b) => a - b);
  }

  /** The shard of a key: the first four bytes of its SHA-256, big-endian, modulo `count`, in every release. */
  shardOf(key: ShardKey): number {
    return hashOf(key) % this.count;
  }

  /**
   * Whether the key's shard runs here, which it does from the call of `start`. It reads the clock, so it is right even
   * on the first read after a pause.
   */
  owns(key: ShardKey): boolean {
    return this.termOf(key) !== undefined;
  }

  /** The term of the key's shard, while that runs here. */
  termOf(key: ShardKey): Term | undefined {
    const shard = this.shardOf(key);
    return this.#provider?.runner.termOf(shard);
  }

  /** Where the key's shard runs, from this member's own copy. Undefined while it moves, and on a member that is cut off. */
  ownerOf(key: ShardKey): Member | undefined {
    const hash = hashOf(key);
    // By the count that is in force, which during an upgrade may not be this member's.
    const { owners, count = this.count } = this.#allocation();
    const claim = this.channel.lease && owners[hash % count];
    if (claim?.provider === this.#provider?.id && !this.owns(key)) return undefined;
    return claim?.member;
  }

  /** As `ownerOf`, but waits until the key has an owner, for 30 s by default. */
  async waitForOwner(key: ShardKey, options?: WaitOptions): Promise<Member> {
    const { signal, timeoutMs = HAND_OVER_MS } = waitOf(options);
    this.checkOpen();
    const what = `an owner of the shard ${this.shardOf(key)} of ${this.name}`;
    const find = async (wait: WaitOptions) => {
      for (;;) {
        const owner = this.ownerOf(key);
        if (owner) return owner;
        await this.#observer.until(() => this.ownerOf(key) !== undefined, wait, what);
      }
    };
    return this.channel.awaited(withDeadline(this.channel, { signal, timeoutMs }, what, find, this.closing));
  }

  protected override async stop(): Promise<void> {
    const provider = this.#provider;
    const withdrawn = Promise.resolve(provider?.withdraw()).then(() => this.#observer.close());
    if (provider) await retire(this.channel, this.name, provider.stopped(), withdrawn);
  }

  #allocation(): Allocation {
    const { registry, view, blocked } = this.channel;
    if (this.#cached?.view !== view || this.#cached.blocked !== blocked || !this.#observer.open) {
      this.#cached = { view, blocked, allocation: allocate(this.prefix, registry.peekAll(this.prefix), this.channel) };
    }
    return this.#cached.allocation;
  }
}

/** Users store data by shard, so this never changes. */
function hashOf(key: ShardKey): number {
  if (typeof key !== 'string' && !Number.isFinite(key)) throw usageError('A key is a string or a number');
  return createHash('sha256').update(String(key)).digest().readUInt32BE();
}

function checkOptions(options: ShardsOptions): void {
  refuseUnknown('Shards', options ?? {}, ['count', 'start', 'stop']);
  if (!isWhole(options?.count, 1) || options.count > MAX_COUNT) {
    throw invalid(`Shards need a count: a whole number from 1 to ${MAX_COUNT}`);
  }
  for (const key of ['start', 'stop'] as const) {
    if (options[key] !== undefined && typeof options[key] !== 'function') {
      throw invalid(`The option ${key} takes a function`);
    }
  }
}
