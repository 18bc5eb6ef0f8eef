// How the entries of maps expire, with no wall clock.
//
// An entry that expires has a second one, its lifetime, written in the same transaction. Every member counts that
// lifetime down on its own monotonic clock, from when it saw it, and then deletes both if they have not changed. So a
// failover loses no time, and nothing expires early.
//
// A member that joins or restarts has not seen the write. For its sake the registry holds a clock of the time that the
// cluster has run, which members advance every few seconds, and a long lifetime is rewritten once as a time on it.
import type { CallOptions, Entry, Transaction } from '../../channel/registry.ts';
import { hasCode } from '../../common/errors.ts';
import type { AnyChannel } from '../service.ts';

/** As long as `map/`, so that any key which fits for a value fits for its lifetime. */
const PREFIX = 'map:';
const CLOCK_KEY = `${PREFIX}clock`;
/** How often the clock is advanced. A member that crashes may take this much of the time with it. */
const ADVANCE_EVERY_MS = 5000;
/** The least time between two looks at all lifetimes. */
const LOOK_EVERY_MS = 250;
/** Each member leaves the work to older ones for this long, so that they do not all do it. */
const DEFER_MS = 2 * LOOK_EVERY_MS;
const MOST_DEFERRALS = 4;
const WRITES_AT_ONCE = 500;

/**
 * Of the lifetimes and the clock. The lifetime of `map/NAME/KEY` is `map:NAME/KEY`. It is `{ format, ttlMs }`, counted
 * from its write, or `{ format, until }`, a time on `map:clock`: the milliseconds for which members have run.
 */
const FORMAT = 1;

/** How long an entry lasts from its write, or until when on the cluster's clock. */
type Lifetime = { readonly format: number } & ({ readonly ttlMs: number } | { readonly until: number });

interface Countdown {
  /** That of the lifetime. */
  readonly version: number;
  /** On this member's monotonic clock. */
  readonly dueAt: number;
  /** Whether the lifetime is a time on the cluster's clock. */
  readonly dated: boolean;
}

const lifetimeKey = (key: string) => PREFIX + key.slice(PREFIX.length);
const valueKey = (key: string) => `map/${key.slice(PREFIX.length)}`;
const expiries = new WeakMap<AnyChannel, Expiry>();

/** Writes a value with its lifetime, or with none if that is Infinity. */
export function putting(key: string, value: unknown, ttlMs: number): Transaction {
  if (ttlMs === Infinity) return { put: [{ key, value }], delete: [lifetimeKey(key)] };
  const lifetime = { key: lifetimeKey(key), value: { format: FORMAT, ttlMs } satisfies Lifetime };
  return { put: [{ key, value }, lifetime] };
}

/** Deletes a value with its lifetime. */
export function deleting(key: string): Transaction {
  return { delete: [key, lifetimeKey(key)] };
}

/** Deletes the entries of all maps as they come due. It lasts from a channel's first map until the channel closes. */
export class Expiry {
  readonly #channel: AnyChannel;
  /** By the key of the value. */
  readonly #countdowns = new Map<string, Countdown>();
  /** The cluster's clock, and when this member first saw it at that. */
  #clock: { ms: number; version: number | undefined; seenAt: number };
  #timer: { at: number; cancel(): void } | undefined;
  #busy = false;

  /** The one that all maps of this channel share. */
  static of(channel: AnyChannel): Expiry {
    const expiry = expiries.get(channel) ?? new Expiry(channel);
    expiries.set(channel, expiry);
    return expiry;
  }

