import type { Lease } from '../../channel/lease.ts';
import type { Member, View } from '../../channel/view.ts';
import { invalid, refuseUnknown } from '../../common/options.ts';
import type { Term } from '../../common/term.ts';
import { type WaitOptions, waitOf, within } from '../../common/wait.ts';
import { patiently } from '../patiently.ts';
import { type AnyChannel, Service } from '../service.ts';
import { HAND_OVER_MS, resignSingleton, setSingletonPolicy, whenHeld } from './control.ts';
import { type Policy, type PolicyOption, readPolicy } from './policy.ts';
import { Provider } from './provider.ts';
import { Queries } from './query.ts';
import { type Records, recordsOf, type SingletonKind } from './records.ts';
import { type Standing, survey } from './standing.ts';
import type { Lifecycle } from './tenure.ts';

/** With none of `start`, `stop` and `value`, the member only queries. */
export interface SingletonOptions<V = unknown> extends Lifecycle {
  /** What `getValue()` returns, on any member. It is called only between `start` and the signal. */
  value?: (() => V | Promise<V>) | undefined;
  /** That of the oldest provider counts, unless `setPolicy` has replaced it. */
  policy?: PolicyOption | undefined;
}

export interface SingletonEvents {
  /** Where it runs now. */
  provider: [member: Member | undefined];
  /** A quorum above 1 was reached, or lost. */
  quorum: [reached: boolean];
}

/** A service that any members provide, and exactly one runs. */
export class Singleton<V = unknown> extends Service<SingletonEvents> {
  readonly #kind: SingletonKind;
  readonly #provider: Provider | undefined;
  readonly #queries: Queries<V>;
  readonly #undo: (() => unknown)[] = [];
  #records: Records | undefined;
  #surveyed: { records: Records; view: View; standing: Standing } | undefined;
  #lease: Lease | undefined;
  #announced: Member | undefined;
  /** The sign of the number of providers less the quorum. */
  #margin = -1;
  #quorum = 1;

