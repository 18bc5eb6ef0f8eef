import type { Member } from '../../channel/view.ts';
import { CoterieError } from '../../common/errors.ts';
import type { Term } from '../../common/term.ts';
import type { AnyChannel } from '../service.ts';
import { Singleton } from '../singleton/singleton.ts';
import type { Job } from './attempt.ts';
import { CronControl } from './control.ts';
import { readJob } from './ledger.ts';
import { type CronOptions, type CronRun, readLimits } from './options.ts';
import { keepSweeping } from './removal.ts';
import { ownTimezone, readTimetable } from './schedule.ts';
import { Scheduler, zoneOf } from './scheduler.ts';

/** A job on a schedule. One member runs it, and claims each scheduled time in the registry before it starts. */
export class Cron extends CronControl {
  readonly #job: Job;
  readonly #singleton: Singleton;
  readonly #stopSweeping: () => void;

  constructor(
    channel: AnyChannel,
    name: string,
    pattern: string,
    work: (run: CronRun) => unknown,
    options: CronOptions = {},
  ) {
    super(channel, name);
    const limits = readLimits(options, channel.failureTimeoutMs);
    if (typeof work !== 'function') throw new CoterieError('INVALID_ARGUMENT', 'A cron job takes a function');
    const timetable = readTimetable(pattern, options.timezone);
    const ownZone = timetable.timezone ?? ownTimezone();
    this.#job = { ...limits, channel, name: this.name, prefix: this.prefix, timetable, ownZone, work };
    let running: Promise<void> | undefined;
    const start = (term: Term) => {
      running = new Scheduler(this.#job, term).run();
    };
    this.#singleton = new Singleton(channel, name, { start, stop: () => running, policy: options.policy }, 'cron');
    this.attach();
    this.#stopSweeping = keepSweeping(channel);
    // Not in `stop`, which comes a moment later: nothing may start once `close()` has been called.
    this.closing.addEventListener('abort', () => void this.#singleton.close().catch(() => {}));
  }

  /** Whether this is the member that runs the job. */
  get isPrimary(): boolean {
    return this.#singleton.isPrimary;
  }

  /** The member that runs the job. Undefined during a failover, and on a member that is cut off. */
  get primaryProvider(): Member | undefined {
    return this.#singleton.primaryProvider;
  }

  /** The next scheduled time by this member's clock. Undefined if there is none, or the job is paused. */
  get nextRun(): Date | undefined {
    const { ledger, pause } = readJob(this.channel, this.prefix);
    const tick = this.#job.timetable.in(zoneOf(this.#job, ledger))(this.channel.clock.wallMs());
    return pause || tick === Infinity ? undefined : new Date(tick);
  }

  /** Waits for a run that is under way, whose signal has fired. */
  protected override stop(): Promise<void> {
    this.#stopSweeping();
    return this.#singleton.close();
  }
}
