import type { SchedulerRegistry } from '@nestjs/schedule';
import { Cron } from '../services/cron/cron.ts';
import type { CronOptions } from '../services/cron/options.ts';
import { ownTimezone } from '../services/cron/schedule.ts';
import type { AnyChannel } from '../services/service.ts';

/** What Nest makes of a `@Cron()` method: a `CronJob` of the package cron. */
export type NestJob = ReturnType<SchedulerRegistry['getCronJob']>;

/** The names of patterns that the package cron has, and croner has not. */
const NICKNAMES: Record<string, string> = {
  '@secondly': '* * * * * *',
  '@minutely': '* * * * *',
  '@weekdays': '0 0 * * 1-5',
  '@weekends': '0 0 * * 0,6',
};

/** What a `Takeover` is made from. */
export interface TakeoverSetup {
  readonly channel: AnyChannel;
  readonly name: string;
  readonly options: CronOptions | undefined;
  /** The `timeZone` of the decorator. */
  readonly statedZone: string | undefined;
  /** Calls the method. */
  call(): unknown;
}

/**
 * Puts a `Cron` in the place of a Nest job's timer. The job stays in Nest's registry as the switch: while it is started,
 * this replica provides the `Cron`. So `disabled`, `initialDelay`, `start()`, `stop()` and `setTime()` still work.
 */
export class Takeover {
  /** Undefined while the job is stopped. */
  cron: Cron | undefined;
  readonly #job: NestJob;
  readonly #setup: TakeoverSetup;
  #stopped: Promise<unknown> = Promise.resolve();

  constructor(job: NestJob, setup: TakeoverSetup) {
    this.#job = job;
    this.#setup = setup;
    const { isActive } = job;
    const setTime = job.setTime.bind(job);
    void job.stop();
    job.start = () => this.#start();
    job.stop = () => {
      const stopped = this.stop();
      // As in the original, so that a method which awaits its own job's stop does not wait for itself.
      return job.waitForCompletion ? stopped : undefined;
    };
    job.setTime = (time) => {
      const started = job.isActive;
      setTime(time);
      if (started) this.#start();
    };
    Object.defineProperty(job, 'isActive', { get: () => this.cron !== undefined });
    if (isActive) this.#start();
  }

  /** Resolves once a run that is under way here has ended, or has been waited for long enough. */
  async stop(): Promise<void> {
    const { channel, name } = this.#setup;
    const closed = this.cron?.close().catch((err) => channel.logger.error({ err }, `The cron ${name} did not stop`));
    this.cron = undefined;
    if (closed) this.#stopped = Promise.all([this.#stopped, closed]).then(() => {});
    await this.#stopped;
  }

  #start(): void {
    const { channel, name, options, statedZone, call } = this.#setup;
    const job = this.#job;
    const { pattern, timezone } = scheduleOf(job.cronTime, statedZone);
    const run = () => {
      job.lastExecution = new Date();
      return call();
    };
    this.cron ??= new Cron(channel, name, pattern, run, { timezone, ...options });
  }
}

function scheduleOf({ source, timeZone, utcOffset }: NestJob['cronTime'], statedZone: string | undefined) {
  if (typeof source !== 'string') {
    const { second, minute, hour, day, month, year } = source.toUTC();
    return { pattern: `${second} ${minute} ${hour} ${day} ${month} * ${year}`, timezone: 'UTC' };
  }
  const pattern = NICKNAMES[source.toLowerCase()] ?? source;
  if (utcOffset !== undefined) {
    const [hours, minutes] = [Math.trunc(Math.abs(utcOffset) / 60), Math.abs(utcOffset) % 60];
    return { pattern, timezone: `${utcOffset < 0 ? '-' : '+'}${hours}:${String(minutes).padStart(2, '0')}` };
  }
  // The package fills in the process's zone. That is no choice of the user's, and may differ between replicas.
  return { pattern, timezone: timeZone === ownTimezone() && timeZone !== statedZone ? undefined : timeZone };
}
