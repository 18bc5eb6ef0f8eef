import type { Entry, RegistryChange } from '../channel/registry.ts';
import type { Member } from '../channel/view.ts';
import { hasCode } from '../common/errors.ts';
import { sleep } from '../common/wait.ts';
import { Observer } from '../services/observer.ts';
import type { AnyChannel } from '../services/service.ts';
import { type ConfigRevision, revisionOf } from './config/config.ts';
import { currentRevision } from './config/history.ts';
import { KEYS } from './keys.ts';
import type { ElectionHost, ElectionState } from './master/election.ts';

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
  /** Of its management interface, while it is master. */
  readonly url: string | undefined;
}

/** A host's record, with its member's id and name. */
export interface Host extends HostRecord, ElectionHost {}

/** A stamp is the version of a registry entry. Unlike a revision or a hash, it never comes twice. */
export interface CommittedConfig extends ConfigRevision {
  readonly stamp: number;
}

/** All that the registry says of the domain at one moment. */
export interface DomainState extends ElectionState<Host> {
  readonly self: Host | undefined;
  readonly seat: Entry | undefined;
  readonly config: CommittedConfig;
  /** All content that the candidates keep, by hash. */
  readonly catalogue: ReadonlyMap<string, { readonly size: number; readonly stamp: number }>;
}

/** The host that has the seat, once it is ready to act as master. */
export function servingMaster({ hosts, incumbent, seat }: DomainState): Host | undefined {
  return hosts.find(({ id, serving }) => id === incumbent && serving === seat?.version);
}

/** The domain as this member's copy of the registry shows it, and a way to wait for it to change. */
export class DomainWatcher {
  readonly channel: AnyChannel;
  /** Fires when the host closes. */
  readonly closing: AbortSignal;
  /** Follows the domain's keys. The host closes it once it has given up its seat. */
  readonly observer: Observer;
  /** Members that may yet announce themselves, and until when. */
  readonly #expected = new Map<string, number>();
  #domain: DomainState | undefined;
  #config: CommittedConfig | undefined;
  #lastVoters: readonly string[] | undefined;

  /** `onChange` is called soon after anything that the domain's state depends on has changed. */
  constructor(channel: AnyChannel, closing: AbortSignal, onChange: () => void) {
    this.channel = channel;
    this.closing = closing;
    this.observer = new Observer(channel, KEYS.all, {
      onBatch: (changes) => this.#onBatch(changes),
      onChange: () => closing.aborted || onChange(),
    });
    const onView = () => this.#expect(channel.view.joined);
    const onLease = () => this.#expect(channel.view.members);
    channel.on('view', onView).on('lease', onLease);
    closing.addEventListener('abort', () => channel.off('view', onView).off('lease', onLease));
    onLease();
  }

  /** The voters of this member's last primary view, or else those of its option. */
  get lastVoters(): readonly string[] {
    return this.#lastVoters ?? this.channel.voters ?? [];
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
  wake(): void {
    this.observer.wake();
  }

  /** Resolves to the first truthy thing that `find` sees under a lease. Rejects with the signal's reason. */
  async until<T>(find: (domain: DomainState) => T, signal = this.closing): Promise<NonNullable<Exclude<T, false>>> {
    let found: T | undefined;
    const holds = () => {
      const { current } = this;
      found = current && find(current);
      return Boolean(found);
    };
    await this.observer.until(holds, { signal }, 'the domain').catch((error) => {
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

  #onBatch(changes: Iterable<RegistryChange>): void {
    for (const { key, entry } of changes) {
      if (key === KEYS.config) this.#config = undefined;
      if (entry?.owner) this.#expected.delete(entry.owner);
    }
    this.#domain = undefined;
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
    if (voters.length > 0) this.#lastVoters = voters;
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
      // A host withdraws its record only once it has stopped being master.
      incumbent: seat?.owner && registry.peek(KEYS.host(seat.owner)) ? seat.owner : undefined,
      config: this.#config,
      stamp: this.#config.stamp,
      catalogue: new Map(
        items.map(({ key, value, version }) => [key.slice(prefix.length), { ...value, stamp: version }]),
      ),
    };
  }

  #readConfig(): CommittedConfig {
    const { revision, text, stamp } = currentRevision(this.channel.registry);
    return { ...revisionOf(revision, text), stamp };
  }
}
