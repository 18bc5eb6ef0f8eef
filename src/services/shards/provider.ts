import type { Lease } from '../../channel/lease.ts';
import type { Transaction } from '../../channel/registry.ts';
import type { CoterieError } from '../../common/errors.ts';
import { uniqueId } from '../owned.ts';
import { explain } from '../remote-error.ts';
import { steppedDown } from '../seat/running-term.ts';
import { Writer } from '../seat/writer.ts';
import { type Allocation, type Claim, type ClaimRecord, KEYS, type Offer } from './allocation.ts';
import { Runner, type RunnerSetup } from './runner.ts';

/** Each write costs every member a look at all shards, so those that stop one by one are let go of this often. */
const RELEASE_EVERY_MS = 50;

/** What a `Provider` is made from. */
export interface ProviderSetup extends RunnerSetup {
  readonly prefix: string;
  readonly count: number;
  /** As the registry and the view are at this instant. */
  allocation(): Allocation;
}

/** One provider of shards. It claims those that are planned for it, runs them, and lets go of each once it has stopped. */
export class Provider {
  readonly id: string;
  readonly runner: Runner;
  readonly #setup: ProviderSetup;
  readonly #writer: Writer;
  /** By the key of each claim: the shards that have yet to start. A claim gives a shard one term, under one lease. */
  readonly #unused = new Map<string, { lease: Lease; shards: Set<number> }>();
  #claimsMade = 0;
  #gathering = false;
  #withdrawing = false;
  #countInForce: number | undefined;
  #untrack: (() => void) | undefined;

  constructor(setup: ProviderSetup) {
    this.#setup = setup;
    this.id = uniqueId(setup.channel);
    this.runner = new Runner(setup);
    this.#writer = new Writer(setup.channel, `shards ${setup.name}`, setup.observer);
  }

  /** Compares what runs here with the allocation, and takes the next step. */
  review(): void {
    const { channel, allocation } = this.#setup;
    if (this.#withdrawing || channel.state === 'closed') return;
    const now = allocation();
    const own = now.claims.filter(({ provider }) => provider === this.id);
    this.#checkCount(now);
    this.#endUnwanted();
    for (const claim of own) this.#startWanted(claim, now);
    for (const shard of this.runner.failures.keys()) if (!this.#isPlanned(shard)) this.runner.failures.delete(shard);

    const { lease, view } = channel;
    if (!this.#writer.writing) {
      const keys = new Set(own.map(({ key }) => key));
      for (const key of this.#unused.keys()) if (!keys.has(key)) this.#unused.delete(key);
      const due = this.#newOffer(now) ?? (lease && view.primary ? this.#newClaims(own, now, lease) : undefined);
      if (due) this.#writer.write(due);
    }
    this.#track(this.runner.runs.size > 0 || Boolean(lease && (own.length > 0 || this.#writer.writing)));
  }

  /** Once `closing` has fired: resolves when every shard has stopped. */
  async stopped(): Promise<void> {
    const { observer } = this.#setup;
    observer.wake();
    await observer.until(() => this.runner.runs.size === 0, {}, 'the shards').catch(() => {});
  }

  /** Resolves once the registry has nothing of this provider's, which may take until the next primary view. */
  async withdraw(): Promise<void> {
    const { channel, allocation } = this.#setup;
    await this.stopped();
    this.#withdrawing = true;
    await this.#writer.withdraw(() => {
      const claims = allocation().claims.flatMap(({ provider, key }) => (provider === this.id ? key : []));
      return { delete: channel.registry.peek(this.#offerKey) ? [this.#offerKey, ...claims] : claims };
    });
    this.#track(false);
  }

  get #offerKey(): string {
    return this.#setup.prefix + KEYS.offer + this.id;
  }

  get #draining(): boolean {
    return this.#setup.channel.draining || this.#setup.closing.aborted;
  }

  #isPlanned(shard: number): boolean {
    return this.#setup.allocation().planned[shard] === this.id && !this.#draining;
  }