  constructor(channel: AnyChannel, name: string, options?: SingletonOptions<V>);
  /** @internal */
  constructor(channel: AnyChannel, name: string, options: SingletonOptions<V>, kind: SingletonKind);
  constructor(channel: AnyChannel, name: string, options: SingletonOptions<V> = {}, kind: SingletonKind = 'singleton') {
    super(channel, kind, name);
    checkOptions(options);
    const policy = readPolicy(options.policy ?? {});
    channel.requireQuorum();
    this.attach();
    this.#kind = kind;
    this.#queries = new Queries(channel, this.prefix);
    if (options.start || options.stop || options.value) {
      this.#provider = new Provider({
        ...policy,
        channel,
        prefix: this.prefix,
        label: `${kind} ${this.name}`,
        service: options,
        closing: this.closing,
        standing: this.#standing,
        refresh: this.#refresh,
      });
      this.#undo.push(this.#queries.serve(this.#provider, options.value?.bind(options)));
    }
    this.#follow();
    this.#provider?.reconcile(this.#standing());
    // Later, so that the caller can add its listeners first.
    queueMicrotask(this.#refresh);
  }

  /** Whether it runs here. It reads the clock, so it is right even on the first read after a pause. */
  get isPrimary(): boolean {
    return this.term !== undefined;
  }

  /** The term, while it runs here. */
  get term(): Term | undefined {
    const tenure = this.#provider?.tenure;
    return tenure?.active ? tenure.term : undefined;
  }

  /** Where it runs. Undefined on a member that is cut off, and so cannot know. */
  get primaryProvider(): Member | undefined {
    const { holder } = this.#standing();
    if (!this.channel.lease || (holder?.id === this.#provider?.id && !this.isPrimary)) return undefined;
    return holder?.member;
  }

  /** Oldest first. */
  get providers(): readonly Member[] {
    return this.#standing().providers;
  }

  /** The running provider's `value()`. It waits through a failover, and rejects with NOT_RUNNING if none is to come. */
  async getValue(options?: WaitOptions): Promise<V> {
    const { signal, timeoutMs } = waitOf(options);
    const { channel, prefix, name } = this;
    this.checkOpen();
    const limit = { signal, timeoutMs: timeoutMs ?? Math.max(HAND_OVER_MS, 5 * channel.failureTimeoutMs) };
    const ask = async (wait: { signal: AbortSignal }) => {
      for (;;) {
        await whenHeld(channel, prefix, name, this.#standing, wait);
        const answer = await this.#queries.ask(this.#standing, wait.signal);
        if (answer) return answer.value;
      }
    };
    return patiently(channel, limit, `the value of ${name}`, ask, this.closing);
  }

  /** Replaces the whole policy, quorum included, on every member. `null` restores the one in the code. */
  async setPolicy(policy: Policy | null, options?: WaitOptions): Promise<void> {
    this.checkOpen();
    await setSingletonPolicy(this.channel, this.name, policy, { ...waitOf(options), kind: this.#kind });
  }

  /** Makes the running provider hand over, wherever it is and whatever the policy says. Resolves once it has. */
  async resign(options?: WaitOptions): Promise<void> {
    this.checkOpen();
    await resignSingleton(this.channel, this.name, { ...waitOf(options), kind: this.#kind });
  }

  protected override async stop(): Promise<void> {
    const { channel } = this;
    const provider = this.#provider;
    const retired = (async () => {
      await provider?.retire();
      for (const undo of this.#undo) undo();
      this.#undo.length = 0;
    })();
    if (!provider) return;
    await within(channel.clock, { timeoutMs: HAND_OVER_MS }, `waiting for ${this.name} to stop`, provider.stopped());
    // Without a lease the others cannot be told now. They are once there is one.
    const { lease } = channel;
    if (lease && channel.state === 'connected') {
      await within(channel.clock, { signal: lease.signal }, 'withdrawing', retired).catch(() => {});
    }
  }

  #follow(): void {
    const { channel } = this;
    const refresh = this.#refresh;
    const onLease = (lease: Lease) => {
      lease.signal.addEventListener('abort', refresh);
      this.#lease = lease;
      refresh();
    };
    this.#lease = channel.lease;
    this.#lease?.signal.addEventListener('abort', refresh);
    channel.on('view', refresh).on('lease', onLease);
    this.#undo.push(
      () => channel.off('view', refresh).off('lease', onLease),
      () => this.#lease?.signal.removeEventListener('abort', refresh),
      channel.registry.watch(this.prefix, ({ key, entry, previous }) => {
        // A batch is applied whole before its first change is told, so the rest are known by then.
        const known = this.#records?.entries.find((other) => other.key === key);
        if (known?.version === entry?.version && entry?.version !== previous?.version) return;
        this.#records = undefined;
        refresh();
      }),
    );
  }

  readonly #standing = (): Standing => {
    const { registry, view } = this.channel;
    const following = this.#undo.length > 0;
    const records = (following && this.#records) || recordsOf(this.prefix, registry.peekAll(this.prefix));
    this.#records = records;
    if (this.#surveyed?.records !== records || this.#surveyed.view !== view) {
      this.#surveyed = { records, view, standing: survey(records, view) };
    }
    return this.#surveyed.standing;
  };

  readonly #refresh = (): void => {
    const standing = this.#standing();
    this.#provider?.reconcile(standing);
    if (this.closing.aborted) return;
    this.#announceQuorum(standing);
    this.#announceProvider();
  };

  #announceProvider(): void {
    const member = this.primaryProvider;
    if (member === this.#announced) return;
    this.#announced = member;
    const fields = { member: this.channel.self.name, [this.#kind]: this.name, provider: member?.name };
    this.channel.logger.info(fields, `${member?.name ?? 'Nobody'} is elected for the ${this.#kind} ${this.name}`);
    this.emit('provider', member);
  }

  #announceQuorum({ providers, quorum }: Standing): void {
    const [before, margin] = [this.#margin, Math.sign(providers.length - quorum)];
    const matters = quorum > 1 || this.#quorum > 1;
    this.#margin = margin;
    this.#quorum = quorum;
    if (margin === before || !matters) return;
    const { logger, self } = this.channel;
    const fields = { member: self.name, [this.#kind]: this.name, providers: providers.length, quorum };
    const subject = `The ${this.#kind} ${this.name}`;
    if (margin < 0) logger.warn(fields, `${subject} has lost its quorum, and runs nowhere`);
    else if (margin === 0 && quorum > 1) {
      logger.warn(fields, `${subject} has just reached its quorum of ${quorum}. It stops if one more provider goes`);
    } else if (before < 0) logger.info(fields, `${subject} has reached its quorum of ${quorum}`);
    if (margin < 0 || before < 0) this.emit('quorum', margin >= 0);
  }
}

function checkOptions(options: SingletonOptions): void {
  refuseUnknown('A singleton', options, ['start', 'stop', 'value', 'policy']);
  for (const key of ['start', 'stop', 'value'] as const) {
    if (options[key] !== undefined && typeof options[key] !== 'function') {
      throw invalid(`The option ${key} takes a function`);
    }
  }
}