  private constructor(channel: AnyChannel) {
    const { registry, clock } = channel;
    this.#channel = channel;
    this.#clock = { ms: 0, version: undefined, seenAt: clock.now() };
    registry.watchBatches(PREFIX, (changes) => this.#onChanges(changes));
    this.#onChanges(registry.peekAll(PREFIX).map((entry) => ({ key: entry.key, entry })));
    channel.once('close', () => this.#timer?.cancel());
    if (channel.state !== 'closing') channel.attach({ close: () => this.#saveTime() });
  }

  /** Deletes this entry if it is due. A member's calls apply in order, so its next one does not find the entry. */
  settle(key: string): void {
    const countdown = this.#countdowns.get(key);
    if (!countdown || countdown.dueAt > this.#channel.clock.now()) return;
    // If this fails, so does the call that follows it.
    this.#channel.registry.transact(removal(key, countdown)).catch(() => {});
  }

  /** Whether the time of any entry is up. */
  get anyDue(): boolean {
    return this.#earliest <= this.#channel.clock.now();
  }

  /** Deletes all entries that have been due for this long. */
  async settleAll(wait: () => CallOptions | undefined, forMs = 0): Promise<void> {
    const time = this.#channel.clock.now() - forMs;
    await this.#writeEach(({ dueAt }) => dueAt <= time, removal, wait);
  }

  /** Deletes the lifetime of an entry that has been deleted. One that stays behind goes when it is due. */
  forget(key: string): void {
    if (!this.#countdowns.has(key)) return;
    this.#channel.registry.transact({ if: [{ key, version: undefined }], ...deleting(key) }).catch(() => {});
  }

  #onChanges(changes: Iterable<{ key: string; entry: Entry | undefined }>): void {
    const now = this.#channel.clock.now();
    const { value: ms = 0, version } = this.#channel.registry.peek<number>(CLOCK_KEY) ?? {};
    if (version !== this.#clock.version || ms !== this.#clock.ms) this.#clock = { ms, version, seenAt: now };
    let earliest = Infinity;
    for (const { key, entry } of changes) {
      if (key === CLOCK_KEY) continue;
      const lifetime = entry?.value as Lifetime | undefined;
      // One of a later format is left to the members that can read it, so that nothing expires early.
      if (entry && lifetime?.format === FORMAT) {
        const dated = 'until' in lifetime;
        const dueAt = dated ? this.#clock.seenAt + lifetime.until - ms : now + lifetime.ttlMs;
        this.#countdowns.set(valueKey(key), { version: entry.version, dueAt, dated });
        earliest = Math.min(earliest, dueAt);
      } else this.#countdowns.delete(valueKey(key));
    }
    this.#wakeFor(earliest);
  }

  #wakeFor(dueAt: number): void {
    const { clock, state } = this.#channel;
    if (this.#busy || this.#countdowns.size === 0 || state === 'closed') return;
    const at = Math.min(dueAt, this.#clock.seenAt + ADVANCE_EVERY_MS) + this.#deferMs;
    if (this.#timer && this.#timer.at <= Math.max(at, clock.now() + LOOK_EVERY_MS)) return;
    const delayMs = Math.max(at - clock.now(), LOOK_EVERY_MS);
    this.#timer?.cancel();
    this.#timer = { at: clock.now() + delayMs, cancel: clock.after(delayMs, () => void this.#look()) };
  }

  async #look(): Promise<void> {
    const { clock, lease, logger } = this.#channel;
    const wait = () => ({ signal: lease?.signal });
    this.#timer = undefined;
    this.#busy = true;
    try {
      if (lease) await this.settleAll(wait, this.#deferMs);
      const stale = clock.now() >= this.#clock.seenAt + ADVANCE_EVERY_MS + this.#deferMs;
      if (lease && stale) await this.#advance(wait, ADVANCE_EVERY_MS);
    } catch (err) {
      const level = !lease?.valid || hasCode(err, 'NOT_APPLIED', 'OUTCOME_UNKNOWN', 'CLOSED') ? 'debug' : 'error';
      logger[level]({ err }, 'The expiry of map entries could not write to the registry, and will try again');
    }
    this.#busy = false;
    this.#wakeFor(this.#earliest);
  }

  /** Advances the clock, and dates the lifetimes that have more than `leastLeftMs` to go. */
  async #advance(wait: () => CallOptions | undefined, leastLeftMs: number): Promise<void> {
    const { registry, clock } = this.#channel;
    // Counted from when the last reading was seen until the next is sent, so the clock can only be slow.
    const sentAt = clock.now();
    const ms = this.#clock.ms + Math.floor(sentAt - this.#clock.seenAt);
    const version = await registry.compareAndSet(CLOCK_KEY, this.#clock.version, ms, wait());
    if (version === undefined) return;
    const dating = (key: string, countdown: Countdown): Transaction => ({
      if: [
        { key: CLOCK_KEY, version },
        { key: lifetimeKey(key), version: countdown.version },
      ],
      put: [
        {
          key: lifetimeKey(key),
          value: { format: FORMAT, until: ms + Math.ceil(countdown.dueAt - sentAt) } satisfies Lifetime,
        },
      ],
    });
    await this.#writeEach(({ dated, dueAt }) => !dated && dueAt > sentAt + leastLeftMs, dating, wait);
  }

  /** Without this, nothing would expire where processes live for less than `ADVANCE_EVERY_MS`. */
  async #saveTime(): Promise<void> {
    const { lease, failureTimeoutMs, clock } = this.#channel;
    if (!lease || this.#countdowns.size === 0) return;
    const endsAt = clock.now() + failureTimeoutMs;
    await this.#advance(() => ({ signal: lease.signal, timeoutMs: Math.max(0, endsAt - clock.now()) }), -Infinity);
  }

  async #writeEach(
    wanted: (countdown: Countdown) => boolean,
    write: (key: string, countdown: Countdown) => Transaction,
    wait: () => CallOptions | undefined,
  ): Promise<void> {
    const chosen: [string, Countdown][] = [];
    for (const pair of this.#countdowns) if (wanted(pair[1])) chosen.push(pair);
    for (let from = 0; from < chosen.length; from += WRITES_AT_ONCE) {
      const some = chosen.slice(from, from + WRITES_AT_ONCE).filter(([key, was]) => this.#countdowns.get(key) === was);
      await Promise.all(some.map((pair) => this.#channel.registry.transact(write(...pair), wait())));
    }
  }

  get #earliest(): number {
    let earliest = Infinity;
    for (const { dueAt } of this.#countdowns.values()) earliest = Math.min(earliest, dueAt);
    return earliest;
  }

  get #deferMs(): number {
    const { view, self } = this.#channel;
    const place = view.members.findIndex(({ id }) => id === self.id);
    return DEFER_MS * Math.min(Math.max(place, 0), MOST_DEFERRALS);
  }
}

function removal(key: string, { version }: Countdown): Transaction {
  return { if: [{ key: lifetimeKey(key), version }], ...deleting(key) };
}
