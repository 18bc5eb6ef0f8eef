import { systemClock } from '../common/clock.ts';
import { CoterieError } from '../common/errors.ts';
import type { Term } from '../common/term.ts';
import { checkWait, onGiveUp, sleep, type WaitOptions, within } from '../common/wait.ts';
import { Connection } from './connection.ts';
import { loadDriver } from './driver.ts';
import { describe, isMissingDatabase, isMissingTable, isRefusal } from './failures.ts';
import { beatMs, Lease, showsMaster, Vigil } from './lease.ts';
import { type DatabaseLockOptions, readOptions, type Settings } from './options.ts';
import { type Claim, LockTable, type Row } from './table.ts';

/** Behind a pooler no notice of a release arrives, so a standby has to look. */
const POOLED_POLL_MS = 25;
const LONGEST_POLL_MS = 1000;
const STANDBY_PATIENCE_MS = 5000;
const CLOSE_PATIENCE_MS = 2000;

interface Waiter {
  /** It has `timeoutMs: 0`. */
  readonly once: boolean;
  /** The row as it first saw it. */
  first?: Row;
  resolve(term: Term): void;
  reject(error: CoterieError): void;
}

/**
 * Makes one instance master and the rest standbys, through a row in PostgreSQL. It needs no channel.
 *
 * The master renews its row twenty times in a lease, and its term ends 1.1 leases after it sent the last renewal that
 * was confirmed. A standby takes over once it has seen the row unchanged for 1.15 leases. Each measures on its own
 * monotonic clock. To ride out a whole lease, connecting and renewing must fit in a twentieth of it, and a master may
 * take half a lease to notice that a silent outage is over.
 *
 * A new token is above the row's, the sequence `<table>_tokens` and every token that the instance has seen, and is at
 * least the server's clock in microseconds. Any one of them keeps tokens rising. A row's token above 2^52 is ignored.
 */
export class DatabaseLock implements AsyncDisposable {
  /** @internal The holder stops this long before its term would end, so the last try to renew comes that much sooner. */
  stopsEarlyMs = 0;
  readonly #settings: Settings;
  readonly #vigil: Vigil;
  readonly #waiters = new Set<Waiter>();
  #connection: Connection | undefined;
  #lease: Lease | undefined;
  #running: Promise<void> | undefined;
  #closing: Promise<void> | undefined;
  #closed = false;
  /** Cuts a standby's pause short. */
  #alarm = new AbortController();
  #inOutage = false;

  constructor(options: DatabaseLockOptions) {
    this.#settings = readOptions(options);
    this.#vigil = new Vigil(this.#settings.leaseMs);
  }

  /** Reads the clock, so the first read after a pause is already false. */
  get isLeader(): boolean {
    return this.remainingMs > 0;
  }

  /** How long from now no other instance can be master, even if the database never answers again; 0 without a term. */
  get remainingMs(): number {
    return this.#lease?.remainingMs() ?? 0;
  }

  /** The current term, while this instance is master. */
  get term(): Term | undefined {
    return this.isLeader ? this.#lease?.term : undefined;
  }

