import { CoterieError } from '../../common/errors.ts';
import { type Deadline, type WaitOptions, waitOf, withDeadline } from '../../common/wait.ts';
import { Observer } from '../observer.ts';
import { HAND_OVER_MS } from '../seat/retire.ts';
import { type AnyChannel, Service } from '../service.ts';
import { whenHeld } from '../singleton/control.ts';
import { CRON_KEYS, isComplete, type Ledger, readJob } from './ledger.ts';
import { placementOfCron, removeLedger } from './removal.ts';
import { type CronRecord, type CronStatus, peekCron, recordOf } from './status.ts';

type AbortOptions = WaitOptions & { scheduledAt?: Date | undefined; force?: boolean | undefined };

/** Operates a cron job from any member, whether or not that provides it. A `Cron` has all of this too. */
export class CronControl extends Service {
  constructor(channel: AnyChannel, name: string) {
    super(channel, 'cron', name);
    channel.requireQuorum();
  }

  /** The job's state, with every change that was acknowledged before the call. */
  async status(options?: WaitOptions): Promise<CronStatus> {
    await this.#catchUp(options);
    return peekCron(this.channel, this.name);
  }

  /** The last 20 attempts that are over, oldest first. */
  async history(options?: WaitOptions): Promise<CronRecord[]> {
    return (await this.status(options)).history;
  }

  /** Once this resolves, no tick is claimed until `resume()`. A run that is under way goes on. */
  async pause(options?: WaitOptions): Promise<void> {
    this.checkOpen();
    await this.channel.registry.compareAndSet(this.prefix + CRON_KEYS.paused, undefined, true, waitOf(options));
  }

  /** Goes on with the next tick. Those that were due during the pause do not run. */
  async resume(options?: WaitOptions): Promise<void> {
    this.checkOpen();
    await this.channel.registry.delete(this.prefix + CRON_KEYS.paused, options);
  }

  /**
   * Has the job's member run it, even if it is paused, once any run that is under way is over. Resolves to the record of
   * the last attempt, whatever its outcome. Calls that wait together share a run, and giving up does not call it off.
   */
  async runNow(options?: WaitOptions): Promise<CronRecord> {
    return this.#operate(options, Infinity, 'a run', async (observer, wait) => {
      const request = await this.#request(observer, wait);
      await observer.until(() => !isOpen(this.#ledger(), request), wait, 'the run');
      const ledger = this.#ledger();
      const run = servedBy(ledger, request);
      const ended = run && ledger?.history?.findLast((attempt) => attempt.request === run);
      if (ended) return recordOf(ended);
      throw new CoterieError('OUTCOME_UNKNOWN', `The cron ${this.name} has no record of the run that was asked for`);
    });
  }

  /** As `runNow()`, but resolves as soon as the run has been asked for. */
  async requestRun(options?: WaitOptions): Promise<void> {
    await this.#operate(options, HAND_OVER_MS, 'a run', (observer, wait) => this.#request(observer, wait));
  }

  /**
   * Fires the signal of the run that is under way, wherever it is, and calls off its further attempts. With
   * `scheduledAt`, only if it is that run. Resolves once the job has gone on, to whether there was such a run.
   * With `force` the job goes on at once, so the next run may overlap one that ignores its signal.
   */
  async abort(options: AbortOptions = {}): Promise<boolean> {
    const { registry } = this.channel;
    const limit = waitOf(options, 'scheduledAt', 'force');
    const keys = [CRON_KEYS.abort, ...(options.force === true ? [CRON_KEYS.abandon] : [])].map(
      (key) => this.prefix + key,
    );
    const current = (ledger = this.#ledger()) => (ledger?.running ?? ledger?.retry)?.scheduledAt;
    return this.#operate(limit, HAND_OVER_MS, 'the end of a run', async (observer, wait) => {
      await this.#catchUp(wait);
      const run = current();
      if (run === undefined || run !== Number(options.scheduledAt ?? run)) return false;
      const version = await registry.transact({ put: keys.map((key) => ({ key, value: run, owned: true })) }, wait);
      try {
        await observer.until(() => current() !== run, wait, 'the end of the run');
        return true;
      } finally {
        // One that stays behind is harmless, as it names a run.
        for (const key of keys) registry.transact({ if: [{ key, version }], delete: [key] }).catch(() => {});
      }
    });
  }

  /** Removes all that the registry holds of a job that no member provides. Resolves to whether there was anything. */
  async remove(options?: WaitOptions): Promise<boolean> {
    return this.#operate(options, HAND_OVER_MS, 'the removal', async (_, wait) => {
      for (;;) {
        await this.#catchUp(wait);
        const names = placementOfCron(this.channel, this.prefix).providers.map(({ name }) => name);
        if (names.length > 0) {
          throw new CoterieError('CONFLICT', `The cron ${this.name} is still provided by ${names.join(', ')}`);
        }
        const removed = await removeLedger(this.channel, this.prefix, wait);
        if (removed !== undefined) return removed;
      }
    });
  }

  /** Resolves to the request's number. */
  async #request(observer: Observer, { signal }: Deadline): Promise<number> {
    const { channel, prefix, name } = this;
    const ask = async (wait: Deadline) => {
      await whenHeld(channel, observer, prefix, name, () => placementOfCron(channel, prefix), wait);
      // A holder that begins a ledger drops the requests that it finds, as they may have been served.
      await observer.until(() => isComplete(channel, this.#ledger()), wait, 'the ledger');
      return channel.registry.add(prefix + CRON_KEYS.requests, 1, wait);
    };
    return withDeadline(channel, { timeoutMs: HAND_OVER_MS }, `asking for a run of ${name}`, ask, signal);
  }

  async #operate<R>(
    options: WaitOptions | undefined,
    usualMs: number,
    what: string,
    work: (observer: Observer, wait: Deadline) => Promise<R>,
  ): Promise<R> {
    const { channel } = this;
    const { signal, timeoutMs = usualMs } = waitOf(options);
    this.checkOpen();
    const observer = new Observer(channel, this.prefix);
    const limit = { signal, timeoutMs };
    const done = withDeadline(channel, limit, `${what} of ${this.name}`, (wait) => work(observer, wait), this.closing);
    return channel.awaited(done.finally(() => observer.close()));
  }

  /** After a read has been answered, this member's own copy shows all that came before it. */
  async #catchUp(options: WaitOptions | undefined): Promise<void> {
    this.checkOpen();
    await this.channel.registry.get(this.prefix + CRON_KEYS.requests, options);
  }

  #ledger(): Ledger | undefined {
    return readJob(this.channel, this.prefix).ledger;
  }
}

/** Whether the run that serves this request has yet to start, or to have its last attempt. */
function isOpen(ledger: Ledger | undefined, request: number): boolean {
  if (!ledger) return false;
  const { served = 0, running, retry } = ledger;
  return served < request || (running ?? retry)?.request === (servedBy(ledger, request) ?? served);
}

/** The number of the first run in the history that serves this request. */
function servedBy(ledger: Ledger | undefined, request: number): number | undefined {
  return ledger?.history?.find((attempt) => (attempt.request ?? 0) >= request)?.request;
}
