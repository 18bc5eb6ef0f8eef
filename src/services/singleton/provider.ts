import type { Lease } from '../../channel/lease.ts';
import type { Transaction } from '../../channel/registry.ts';
import { hasCode } from '../../common/errors.ts';
import { sleep } from '../../common/wait.ts';
import { uniqueId } from '../owned.ts';
import type { AnyChannel } from '../service.ts';
import type { Choose, SharedPolicy } from './policy.ts';
import { type Choice, KEYS, type Offer, type Seat } from './records.ts';
import { type Standing, whyNowhere } from './standing.ts';
import { type Lifecycle, Tenure } from './tenure.ts';

const FIRST_BACK_OFF_MS = 250;
const LONGEST_BACK_OFF_MS = 30_000;
/** A leave takes the entries along in less time than deleting them would, so it is given this long to come. */
const LEAVE_GRACE_MS = 20;

export interface ProviderSetup {
  readonly channel: AnyChannel;
  readonly prefix: string;
  readonly label: string;
  readonly service: Lifecycle;
  readonly policy: SharedPolicy;
  readonly choose: Choose | undefined;
  readonly closing: AbortSignal;
  /** As the registry and the view are at this instant. */
  standing(): Standing;
  /** Has `reconcile` called, and listeners told of what is new. */
  refresh(): void;
}

/**
 * One provider of a singleton. It compares what is with what should be, makes one write, and looks again. So a
 * write that was lost, or whose outcome is unknown, needs no handling of its own.
 */
export class Provider {
  readonly id: string;
  tenure: Tenure | undefined;
  /** The write that is under way. */
  writing: Promise<void> | undefined;
  readonly #setup: ProviderSetup;
  readonly #lot: number;
  #running: Promise<void> | undefined;
  #passing = false;
  #resting = false;
  #failures = 0;
  #withdrawal: 'none' | 'due' | 'written' = 'none';
  #onWithdrawn = () => {};

  constructor(setup: ProviderSetup) {
    this.#setup = setup;
    this.id = uniqueId(setup.channel);
    this.#lot = setup.channel.random();
  }

  reconcile(standing: Standing): void {
    const { channel, closing } = this.#setup;
    if (this.tenure?.active) this.#review(this.tenure, standing);
    if (this.writing || channel.state === 'closed') return;
    if (closing.aborted) return this.#withdraw(standing);

    const own = standing.candidates.find(({ id }) => id === this.id);
    if (standing.holder?.id === this.id && !this.tenure) return this.#vacate(standing);
    // One that is still stopping an old term must not unseat the provider that went on without it.
    const resting = this.#resting || (this.tenure !== undefined && standing.holder?.id !== this.id);
    if (own?.resting !== resting) return this.#write({ put: [this.#offer(resting)] });
    const { lease, view } = channel;
    if (!lease || !view.primary) return;
    if (standing.open && standing.candidates[0] === own) return this.#answer(standing.open);
    if (standing.chosen === own && !standing.holder && !this.tenure) this.#claim(standing, lease);
  }

  /** Once `closing` has fired: resolves when the service has stopped. */
  async stopped(): Promise<void> {
    await this.#running;
  }

  /** Resolves once the registry has nothing of this provider's, which may take until the next primary view. */
  async retire(): Promise<void> {
    const { channel, refresh } = this.#setup;
    await this.#running;
    if (channel.state === 'closed') return;
    await new Promise<void>((resolve) => {
      const begin = () => {
        this.#withdrawal = 'due';
        refresh();
      };
      const cancel = channel.state === 'closing' ? channel.clock.after(LEAVE_GRACE_MS, begin) : undefined;
      this.#onWithdrawn = () => {
        cancel?.();
        channel.off('close', this.#onWithdrawn);
        resolve();
      };
      channel.on('close', this.#onWithdrawn);
      if (!cancel) begin();
    });
  }

  #review(tenure: Tenure, standing: Standing): void {
    const { chosen, open, askedToResign, seatVersion } = standing;
    if (seatVersion !== tenure.term.token) return tenure.end('Its entry in the registry is gone');
    if (askedToResign) {
      this.#passing = true;
      return tenure.end('It was asked to resign');
    }
    if (open || chosen?.id === this.id) return;
    tenure.end(chosen ? `The policy chose ${chosen.member.name}` : `It runs nowhere, as ${whyNowhere(standing)}`);
  }

