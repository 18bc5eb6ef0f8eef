import type { Lease } from '../../channel/lease.ts';
import { Pacer } from '../../channel/pacer.ts';
import type { Transaction } from '../../channel/registry.ts';
import { onAbort } from '../../common/abort.ts';
import { hasCode } from '../../common/errors.ts';
import { Scope } from '../../common/scope.ts';
import type { Term } from '../../common/term.ts';
import { sleep, type WaitOptions, within } from '../../common/wait.ts';
import { Observer } from '../observer.ts';
import { KEYS } from '../singleton/records.ts';
import { type Job, runAttempt } from './attempt.ts';
import { type Attempt, afterAttempt, CRON_KEYS, isComplete, type Ledger, readJob, type Started } from './ledger.ts';
import type { Schedule } from './schedule.ts';
import { cover, coveredUntil, nextFree } from './spans.ts';

/** The wall clock may jump, so a long wait looks at it again this often. */
const LONGEST_SLEEP_MS = 10_000;
const LOST = { outcome: 'lost', error: 'Its member stopped, or was cut off, before it reported an end' } as const;

type Conditions = NonNullable<Transaction['if']>;

/**
 * Runs a job for the length of one term. Each step reads the job's entries and does the one thing that is due, so a
 * successor goes on from wherever this one stops. Every attempt is claimed in the ledger before it starts.
 */
export class Scheduler {
  readonly #job: Job;
  readonly #term: Term;
  readonly #lease: Lease | undefined;
  readonly #observer: Observer;
  /** Runs share it until one is cut short, so that a run's signal does not fire just because the run has returned. */
  #scope: Scope | undefined;
  /** Whether the job's entries have changed since the step began. */
  #changed = false;
  /** On the monotonic clock: when this term began to work on the current run, and when its next attempt is due. */
  #busySince: number | undefined;
  #retryAt: number | undefined;

