import type { Transaction } from '../../channel/registry.ts';
import { explain } from '../remote-error.ts';
import { Seat, type SeatRules, type SeatSetup, type SeatWrite } from '../seat/seat.ts';
import { type Placement, whyNowhere } from './placement.ts';
import type { Choose, SharedPolicy } from './policy.ts';
import { type Choice, KEYS, type Offer, type Rotation } from './records.ts';

/** What a `Provider` is made from. */
export interface ProviderSetup extends Omit<SeatSetup, 'key' | 'rules'> {
  readonly prefix: string;
  readonly policy: SharedPolicy;
  readonly choose: Choose | undefined;
  /** As the registry and the view are at this instant. */
  placement(): Placement;
}

/** One provider of a singleton. It keeps its offer up to date, and holds the seat while the policy chooses it. */
export class Provider implements SeatRules {
  readonly seat: Seat;
  readonly #setup: ProviderSetup;
  readonly #lot: number;
  /** It was asked to resign, so it goes last once it has stopped. */
  #resigning = false;

  constructor(setup: ProviderSetup) {
    this.#setup = setup;
    this.seat = new Seat({ ...setup, key: setup.prefix + KEYS.seat, rules: this });
    this.#lot = setup.channel.random();
  }

  /** Writes the offer if it is out of date, or else answers for the policy's function. */
  prepare(): Transaction | undefined {
    const { channel, placement } = this.#setup;
    const { candidates, holder, open } = placement();
    const { id, running, backingOff } = this.seat;
    const own = candidates.find((candidate) => candidate.id === id);
    // One that is still stopping an old term must not unseat the provider that went on without it.
    const offer = this.#offer(backingOff || (running !== undefined && holder?.id !== id));
    const { resting, draining, failure } = offer.value;
    if (own?.resting !== resting || own.draining !== draining || own.failure !== failure) return { put: [offer] };
    return open && open.answerer === own && channel.lease && channel.view.primary ? this.#answer(open) : undefined;
  }

  /** Claims the seat if the policy chose this provider. */
  claim(): SeatWrite | undefined {
    const { chosen, passed, overrideVersion } = this.#setup.placement();
    if (chosen?.id !== this.seat.id) return undefined;
    this.#resigning = false;
    return { data: { passed: passed.filter((id) => id !== chosen.id), overrideVersion } satisfies Rotation };
  }

  /** A term goes on while the policy chooses this provider, or has yet to choose. */
  whyStepDown(): string | undefined {
    const placement = this.#setup.placement();
    const { chosen, open, askedToResign } = placement;
    if (askedToResign) {
      this.#resigning = true;
      return 'It was asked to resign';
    }
    if (this.#setup.channel.draining) return 'Its member is draining';
    if (open || chosen?.id === this.seat.id) return undefined;
    return chosen ? `The policy chose ${chosen.member.name}` : `It runs nowhere, as ${whyNowhere(placement)}`;
  }

  /** Leaves the seat empty, with the list of those who have had their turn. */
  vacate(): SeatWrite {
    const { candidates, overrideVersion, passed: before } = this.#setup.placement();
    const { id: ownId, backingOff } = this.seat;
    const passing = this.#resigning || (this.seat.failure !== undefined && !this.#setup.channel.draining);
    const ids = candidates.map(({ id }) => id);
    let passed = ids.filter((id) => before.includes(id) || (passing && id === ownId));
    // When all have had their turn, the next round begins.
    if (passed.length === ids.length) passed = [ownId];
    return { data: { passed, overrideVersion } satisfies Rotation, put: [this.#offer(backingOff)] };
  }

  /** Resolves once the registry has nothing of this provider's, which may take until the next primary view. */
  withdraw(): Promise<void> {
    const { channel, prefix, placement } = this.#setup;
    const [offer, choice] = [this.#offerKey, prefix + KEYS.choice];
    const others = () => {
      if (!channel.registry.peek(offer)) return [];
      return channel.registry.peek(choice)?.owner === channel.self.id ? [offer, choice] : [offer];
    };
    return this.seat.withdraw(others, () => placement().candidates.every(({ id }) => id === this.seat.id));
  }

  #answer({ question, among }: NonNullable<Placement['open']>): Transaction {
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
    return { put: [{ key: prefix + KEYS.choice, value, owned: true }] };
  }

  get #offerKey(): string {
    return this.#setup.prefix + KEYS.offer + this.seat.id;
  }

  #offer(resting: boolean) {
    const { channel, policy } = this.#setup;
    const { id, failure } = this.seat;
    const value: Offer = {
      id,
      policy,
      lot: this.#lot,
      resting,
      draining: channel.draining,
      failure: failure ? explain(failure.error) : null,
    };
    return { key: this.#offerKey, value, owned: true };
  }
}
