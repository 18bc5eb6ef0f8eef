import type { Lease } from '../../channel/lease.ts';
import type { Entry, Transaction } from '../../channel/registry.ts';
import { onAbort } from '../../common/abort.ts';
import type { Term } from '../../common/term.ts';
import { sleep } from '../../common/wait.ts';
import type { Observer } from '../observer.ts';
import { uniqueId } from '../owned.ts';
import type { AnyChannel } from '../service.ts';
import { backOffMs, type Lifecycle, RunningTerm, steppedDown } from './running-term.ts';
import { Writer } from './writer.ts';

/** The value of a seat's entry, which is owned. While it names a holder, its version is that term's token. */
export interface SeatRecord {
  /** The `id` of the holder's `Seat`. Null in an empty seat that is kept for its `data`. */
  readonly holder: string | null;
}

/** What is written in one transaction with the seat's entry. */
export interface SeatWrite extends Pick<Transaction, 'if' | 'put'> {
  /** Further fields of the seat's record. */
  readonly data?: object;
  /** Called if the write is known to have been made. */
  readonly onWritten?: () => void;
}

/** Who should hold a seat. Each rule is asked afresh in every review, and answers from this member's own copy. */
export interface SeatRules {
  /** Asked while the seat is free and this member has a lease. Undefined if this member should not claim it. */
  claim(): SeatWrite | undefined;
  /** Asked before a term starts, and while it runs. Undefined if it may go on. */
  whyStepDown(): string | undefined;
  /** What to leave in the seat after a term. By default the entry is deleted. */
  vacate?(): SeatWrite;
  /** Another write that is due. It goes before a claim, and never beside one of the seat's own writes. */
  prepare?(): Transaction | undefined;
}

/** What a `Seat` is made from. */
export interface SeatSetup {
  readonly channel: AnyChannel;
  /** The key of the seat's entry. */
  readonly key: string;
  /** Names the service in logs, as in "singleton mailer". */
  readonly label: string;
  /** Follows a prefix of `key`. Its `onChange` must call `review()`. */
  readonly observer: Observer;
  /** Ends the term, and all claims. */
  readonly closing: AbortSignal;
  readonly service: Lifecycle;
  readonly rules: SeatRules;
}

/**
 * One contender for a seat: a registry entry whose holder, and nobody else, runs a service. It claims the seat when
 * the rules say so, runs one term under one lease, and frees the seat only after `stop` has ended. The rules decide
 * who runs the service, but nothing that they say can make it run twice.
 */
export class Seat {
  /** Tells this contender from all others, on this member too. */
  readonly id: string;
  /** From `start` to the end of `stop`. */
  running: RunningTerm | undefined;
  /** True for a while after `start` has failed. No claim is made then. */
  backingOff = false;
  /** What `start` last threw, until it succeeds. */
  failure: RunningTerm['failure'];
  readonly #setup: SeatSetup;
  readonly #writer: Writer;
  #stopped: Promise<void> | undefined;
  #failures = 0;
  #untrack: (() => void) | undefined;

  constructor(setup: SeatSetup) {
    this.#setup = setup;
    this.id = uniqueId(setup.channel);
    this.#writer = new Writer(setup.channel, setup.label, setup.observer);
  }

  /** This contender's term, while it may act. It reads the clock. */
  get term(): Term | undefined {
    return this.running?.active ? this.running.term : undefined;
  }

  /** The term with this token, if it runs here. It waits for a claim that others may have seen go through first. */
  async whenRunning(token: number): Promise<RunningTerm | undefined> {
    if (!this.running) await this.#writer.writing;
    return this.running?.term.token === token ? this.running : undefined;
  }

