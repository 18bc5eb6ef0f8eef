import type { Member } from '../../channel/view.ts';
import { invalid, refuseUnknown } from '../../common/options.ts';
import type { Term } from '../../common/term.ts';
import { type WaitOptions, waitOf, withDeadline } from '../../common/wait.ts';
import { Observer } from '../observer.ts';
import { HAND_OVER_MS, retire } from '../seat/retire.ts';
import type { Lifecycle } from '../seat/running-term.ts';
import { type AnyChannel, type Roster, Service } from '../service.ts';
import { resignSingleton, setSingletonPolicy, whenHeld } from './control.ts';
import { type Placement, survey } from './placement.ts';
import { type Policy, type PolicyOption, readPolicy } from './policy.ts';
import { Provider } from './provider.ts';
import { Queries } from './query.ts';
import { type Records, recordsOf, type SingletonKind } from './records.ts';

/** With none of `start`, `stop` and `value`, the member only queries. */
export interface SingletonOptions<V = unknown> extends Lifecycle {
  /** What `getValue()` returns, on any member. It is called only between `start` and the signal. */
  value?: (() => V | Promise<V>) | undefined;
  /** That of the oldest provider counts, unless `setPolicy` has replaced it. */
  policy?: PolicyOption | undefined;
}

/** The events of a `Singleton`, with their listeners' arguments. */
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
  readonly #observer: Observer;
  readonly #stopAnswering: (() => void) | undefined;
  #records: Records | undefined;
  #surveyed: (Roster & { records: Records; placement: Placement }) | undefined;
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
    const onBatch = () => {
      this.#records = undefined;
    };
    this.#observer = new Observer(channel, this.prefix, { onBatch, onChange: () => this.#refresh() });
    if (options.start || options.stop || options.value) {
      this.#provider = new Provider({
        ...policy,
        channel,
        prefix: this.prefix,
        label: `${kind} ${this.name}`,
        service: options,
        closing: this.closing,
        placement: this.#placement,
        observer: this.#observer,
      });
      this.#stopAnswering = Queries.of(channel).serve(this.#provider.seat, options.value?.bind(options));
      this.#provider.seat.review();
    }
    // Later, so that the caller can add its listeners first.
    this.#observer.wake();
  }

  /** Whether it runs here. It reads the clock, so it is right even on the first read after a pause. */
  get isPrimary(): boolean {
    return this.term !== undefined;
  }

  /** The term, while it runs here. */
  get term(): Term | undefined {
    return this.#provider?.seat.term;
  }

  /** Where it runs. Undefined on a member that is cut off, and so cannot know. */
  get primaryProvider(): Member | undefined {
    const { holder } = this.#placement();
    if (!this.channel.lease || (holder?.id === this.#provider?.seat.id && !this.isPrimary)) return undefined;
    return holder?.member;
  }

  /** Oldest first. */
  get providers(): readonly Member[] {
    return this.#placement().providers;
  }

  /**
   * The running provider's `value()`. It waits through a failover, and rejects with NOT_RUNNING if none is to come.
   * By default it gives up after 30 s or five failure time-outs, whichever is longer.
   */
  async getValue(options?: WaitOptions): Promise<V> {
    const { signal, timeoutMs } = waitOf(options);
    const { channel, prefix, name } = this;
    this.checkOpen();
    const limit = { signal, timeoutMs: timeoutMs ?? Math.max(HAND_OVER_MS, 5 * channel.failureTimeoutMs) };
    const ask = async (wait: { signal: AbortSignal }) => {
      for (;;) {
        await whenHeld(channel, this.#observer, prefix, name, this.#placement, wait);
        const answer = await Queries.of(channel).ask(this.#observer, this.#placement, wait.signal);
        if (answer) return answer.value as V;
      }
    };
    return channel.awaited(withDeadline(channel, limit, `the value of ${name}`, ask, this.closing));
  }

  /** Replaces the whole policy, quorum included, on every member. `null` restores the one in the code. */
  async setPolicy(policy: Policy | null, options?: WaitOptions): Promise<void> {
    this.checkOpen();
    await setSingletonPolicy(this.channel, this.name, policy, { ...waitOf(options), kind: this.#kind });
  }

  /**
   * Makes the running provider hand over, wherever it is and whatever the policy says. Resolves once it has. Like one
   * that failed to start, it is then passed over even if it is preferred, until the running provider goes, a policy is
   * set, or all others have had their turn. An only provider starts again, with a new token.
   */
  async resign(options?: WaitOptions): Promise<void> {
    this.checkOpen();
    await resignSingleton(this.channel, this.name, { ...waitOf(options), kind: this.#kind });
  }

  protected override async stop(): Promise<void> {
    const provider = this.#provider;
    const withdrawn = (async () => {
      await provider?.withdraw();
      this.#stopAnswering?.();
      this.#observer.close();
    })();
    if (provider) await retire(this.channel, this.name, provider.seat.stopped(), withdrawn);
  }

  readonly #placement = (): Placement => {
    const { registry, view, blocked } = this.channel;
    const records = (this.#observer.open && this.#records) || recordsOf(this.prefix, registry.peekAll(this.prefix));
    this.#records = records;
    if (this.#surveyed?.records !== records || this.#surveyed.view !== view || this.#surveyed.blocked !== blocked) {
      this.#surveyed = { records, view, blocked, placement: survey(records, this.channel) };
    }
    return this.#surveyed.placement;
  };

  #refresh(): void {
    this.#provider?.seat.review();
    if (this.closing.aborted) return;
    this.#announceQuorum(this.#placement());
    this.#announceProvider();
  }

  #announceProvider(): void {
    const member = this.primaryProvider;
    if (member === this.#announced) return;
    this.#announced = member;
    const fields = { member: this.channel.self.name, [this.#kind]: this.name, provider: member?.name };
    this.channel.logger.info(fields, `${member?.name ?? 'Nobody'} is elected for the ${this.#kind} ${this.name}`);
    this.emit('provider', member);
  }

  #announceQuorum({ providers, quorum }: Placement): void {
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
