import type { Member } from '../../channel/view.ts';
import { CoterieError, hasCode } from '../../common/errors.ts';
import { invalid, refuseUnknown } from '../../common/options.ts';
import type { Term } from '../../common/term.ts';
import { sleep } from '../../common/wait.ts';
import { type AnyChannel, Service } from '../service.ts';
import type { PolicyOption } from '../singleton/policy.ts';
import { KEYS } from '../singleton/records.ts';
import { Singleton } from '../singleton/singleton.ts';
import { cover, coveredUntil, nextFree, type Span } from './ledger.ts';
import { readSchedule, type Schedule } from './schedule.ts';

const DEFAULT_LATE_MS = 60_000;
const LEAST_LATE_MS = 1000;
/** The wall clock may jump, so a long wait looks at it again this often. */
const LONGEST_SLEEP_MS = 10_000;

/** The token is larger than that of every earlier run. The signal fires when this member has to stop. */
export interface CronRun extends Term {
  readonly scheduledAt: Date;
}

export interface CronOptions {
  /** By default that of the member which runs the job. */
  timezone?: string | undefined;
  /** How late a tick may start, as after a failover. A minute by default, or five failure time-outs if that is more. */
  lateMs?: number | undefined;
  /** Which member runs the job, as for a singleton. */
  policy?: PolicyOption | undefined;
}

interface Ledger {
  readonly founding: string | undefined;
  readonly spans: readonly Span[];
}

/** A job on a schedule. One member runs it, and claims each scheduled time in the registry before it starts. */
export class Cron extends Service {
  readonly #singleton: Singleton;
  readonly #schedule: Schedule;
  readonly #job: (run: CronRun) => unknown;
  readonly #lateMs: number;
  readonly #key = `${this.prefix}ledger`;

  constructor(
    channel: AnyChannel,
    name: string,
    pattern: string,
    job: (run: CronRun) => unknown,
    options: CronOptions = {},
  ) {
    super(channel, 'cron', name);
    const { timezone, policy, lateMs = Math.max(DEFAULT_LATE_MS, 5 * channel.failureTimeoutMs) } = options;
    refuseUnknown('A cron job', options, ['timezone', 'lateMs', 'policy']);
    if (!Number.isFinite(lateMs) || lateMs < LEAST_LATE_MS) {
      throw invalid(`lateMs takes a number of milliseconds, ${LEAST_LATE_MS} or more`);
    }
    if (typeof job !== 'function') throw new CoterieError('INVALID_ARGUMENT', 'A cron job takes a function');
    this.#schedule = readSchedule(pattern, timezone);
    this.#job = job;
    this.#lateMs = lateMs;
    let ticking: Promise<void> | undefined;
    const start = (term: Term) => {
      ticking = this.#keepTime(term);
    };
    this.#singleton = new Singleton(channel, name, { start, stop: () => ticking, policy }, 'cron');
  }

  /** Whether this is the member that runs the job. */
  get isPrimary(): boolean {
    return this.#singleton.isPrimary;
  }

  get primaryProvider(): Member | undefined {
    return this.#singleton.primaryProvider;
  }

  /** The next scheduled time by this member's clock, if there is one. */
  get nextRun(): Date | undefined {
    const tick = this.#schedule(this.channel.clock.wallMs());
    return tick === Infinity ? undefined : new Date(tick);
  }

  /** Fires the signal of a run that is under way, and waits for it to end. */
  override close(): Promise<void> {
    return this.#singleton.close();
  }

  async #keepTime(term: Term): Promise<void> {
    const { clock, logger, failureTimeoutMs } = this.channel;
    while (this.#singleton.term === term) {
      try {
        await this.#step(term);
      } catch (err) {
        if (this.#singleton.term !== term) return;
        if (!hasCode(err, 'OUTCOME_UNKNOWN')) logger.error({ err }, `The cron ${this.name} could not claim a tick`);
        await sleep(clock, failureTimeoutMs, term.signal);
      }
    }
  }

  async #step(term: Term): Promise<void> {
    const { channel } = this;
    const now = Math.floor(channel.clock.wallMs());
    const ledger = channel.registry.peek<Ledger>(this.#key)?.value;
    const spans = ledger?.spans ?? [];
    const since = coveredUntil(spans, now);
    // A founding may have lost claims, so nothing that was due before it may run.
    if (since === undefined || ledger?.founding !== channel.status().founding) {
      return void (await this.#record(term, cover(spans, [now, now])));
    }

    const tick = nextFree(spans, this.#schedule, Math.max(since, now - this.#lateMs));
    if (tick > now) return sleep(channel.clock, Math.min(tick - now, LONGEST_SLEEP_MS, this.#lateMs / 2), term.signal);
    const claimed = cover(spans, [tick, tick]);
    let token: number | undefined;
    try {
      token = await this.#record(term, claimed);
    } finally {
      if (!token || this.#singleton.term !== term) this.#giveBack(term, ledger);
    }
    if (this.#singleton.term === term) await this.#run(term, tick, token, claimed);
  }

  /**
   * Undoes a claim whose tick did not start, for the next term to run. It needs no lease and no waiting: a member's
   * writes apply in order, so it comes after the claim, and before the seat is given up.
   */
  #giveBack(term: Term, ledger: Ledger | undefined): void {
    this.channel.registry.transact(this.#whileSeated(term, ledger), { timeoutMs: Infinity }).catch(() => {});
  }

  #whileSeated({ token }: Term, value: Ledger | undefined) {
    return { if: [{ key: this.prefix + KEYS.seat, version: token }], put: [{ key: this.#key, value }] };
  }

  async #run(term: Term, tick: number, token: number, spans: readonly Span[]): Promise<void> {
    const { clock, logger } = this.channel;
    const scheduledAt = new Date(tick);
    const fields = { cron: this.name, scheduledAt };
    const job = this.#job;
    const startedAt = clock.now();
    try {
      await job({ scheduledAt, token, signal: term.signal });
    } catch (err) {
      logger[term.signal.aborted ? 'warn' : 'error']({ ...fields, err }, `The cron ${this.name} failed`);
    }
    const tookMs = Math.round(clock.now() - startedAt);
    if (tookMs < this.#schedule(tick) - tick || term.signal.aborted) return;
    // A job that is slower than its schedule would never catch up.
    logger.warn({ ...fields, tookMs }, `The cron ${this.name} took ${tookMs} ms, and skips what was due meanwhile`);
    const now = Math.floor(clock.wallMs());
    await this.#record(term, cover(spans, [now - tookMs, now]));
  }

  /** Only the holder of the seat can write, so the ledger needs no condition of its own. Resolves to the version. */
  async #record(term: Term, spans: readonly Span[]): Promise<number> {
    const { channel } = this;
    const { lease } = channel;
    const write = this.#whileSeated(term, { founding: channel.status().founding, spans });
    const version = lease && (await channel.registry.transact(write, { signal: lease.signal, timeoutMs: Infinity }));
    if (!version) throw new CoterieError('LEASE_LOST', 'This member no longer runs the job');
    return version;
  }
}
