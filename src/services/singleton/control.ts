// What an operator does to a singleton. Any member can, whether or not it has a Singleton of that name.

import type { Member } from '../../channel/view.ts';
import { CoterieError } from '../../common/errors.ts';
import type { WaitOptions } from '../../common/wait.ts';
import { waitOf, withDeadline } from '../../common/wait.ts';
import { byService, readServiceName } from '../names.ts';
import { Observer } from '../observer.ts';
import { HAND_OVER_MS } from '../seat/retire.ts';
import { type AnyChannel, prefixOf } from '../service.ts';
import { type Placement, type SingletonState, stateOf, survey, whyNowhere } from './placement.ts';
import { type Policy, readPolicy, type SharedPolicy } from './policy.ts';
import { KEYS, KINDS, type Override, recordsOf, type SingletonKind } from './records.ts';

/** How one singleton, election or cron job stands. */
export interface SingletonStatus {
  /** Which of the three it is. */
  readonly kind: SingletonKind;
  /** Its name among those of its kind. */
  readonly name: string;
  /** Whether it runs, or what keeps it from running. */
  readonly state: SingletonState;
  /** Unless it is running: why, with the error if it is failing. */
  readonly why?: string;
  /** The member that runs it, if any does. */
  readonly primaryProvider: Member | undefined;
  /** That of the running term. */
  readonly token: number | undefined;
  /** Oldest first. */
  readonly providers: readonly Member[];
  /** The policy that is in force. */
  readonly policy: SharedPolicy;
  /** Whether the policy was set while running, and so is not the one in the code. */
  readonly overridden: boolean;
}

/** The options of `setSingletonPolicy` and `resignSingleton`. */
export interface ControlOptions extends WaitOptions {
  /** 'singleton' by default. */
  kind?: SingletonKind | undefined;
}

/** Every singleton, election and cron job that has a provider, or a policy that was set. */
export async function listSingletons(channel: AnyChannel, options?: WaitOptions): Promise<SingletonStatus[]> {
  const lists = await Promise.all(KINDS.map((kind) => channel.registry.list(`${kind}/`, options)));
  return KINDS.flatMap((kind, index) =>
    byService(lists[index] ?? []).flatMap(([name, entries]) => {
      const placement = survey(recordsOf(prefixOf(kind, name), entries), channel);
      const { holder, seatVersion, providers, policy, overridden } = placement;
      if (providers.length === 0 && !overridden) return [];
      const token = holder && seatVersion;
      return [
        { kind, name, ...stateOf(placement), primaryProvider: holder?.member, token, providers, policy, overridden },
      ];
    }),
  );
}

/** Replaces the whole policy, quorum included, on every member. `null` restores the one in the code. */
export async function setSingletonPolicy(
  channel: AnyChannel,
  name: string,
  policy: Policy | null,
  options: ControlOptions = {},
): Promise<void> {
  const wait = waitOf(options, 'kind');
  const read = policy === null ? undefined : readPolicy(policy);
  if (read?.choose) {
    throw new CoterieError(
      'INVALID_OPTION',
      "A function cannot be sent to other members. Give it as the provider's policy",
    );
  }
  const override: Override = { policy: read?.policy ?? null, lot: channel.random() };
  await channel.registry.put(prefixFor(name, options) + KEYS.override, override, wait);
}

/**
 * Makes the running provider stop and go last, whatever the policy says. Resolves to the provider
 * that follows, which is the same one if there is no other.
 */
export async function resignSingleton(
  channel: AnyChannel,
  name: string,
  options: ControlOptions = {},
): Promise<Member | undefined> {
  const { registry } = channel;
  const { signal, timeoutMs = HAND_OVER_MS } = waitOf(options, 'kind');
  const prefix = prefixFor(name, options);
  const key = prefix + KEYS.resign;
  const placement = () => survey(recordsOf(prefix, registry.peekAll(prefix)), channel);
  const observer = new Observer(channel, prefix);
  const handOver = async (wait: WaitOptions) => {
    const token = (await whenHeld(channel, observer, prefix, name, placement, wait)).seatVersion;
    const seat = { key: prefix + KEYS.seat, version: token };
    const version = await registry.transact({ if: [seat], put: [{ key, value: token, owned: true }] }, wait);
    const handedOver = () => {
      const now = placement();
      return now.seatVersion !== token && (now.holder !== undefined || !(now.chosen || now.open));
    };
    try {
      await observer.until(() => channel.lease !== undefined && handedOver(), wait, 'the hand-over');
      return placement().holder?.member;
    } finally {
      // One that stays behind is harmless, as it names a term.
      if (version) registry.transact({ if: [{ key, version }], delete: [key] }).catch(() => {});
    }
  };
  const handedOver = withDeadline(channel, { signal, timeoutMs }, `the hand-over of ${name}`, handOver);
  return channel.awaited(handedOver.finally(() => observer.close()));
}

/** Waits through a failover until some provider holds the seat. It rejects if none is about to. */
export async function whenHeld(
  channel: AnyChannel,
  observer: Observer,
  prefix: string,
  name: string,
  placement: () => Placement,
  wait: WaitOptions,
): Promise<Placement> {
  const settled = (now: Placement) => now.holder !== undefined || whyNowhere(now) !== undefined;
  for (let confirmed = false; ; confirmed = true) {
    await observer.until(() => channel.lease !== undefined && settled(placement()), wait, 'a provider');
    const now = placement();
    if (now.holder) return now;
    const why = whyNowhere(now);
    if (why && confirmed) throw new CoterieError('NOT_RUNNING', `${name} is not running anywhere: ${why}`);
    // This member's copy may be behind, even on its own offer.
    await channel.registry.get(prefix + KEYS.seat, wait);
  }
}

function prefixFor(given: string, { kind = 'singleton' }: ControlOptions): string {
  if (!KINDS.includes(kind)) throw new CoterieError('INVALID_ARGUMENT', `kind takes one of ${KINDS.join(', ')}`);
  return prefixOf(kind, readServiceName(kind, given));
}