  #claim({ seatVersion, passed, overrideVersion }: Standing, lease: Lease): void {
    const key = this.#setup.prefix + KEYS.seat;
    const value: Seat = { holder: this.id, passed: passed.filter((id) => id !== this.id), overrideVersion };
    this.#write({ if: [{ key, version: seatVersion }], put: [{ key, value, owned: true }] }, (token) => {
      const { seatVersion, chosen, open } = this.#setup.standing();
      // A better provider may have come while the claim was on its way.
      const wanted = seatVersion === token && (chosen?.id === this.id || open);
      if (wanted && lease.valid && !this.#setup.closing.aborted) this.#running = this.#serve(token, lease);
    });
  }

  async #serve(token: number, lease: Lease): Promise<void> {
    const { channel, label, closing, service, refresh } = this.#setup;
    const tenure = new Tenure(channel, label, token, lease, closing);
    this.tenure = tenure;
    this.#passing = false;
    tenure.term.signal.addEventListener('abort', () => queueMicrotask(refresh));
    await tenure.run(service);
    this.tenure = undefined;
    if (tenure.failed) void this.#backOff();
    else this.#failures = 0;
    refresh();
  }

  async #backOff(): Promise<void> {
    const { channel, closing, refresh } = this.#setup;
    this.#passing = true;
    this.#resting = true;
    await sleep(channel.clock, Math.min(FIRST_BACK_OFF_MS * 2 ** this.#failures++, LONGEST_BACK_OFF_MS), closing);
    this.#resting = false;
    refresh();
  }

  #vacate({ seatVersion, candidates, overrideVersion, passed: before }: Standing): void {
    const key = this.#setup.prefix + KEYS.seat;
    const ids = candidates.map(({ id }) => id);
    let passed = ids.filter((id) => before.includes(id) || (this.#passing && id === this.id));
    // When all have had their turn, the next round begins.
    if (passed.length === ids.length) passed = [this.id];
    const value: Seat = { holder: null, passed, overrideVersion };
    this.#write({ if: [{ key, version: seatVersion }], put: [{ key, value, owned: true }, this.#offer()] }, () => {
      this.#passing = false;
    });
  }

  #answer({ question, among }: NonNullable<Standing['open']>): void {
    const { channel, prefix, label, choose } = this.#setup;
    let chosen = among[0];
    try {
      const member = choose?.([...new Set(among.map(({ member }) => member))]);
      const named = among.find((candidate) => candidate.member.id === member?.id);
      if (member && !named) throw new TypeError('It must return one of the providers, or undefined');
      chosen = named;
    } catch (err) {
      channel.logger.error({ err }, `The policy of the ${label} failed, so the oldest provider is chosen`);
    }
    const value: Choice = { question, chosen: chosen?.id ?? null };
    this.#write({ put: [{ key: prefix + KEYS.choice, value, owned: true }] });
  }

  #withdraw({ seatVersion, candidates }: Standing): void {
    if (this.#withdrawal === 'none') return;
    const { channel, prefix } = this.#setup;
    const key = prefix + KEYS.seat;
    const holder = channel.registry.peek<Seat>(key)?.value.holder;
    // The last provider also takes away an empty seat.
    const last = candidates.every(({ id }) => id === this.id);
    const seated = holder === this.id || (holder === null && seatVersion !== undefined && last);
    // Only a write that went through shows that no earlier one is still to come.
    if (!seated && this.#withdrawal === 'written') return this.#onWithdrawn();
    const keys = [this.#offer().key];
    if (channel.registry.peek(prefix + KEYS.choice)?.owner === channel.self.id) keys.push(prefix + KEYS.choice);
    this.#write(seated ? { if: [{ key, version: seatVersion }], delete: [key, ...keys] } : { delete: keys }, () => {
      this.#withdrawal = 'written';
    });
  }

  #offer(resting = this.#resting) {
    const { prefix, policy } = this.#setup;
    const value: Offer = { id: this.id, policy, lot: this.#lot, resting };
    return { key: prefix + KEYS.offer + this.id, value, owned: true };
  }

  #write(transaction: Transaction, onWritten?: (version: number) => void): void {
    const { channel, label, refresh } = this.#setup;
    const done = (version?: number) => {
      if (version !== undefined) onWritten?.(version);
      this.writing = undefined;
      refresh();
    };
    this.writing = channel.registry.transact(transaction, { timeoutMs: Infinity }).then(done, async (err) => {
      if (!hasCode(err, 'OUTCOME_UNKNOWN')) {
        if (channel.state === 'closing' || channel.state === 'closed') return;
        channel.logger.error({ err }, `The ${label} could not write to the registry, and will try again`);
        // Unlike a plain timer, this ends with the channel.
        await channel.until(() => false, { timeoutMs: channel.failureTimeoutMs }, 'a pause').catch(() => {});
      }
      done();
    });
  }
}