  /**
   * Waits as a standby, also while the database is down. On the master it returns the current term. With `timeoutMs: 0`
   * it tries once: it waits for no master and no outage, but does wait out a lease that nobody renews.
   */
  async acquire(options: WaitOptions = {}): Promise<Term> {
    const what = `the lock "${this.#settings.clusterName}"`;
    checkWait(options, what);
    const { term } = this;
    if (term) return term;
    if (this.#closed) throw closed();

    let disarm = () => {};
    return new Promise<Term>((resolve, reject) => {
      const once = options.timeoutMs === 0;
      const waiter = { once, resolve, reject };
      this.#waiters.add(waiter);
      disarm = onGiveUp(systemClock, once ? { signal: options.signal } : options, what, (error) => {
        this.#waiters.delete(waiter);
        this.#alarm.abort();
        reject(error);
      });
      this.#running ??= this.#run();
    }).finally(disarm);
  }

  /** Ends the term and hands the lock over at once, so stop the guarded work first. */
  async close(): Promise<void> {
    this.#closed = true;
    this.#lease?.end(closed());
    this.#answer((waiter) => waiter.reject(closed()));
    this.#alarm.abort();
    this.#closing ??= this.#finish();
    await this.#closing;
  }

  /** Calls `close()`, for `await using`. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #finish(): Promise<void> {
    const running = this.#running ?? Promise.resolve();
    await within(systemClock, { timeoutMs: CLOSE_PATIENCE_MS }, 'the database', running).catch(() => {});
    this.#connection?.close();
    await running;
  }

  /** Runs while somebody waits for the lock or holds it. */
  async #run(): Promise<void> {
    try {
      const driver = await loadDriver('DatabaseLock');
      const connection = new Connection(driver, { connectionString: this.#settings.url }, (clusterName) => {
        if (clusterName === this.#settings.clusterName) this.#alarm.abort();
      });
      this.#connection = connection;
      const table = new LockTable(driver, connection, this.#settings);
      while (this.#waiters.size > 0) await this.#takeTurn(connection, table);
    } catch (error) {
      this.#answer((waiter) => waiter.reject(error as CoterieError));
    }
    this.#connection?.drop();
    this.#running = undefined;
  }

  /** Competes once, and pauses. */
  async #takeTurn(connection: Connection, table: LockTable): Promise<void> {
    const pollMs = Math.min(beatMs(this.#settings.leaseMs), LONGEST_POLL_MS);
    this.#alarm = new AbortController();
    let pauseMs = pollMs;
    try {
      pauseMs = await this.#compete(table).catch(async (failure) => {
        await table.repair(failure, STANDBY_PATIENCE_MS);
        return pollMs;
      });
      pauseMs = Math.min(pauseMs, pollMs, connection.listening ? Infinity : POOLED_POLL_MS);
    } catch (cause) {
      if (isRefusal(cause)) {
        const error = new CoterieError('DATABASE', `The database refused the lock: ${describe(cause)}`, { cause });
        this.#answer((waiter) => waiter.reject(error));
      } else {
        this.#noteOutage(cause);
        this.#turnAway(`the database cannot be reached: ${describe(cause)}`, () => true);
      }
    }
    if (pauseMs > 0 && this.#waiters.size > 0) await sleep(systemClock, pauseMs, this.#alarm.signal);
  }

  /** Looks at the row once, and serves a whole term if the lock is to be had. Returns the time until it may be. */
  async #compete(table: LockTable): Promise<number> {
    const row = await table.read(STANDBY_PATIENCE_MS);
    this.#noteAnswer();
    if (!row || this.#waiters.size === 0) return Infinity;
    const waitMs = this.#vigil.observe(row);
    if (waitMs > 0) {
      this.#turnAway(`${row.holder} holds it`, ({ first }) => showsMaster(row, first));
      for (const waiter of this.#waiters) waiter.first ??= row;
      return waitMs;
    }

    const sentAt = systemClock.now();
    const claim = await table.take(row.version, this.#vigil.highestToken, STANDBY_PATIENCE_MS);
    if (!claim) return Infinity;
    this.#vigil.highestToken = claim.token;
    await this.#serve(table, claim, sentAt);
    return 0;
  }

  async #serve(table: LockTable, claim: Claim, sentAt: number): Promise<void> {
    const lease = new Lease(claim.token, this.#settings.leaseMs, sentAt);
    if (this.#waiters.size === 0 || lease.remainingMs() === 0) {
      lease.lose('it came too late');
      return table.release(claim, STANDBY_PATIENCE_MS);
    }
    this.#lease = lease;
    this.#log('info', `Became master with token ${claim.token}`);
    this.#answer((waiter) => waiter.resolve(lease.term));
    const lastClaim = await this.#keep(table, lease, claim, sentAt);

    // After a loss the holder may still be stopping, so the others are left to wait out the lease.
    const reason: CoterieError = lease.term.signal.reason;
    if (reason.code !== 'CLOSED') return this.#log('warn', reason.message);
    await table.release(lastClaim, CLOSE_PATIENCE_MS).catch((error) => {
      this.#log('warn', `The lock was not released, so the next master waits out the lease: ${describe(error)}`);
    });
  }

  /** Renews until the term ends. Returns the claim as it was last confirmed in time. */
  async #keep(table: LockTable, lease: Lease, claim: Claim, sentAt: number): Promise<Claim> {
    const { signal } = lease.term;
    for (;;) {
      const intervalMs = beatMs(this.#settings.leaseMs) / (this.#inOutage ? 4 : 1);
      await sleep(systemClock, sentAt + intervalMs - systemClock.now(), signal);
      if (lease.remainingMs() === 0) return claim;
      sentAt = systemClock.now();
      try {
        const renewed = await table.renew(claim, lease.patienceMs(this.stopsEarlyMs));
        this.#noteAnswer();
        if (!renewed) lease.lose('its row was changed or removed');
        else if (lease.extend(sentAt)) claim = renewed;
      } catch (error) {
        if (isMissingTable(error) || isMissingDatabase(error)) lease.lose(describe(error));
        else this.#noteOutage(error);
      }
    }
  }

  #answer(settle: (waiter: Waiter) => void): void {
    for (const waiter of this.#waiters) settle(waiter);
    this.#waiters.clear();
  }

  /** Ends the wait of some of those that try only once. */
  #turnAway(why: string, applies: (waiter: Waiter) => boolean): void {
    for (const waiter of [...this.#waiters].filter((one) => one.once && applies(one))) {
      this.#waiters.delete(waiter);
      waiter.reject(new CoterieError('TIMEOUT', `Gave up on the lock "${this.#settings.clusterName}": ${why}`));
    }
  }

  #noteOutage(error: unknown): void {
    if (!this.#inOutage && !this.#closed) this.#log('warn', `Waiting for the database: ${describe(error)}`);
    this.#inOutage = true;
  }

  #noteAnswer(): void {
    if (this.#inOutage) this.#log('info', 'The database answers again');
    this.#inOutage = false;
  }

  #log(level: 'info' | 'warn', message: string): void {
    const { logger, clusterName, name } = this.#settings;
    logger[level]({ cluster: clusterName, instance: name }, message);
  }
}

function closed(): CoterieError {
  return new CoterieError('CLOSED', 'The lock is closed');
}
