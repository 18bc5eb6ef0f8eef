import type { Entry } from '../channel/registry.ts';
import type { Member } from '../channel/view.ts';
import { CoterieError, hasCode } from '../common/errors.ts';
import { Conditions, sleep } from '../common/wait.ts';
import type { AnyChannel } from '../services/service.ts';
import { type ConfigRevision, revisionOf } from './config/config.ts';
import { FORMAT } from './copy/copy-file.ts';
import type { ElectionHost, ElectionState } from './master/election.ts';

/** The domain's entries in the registry. docs/domain.md has their formats. */
export const KEYS = {
  all: 'domain/',
  config: 'domain/config',
  seat: 'domain/seat',
  host: (id: string) => `domain/hosts/${id}`,
  content: (hash: string) => `domain/content/${hash}`,
  pushed: (fingerprint: string) => `domain/pushed/${fingerprint}`,
};

/** In failure time-outs: how long an election waits for a voter that has joined to say what it is. */
const ANNOUNCE_TIMEOUTS = 2;

/** What a host says of itself. */
export interface HostRecord extends Omit<ElectionHost, 'id' | 'name'> {
  /** The revision that it runs on. */
  readonly revision: number | undefined;
  /** The stamps of the content that it holds. Undefined while it is still checking its files. */
  readonly holds: readonly number[] | undefined;
  /** The stamps of the content that its disk would not take. */
  readonly rejects: readonly number[];
  /** The stamp of the seat, once it is ready to act as master. */
  readonly serving: number | undefined;
  readonly url: string | undefined;
}

export interface Host extends HostRecord, ElectionHost {}

/** A stamp is the version of a registry entry. Unlike a revision or a hash, it never comes twice. */
export interface CommittedConfig extends ConfigRevision {
  readonly stamp: number;
}

export interface DomainState extends ElectionState<Host> {
  readonly self: Host | undefined;
  readonly seat: Entry | undefined;
  readonly config: CommittedConfig;
  /** All content that the candidates keep, by hash. */
  readonly catalogue: ReadonlyMap<string, { readonly size: number; readonly stamp: number }>;
}

export const configEntry = (revision: number, text: string) => ({
  key: KEYS.config,
  value: { format: FORMAT, revision, text },
});

/** The domain as this member's copy of the registry shows it, and a way to wait for it to change. */
export class DomainWatcher {
  readonly channel: AnyChannel;
  /** Fires when the host closes. */
  readonly closing: AbortSignal;
  readonly #conditions: Conditions;
  readonly #onChange: () => void;
  /** Members that may yet announce themselves, and until when. */
  readonly #expected = new Map<string, number>();
  #domain: DomainState | undefined;
  #config: CommittedConfig | undefined;
  #waking = false;

  constructor(channel: AnyChannel, closing: AbortSignal, onChange: () => void) {
    this.channel = channel;
    this.closing = closing;
    this.#conditions = new Conditions(channel.clock);
    this.#onChange = onChange;
    const onView = () => this.#expect(channel.view.joined);
    const onLease = () => {
      channel.lease?.signal.addEventListener('abort', this.wake, { signal: closing });
      this.#expect(channel.view.members);
    };
    const unwatch = channel.registry.watch(KEYS.all, ({ key, entry }) => {
      if (key === KEYS.config) this.#config = undefined;
      if (entry?.owner) this.#expected.delete(entry.owner);
      this.#invalidate();
    });
    channel.on('view', onView).on('lease', onLease);
    closing.addEventListener('abort', () => {
      unwatch();
      channel.off('view', onView).off('lease', onLease);
    });
    onLease();
  }

  /** Committed, but without a lease it may be out of date. */
  get latest(): DomainState {
    this.#domain ??= this.#read();
    return this.#domain;
  }

  /** Undefined without a lease. */
  get current(): DomainState | undefined {
    return this.channel.lease && !this.closing.aborted ? this.latest : undefined;
  }