  #isWanted(shard: number, token: number): boolean {
    return this.#setup.allocation().owners[shard]?.token === token && this.#isPlanned(shard);
  }

  #endUnwanted(): void {
    let reason: CoterieError | undefined;
    for (const [shard, run] of this.runner.runs) {
      if (run.ending || this.#isWanted(shard, run.token)) continue;
      reason ??= steppedDown(this.#draining ? 'Its member is draining' : 'The shard moves to another provider');
      this.runner.end(run, reason);
    }
  }

  #startWanted({ key, token }: Claim, { settled }: Allocation): void {
    const unused = this.#unused.get(key);
    if (!unused) return;
    for (const shard of unused.shards) {
      const wanted = () => this.#isWanted(shard, token);
      if (!unused.lease.valid || !wanted()) unused.shards.delete(shard);
      else if (settled) {
        unused.shards.delete(shard);
        this.runner.start(shard, token, unused.lease, wanted);
      }
    }
  }

  #newOffer({ candidates }: Allocation): Transaction | undefined {
    const { failures } = this.runner;
    const [first] = failures.values();
    const value: Offer = {
      id: this.id,
      count: this.#setup.count,
      draining: this.#draining,
      failing: failures.size,
      failure: first ? explain(first.error) : null,
    };
    const known = candidates.find(({ id }) => id === this.id);
    const current = known?.draining === value.draining && known.failing === value.failing;
    if (current && known.failure === value.failure) return undefined;
    return { put: [{ key: this.#offerKey, value, owned: true }] };
  }

  /**
   * Lets go of the shards that have stopped, and claims those that are free. One that stopped with its lease goes from
   * the old claim to the new in one write, so it stays here.
   */
  #newClaims(own: readonly Claim[], { owners, recounting }: Allocation, lease: Lease): Transaction | undefined {
    const { prefix, count } = this.#setup;
    const { runs, failures } = this.runner;
    const stopping = [...runs.keys()].some((shard) => !this.runner.termOf(shard) && runs.get(shard)?.running);
    if (stopping && this.#gathering) return undefined;

    const isKept = ({ key, token }: Claim, shard: number) =>
      runs.get(shard)?.token === token || this.#unused.get(key)?.shards.has(shard);
    const shrunk = own.flatMap((claim) => {
      const shards = claim.shards.filter((shard) => isKept(claim, shard));
      return shards.length < claim.shards.length ? [{ ...claim, shards }] : [];
    });
    const put = shrunk
      .filter(({ shards }) => shards.length > 0)
      .map(({ key, provider, count, shards, token }) => claimWrite(key, { provider, count, shards, token }));

    const shards: number[] = [];
    for (const [shard, owner] of recounting ? [] : owners.entries()) {
      const free = !owner || (owner.provider === this.id && !isKept(owner, shard));
      if (free && this.#isPlanned(shard) && !runs.has(shard) && !failures.get(shard)?.backingOff) shards.push(shard);
    }
    if (shards.length > 0) {
      const key = `${prefix}${KEYS.claim}${this.id}.${++this.#claimsMade}`;
      this.#unused.set(key, { lease, shards: new Set(shards) });
      put.push(claimWrite(key, { provider: this.id, count, shards, token: null }));
    }
    if (shrunk.length === 0 && shards.length === 0) return undefined;
    if (stopping) void this.#gather();
    return {
      // A claim that went with this member's place in the primary view must not come back with its old token.
      if: shrunk.map(({ key, version }) => ({ key, version })),
      put,
      delete: shrunk.filter(({ shards }) => shards.length === 0).map(({ key }) => key),
    };
  }

  async #gather(): Promise<void> {
    const { observer } = this.#setup;
    this.#gathering = true;
    await observer.pause(RELEASE_EVERY_MS);
    this.#gathering = false;
    observer.wake();
  }

  #checkCount({ count: inForce, candidates: [oldest] }: Allocation): void {
    const { channel, name, count } = this.#setup;
    if (inForce === this.#countInForce) return;
    this.#countInForce = inForce;
    if (inForce === undefined || inForce === count) return;
    const conflict = `The shards ${name} have the count ${count} here, but ${inForce} on ${oldest?.member.name}`;
    channel.logger.warn({ shards: name }, `${conflict}. None runs here while the oldest provider has another count`);
  }

  /** A drain waits from the first claim until the last is gone. */
  #track(busy: boolean): void {
    if (busy) this.#untrack ??= this.#setup.channel.track(`shards ${this.#setup.name}`);
    else {
      this.#untrack?.();
      this.#untrack = undefined;
    }
  }
}

const claimWrite = (key: string, value: ClaimRecord) => ({ key, value, owned: true });