  /** Compares the seat with what the rules want, and takes the next step. */
  review(): void {
    const { channel, closing, rules } = this.#setup;
    const entry = this.#entry();
    const held = entry?.value?.holder === this.id;
    const { running } = this;
    if (running?.active) {
      const why = entry?.version === running.term.token ? rules.whyStepDown() : 'Its entry in the registry is gone';
      if (why) running.end(steppedDown(why));
    }
    const { lease, view } = channel;
    const { writing } = this.#writer;
    if (!running && !(lease && (held || writing))) this.#track(false);
    if (writing || closing.aborted || channel.state === 'closed') return;
    if (held && !running) return this.#vacate(entry.version);
    const due = rules.prepare?.();
    if (due) return this.#writer.write(due);
    if (!lease || !view.primary || this.#closing || running || this.backingOff || entry?.value?.holder) return;
    const claim = rules.claim();
    if (claim) this.#claim(claim, entry?.version, lease);
  }

  /** Once `closing` has fired: resolves when the service has stopped. */
  async stopped(): Promise<void> {
    await this.#stopped;
  }

  /**
   * Once `closing` has fired: waits for the service to stop, and then frees the seat, which may take until the next
   * primary view. `others` lists further entries that go with it. With `last`, an empty seat goes too.
   */
  async withdraw(others: () => string[] = () => [], last: () => boolean = () => true): Promise<void> {
    const { key } = this.#setup;
    await this.#stopped;
    await this.#writer.withdraw(() => {
      const entry = this.#entry();
      const holder = entry?.value?.holder;
      if (holder !== this.id && !(holder === null && last())) return { delete: others() };
      return { if: [{ key, version: entry?.version }], delete: [key, ...others()] };
    });
    this.#track(false);
  }

  /** Among thousands of services, `closing` fires some turns after the channel has begun to close. */
  get #closing(): boolean {
    return this.#setup.closing.aborted || this.#setup.channel.state === 'closing';
  }

  /** The entry of a member that has gone is still here when the view arrives, but no later write will find it. */
  #entry(): Entry<SeatRecord | null> | undefined {
    const { channel, key } = this.#setup;
    const entry = channel.registry.peek<SeatRecord | null>(key);
    return channel.member(entry?.owner) && entry;
  }

  #claim(claim: SeatWrite, version: number | undefined, lease: Lease): void {
    const { rules } = this.#setup;
    this.#track(true);
    this.#write(this.id, version, claim, (token) => {
      // The rules may have changed their mind while the claim was on its way.
      const wanted = () => this.#entry()?.version === token && !rules.whyStepDown();
      if (lease.valid && !this.#closing && wanted()) this.#stopped = this.#serve(token, lease);
    });
  }

  #vacate(version: number): void {
    const { key, rules } = this.#setup;
    if (rules.vacate) this.#write(null, version, rules.vacate());
    else this.#writer.write({ if: [{ key, version }], delete: [key] });
  }

  #write(holder: string | null, version: number | undefined, write: SeatWrite, then?: (version: number) => void): void {
    const { key } = this.#setup;
    const transaction = {
      if: [{ key, version }, ...(write.if ?? [])],
      put: [{ key, value: { ...write.data, holder }, owned: true }, ...(write.put ?? [])],
    };
    this.#writer.write(transaction, (written) => {
      write.onWritten?.();
      then?.(written);
    });
  }

  async #serve(token: number, lease: Lease): Promise<void> {
    const { channel, label, closing, service, observer } = this.#setup;
    const running = new RunningTerm(channel, label, token, lease, closing);
    this.running = running;
    onAbort(running.term.signal, observer.wake);
    const stopped = running.run(service);
    await running.started;
    if (this.failure || running.failure) observer.wake();
    this.failure = running.failure;
    await stopped;
    this.running = undefined;
    if (running.failure) void this.#backOff();
    else this.#failures = 0;
    observer.wake();
  }

  async #backOff(): Promise<void> {
    const { channel, closing, observer } = this.#setup;
    this.backingOff = true;
    await sleep(channel.clock, backOffMs(++this.#failures), closing);
    this.backingOff = false;
    observer.wake();
  }

  /** A drain waits from the claim until the seat is free again. */
  #track(busy: boolean): void {
    if (busy) this.#untrack ??= this.#setup.channel.track(this.#setup.label);
    else {
      this.#untrack?.();
      this.#untrack = undefined;
    }
  }
}