  constructor(job: Job, term: Term) {
    this.#job = job;
    this.#term = term;
    this.#lease = job.channel.lease;
    this.#observer = new Observer(job.channel, job.prefix, {
      onBatch: () => {
        this.#changed = true;
      },
    });
    onAbort(term.signal, this.#observer.wake);
  }

  /** Resolves once the term is over, and its last run too. It never rejects. */
  async run(): Promise<void> {
    const { channel, name } = this.#job;
    this.#mentionZone();
    while (this.#active) {
      try {
        await this.#step();
      } catch (err) {
        if (!this.#active) break;
        if (!hasCode(err, 'OUTCOME_UNKNOWN'))
          channel.logger.error({ err }, `The cron ${name} could not keep its ledger`);
        await sleep(channel.clock, channel.failureTimeoutMs, this.#term.signal);
      }
    }
    this.#observer.close();
  }

  /** Reads the clock, so it is right even on the first read after a pause. */
  get #active(): boolean {
    // Among thousands of jobs, the signal fires some turns after the channel has begun to close.
    return this.#lease?.valid === true && !this.#term.signal.aborted && this.#job.channel.state !== 'closing';
  }

  #step(): Promise<unknown> {
    const { channel, prefix, timetable, attempts, lateMs } = this.#job;
    this.#changed = false;
    const now = Math.floor(channel.clock.wallMs());
    const { ledger: stored, pause, requests, abort, gone } = readJob(channel, prefix);
    const [pattern, timezone] = [timetable.pattern, zoneOf(this.#job, stored)];
    const schedule = timetable.in(timezone);
    if (!isComplete(channel, stored)) return this.#begin(stored, { pattern, timezone, served: requests }, now);

    const ledger: Ledger = stored;
    const { spans, running, retry } = ledger;
    const skipTo = (time: number) => cover(spans, [time, time]);
    const claim = (attempt: Attempt, changes?: Partial<Ledger>) => this.#attempt(ledger, attempt, changes, pause);
    if (running) return this.#write(afterAttempt(ledger, running, LOST, attempts));
    // Every write removes the mark of a job that is gone.
    if (gone !== undefined) return this.#write(ledger);
    if (retry) {
      const unwanted = abort === retry.scheduledAt || (pause && !retry.request);
      if (unwanted) return this.#write({ ...ledger, retry: undefined });
      this.#busySince ??= channel.clock.now();
      this.#retryAt ??= channel.clock.now() + this.#job.retryDelayMs;
      const leftMs = this.#retryAt - channel.clock.now();
      return leftMs > 0 ? this.#sleep(leftMs) : claim(retry);
    }
    this.#busySince = this.#retryAt = undefined;

    const since = coveredUntil(spans, now);
    if (since === undefined || Boolean(pause) !== Boolean(ledger.paused)) {
      return this.#write({ ...ledger, paused: Boolean(pause), spans: skipTo(now) });
    }
    const earliest = Math.max(since, now - lateMs);
    // What an earlier pattern never scheduled has not been missed.
    if (pattern !== ledger.pattern || timezone !== (ledger.timezone ?? undefined)) {
      return this.#write({ ...ledger, pattern, timezone, spans: skipTo(earliest) });
    }
    const tick = pause ? Infinity : nextFree(spans, schedule, since);
    if (tick <= earliest) return this.#miss({ ...ledger, spans: skipTo(earliest) }, tick, now);
    const asked = requests > (ledger.served ?? 0);
    // Ticks and requests take turns, so that neither can keep the other waiting for ever.
    if (asked && (tick > now || !ledger.history?.at(-1)?.request)) {
      return claim({ scheduledAt: now, attempt: 1, request: requests }, { served: requests });
    }
    return tick > now ? this.#sleepUntil(tick, now) : claim({ scheduledAt: tick, attempt: 1 }, { spans: skipTo(tick) });
  }

  /** Starts a ledger, or takes over one that may have lost claims. So nothing that was due before now may run. */
  async #begin(stored: Ledger | undefined, stated: Pick<Ledger, 'pattern' | 'timezone' | 'served'>, now: number) {
    const { channel, name, lateMs, timetable } = this.#job;
    const before = stored?.running ? afterAttempt(stored, stored.running, LOST, 0) : stored;
    const spans = before?.spans ?? [];
    const begun = { founding: undefined, ...before, ...stated, retry: undefined, spans: cover(spans, [now, now]) };
    if (!(await this.#write(begun))) return;
    const tick = nextFree(spans, timetable.in(stated.timezone), Math.max(coveredUntil(spans, now) ?? 0, now - lateMs));
    // Where state is kept, a job with no ledger is a new one, and has missed nothing.
    if (tick > now || (channel.durable && !stored) || readJob(channel, this.#job.prefix).pause) return;
    const scheduledAt = new Date(tick);
    const why = channel.durable ? 'the cluster was founded anew' : 'this cluster keeps no state on disk';
    channel.logger.warn(
      { cron: name, scheduledAt },
      `The cron ${name} skips its tick of ${scheduledAt.toISOString()}: ${why}, so it cannot tell whether that has run`,
    );
  }

  /** Notes the first of the ticks that are too late to start. */
  async #miss(ledger: Ledger, tick: number, now: number): Promise<void> {
    const { channel, name, lateMs } = this.#job;
    const missed = { scheduledAt: tick, attempt: 0, member: channel.self.name, startedAt: now };
    const error = `It could not start within lateMs, ${lateMs} ms`;
    if (!(await this.#write(afterAttempt(ledger, missed, { outcome: 'missed', error }, 0)))) return;
    const scheduledAt = new Date(tick);
    const message = `The cron ${name} missed its tick of ${scheduledAt.toISOString()}. ${error}`;
    channel.logger.warn({ cron: name, scheduledAt }, message);
  }

  /** Claims an attempt, runs it, and records how it went. `pause` is the version of that entry which the step saw. */
  async #attempt(before: Ledger, attempt: Attempt, changes: Partial<Ledger> | undefined, pause: number | undefined) {
    const { channel, prefix, timetable, attempts } = this.#job;
    const { clock } = channel;
    const running: Started = { ...attempt, member: channel.self.name, startedAt: Math.floor(clock.wallMs()) };
    const claimed = { ...before, ...changes, running, retry: undefined };
    let token: number | undefined;
    try {
      token = await this.#write(claimed, [{ key: prefix + CRON_KEYS.paused, version: pause }]);
    } finally {
      // An attempt that did not start is given back, for the next term to run.
      if (!token || !this.#active) void this.#writeLate(before);
    }
    if (!token || !this.#active) return;

    this.#busySince ??= clock.now();
    this.#retryAt = undefined;
    const schedule = timetable.in(zoneOf(this.#job, before));
    if (!this.#scope || this.#scope.signal.aborted) this.#scope = new Scope(this.#term.signal);
    const result = await runAttempt(this.#job, token, attempt, {
      scope: this.#scope,
      observer: this.#observer,
      overdueInMs: schedule(Math.max(running.startedAt, attempt.scheduledAt)) - clock.wallMs(),
      onOverdue: () => void this.#writeLate({ ...claimed, running: { ...running, overdue: true } }),
    });
    const ended = this.#skipOverrun(afterAttempt(claimed, running, result, attempts), attempt, schedule);
    await within(clock, { signal: this.#lease?.signal }, 'the record of a run', this.#writeLate(ended));
  }

  /** A job that is slower than its schedule would never catch up, so it skips what came due while it ran. */
  #skipOverrun(ledger: Ledger, { scheduledAt, request }: Attempt, schedule: Schedule): Ledger {
    const { channel, name } = this.#job;
    const tookMs = Math.round(channel.clock.now() - (this.#busySince ?? 0));
    if (request || this.#term.signal.aborted || tookMs < schedule(scheduledAt) - scheduledAt) return ledger;
    const fields = { cron: name, scheduledAt: new Date(scheduledAt), tookMs };
    if (!ledger.retry)
      channel.logger.warn(fields, `The cron ${name} took ${tookMs} ms, and skips what was due meanwhile`);
    const now = Math.floor(channel.clock.wallMs());
    return { ...ledger, spans: cover(ledger.spans, [now - tookMs, now]) };
  }

  /** Resolves to the new version, or to undefined if a condition failed. It rejects when the lease ends. */
  #write(ledger: Ledger, conditions: Conditions = []): Promise<number | undefined> {
    return this.#transact(ledger, conditions, { signal: this.#lease?.signal, timeoutMs: Infinity });
  }

  /**
   * Needs no lease, and no waiting: a member's writes apply in order, so this one comes before the seat is given up.
   * If it is lost, the next step finds the attempt still open.
   */
  #writeLate(ledger: Ledger): Promise<unknown> {
    return this.#transact(ledger, [], { timeoutMs: Infinity }).catch(() => {});
  }

  /** Only the holder of the seat can write, so the ledger needs no condition of its own. */
  async #transact(ledger: Ledger, conditions: Conditions, wait: WaitOptions): Promise<number | undefined> {
    const { channel, prefix } = this.#job;
    const seat = { key: prefix + KEYS.seat, version: this.#term.token };
    const { founding } = channel.status();
    const put = (value: Ledger) => {
      const writes = { put: [{ key: prefix + CRON_KEYS.ledger, value }], delete: [prefix + CRON_KEYS.gone] };
      return channel.registry.transact({ if: [seat, ...conditions], ...writes }, wait);
    };
    const version = await put({ ...ledger, founding }).catch((error) => {
      // The job matters more than its history.
      if (hasCode(error, 'REGISTRY_FULL')) return put({ ...ledger, founding, history: [] });
      throw error;
    });
    // Thousands of jobs may be answered in one batch.
    await Pacer.of(channel).turn();
    return version;
  }

  /** Ends early if the job's entries change, or the wall clock goes back. */
  async #sleepUntil(tick: number, from: number): Promise<void> {
    const { channel, lateMs } = this.#job;
    for (let [last, now] = [from, from]; last <= now && now < tick && !this.#changed && this.#active; ) {
      await this.#sleep(Math.min(tick - now, LONGEST_SLEEP_MS, lateMs / 2));
      [last, now] = [now, Math.floor(channel.clock.wallMs())];
    }
  }

  /** Ends early if the job's entries change, or the term ends. Jobs that wake at the same instant take turns. */
  async #sleep(delayMs: number): Promise<void> {
    let due = false;
    const cancel = this.#job.channel.clock.after(delayMs, () => {
      due = true;
      this.#observer.wake();
    });
    const over = () => due || this.#changed || this.#term.signal.aborted;
    await this.#observer.until(over, {}, 'the next tick').finally(cancel);
  }

  #mentionZone(): void {
    const { channel, name, prefix, timetable, ownZone } = this.#job;
    const timezone = zoneOf(this.#job, readJob(channel, prefix).ledger);
    if (timetable.timezone !== undefined || timezone === ownZone) return;
    const message = `The cron ${name} keeps to ${timezone}, in which it first ran, though this member is in ${ownZone}`;
    channel.logger.warn({ cron: name, timezone }, `${message}. To choose, set its timezone`);
  }
}

/** The zone that the code states, or else the one in the ledger, so that members in different zones agree. */
export function zoneOf({ timetable, ownZone }: Job, ledger: Ledger | undefined): string | undefined {
  return timetable.timezone ?? ledger?.timezone ?? ownZone;
}