  /** Has everything that waits look again, once the changes of this turn are all in. */
  readonly wake = (): void => {
    if (this.#waking) return;
    this.#waking = true;
    queueMicrotask(() => {
      this.#waking = false;
      if (!this.closing.aborted) this.#onChange();
      this.#conditions.check();
    });
  };

  /** Resolves to the first truthy thing that `find` sees under a lease. Rejects with the signal's reason. */
  async until<T>(find: (domain: DomainState) => T, signal = this.closing): Promise<NonNullable<Exclude<T, false>>> {
    let found: T | undefined;
    const holds = () => {
      const { current } = this;
      found = current && find(current);
      return Boolean(found);
    };
    await this.#conditions.until(holds, { signal }, 'the domain').catch((error) => {
      throw signal.aborted ? signal.reason : error;
    });
    return found as NonNullable<Exclude<T, false>>;
  }

  /** Repeats `step` until the host closes. A registry operation that a failover swallowed is no reason to stop. */
  async repeat(step: () => Promise<unknown>, signal = this.closing): Promise<void> {
    const { clock, failureTimeoutMs } = this.channel;
    while (!signal.aborted) {
      try {
        await step();
      } catch (error) {
        if (signal.aborted) return;
        if (!hasCode(error, 'NOT_APPLIED', 'OUTCOME_UNKNOWN')) throw error;
        await sleep(clock, failureTimeoutMs / 8, signal);
      }
    }
  }

  #expect(members: readonly Member[]): void {
    const { clock, failureTimeoutMs, registry } = this.channel;
    const graceMs = ANNOUNCE_TIMEOUTS * failureTimeoutMs;
    const deadline = clock.now() + graceMs;
    const silent = members.filter(({ id }) => !registry.peek(KEYS.host(id)));
    for (const { id } of silent) this.#expected.set(id, deadline);
    this.#invalidate();
    if (silent.length === 0) return;
    void sleep(clock, graceMs, this.closing).then(() => {
      for (const { id } of silent) if (this.#expected.get(id) === deadline) this.#expected.delete(id);
      this.#invalidate();
    });
  }

  #invalidate(): void {
    this.#domain = undefined;
    this.wake();
  }

  #read(): DomainState {
    const { registry, view, self } = this.channel;
    const voters = this.channel.status().voters?.map(({ name }) => name) ?? [];
    const hosts = view.members.flatMap(({ id, name }) => {
      const record = registry.peek<HostRecord>(KEYS.host(id))?.value;
      return record ? [{ ...record, id, name }] : [];
    });
    const seat = registry.peek(KEYS.seat);
    const prefix = KEYS.content('');
    const items = registry.peekAll<{ size: number }>(prefix);
    this.#config ??= this.#readConfig();
    return {
      voters,
      hosts,
      self: hosts.find(({ id }) => id === self.id),
      awaited: view.members.flatMap(({ id, name }) => (this.#expected.has(id) && voters.includes(name) ? [name] : [])),
      seat,
      // A host withdraws only once it has stopped being master, and its seat is then free.
      incumbent: seat?.owner && registry.peek(KEYS.host(seat.owner)) ? seat.owner : undefined,
      config: this.#config,
      stamp: this.#config.stamp,
      catalogue: new Map(
        items.map(({ key, value, version }) => [key.slice(prefix.length), { ...value, stamp: version }]),
      ),
    };
  }

  #readConfig(): CommittedConfig {
    const entry = this.channel.registry.peek<ReturnType<typeof configEntry>['value']>(KEYS.config);
    const { format, revision, text } = entry?.value ?? configEntry(0, '{}').value;
    if (format > FORMAT) {
      throw new CoterieError('DOMAIN_REFUSED', `The domain has format ${format}, and this release reads ${FORMAT}`);
    }
    return { ...revisionOf(revision, text), stamp: entry?.version ?? 0 };
  }
}
