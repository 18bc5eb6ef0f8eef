// What an operator does to a singleton. Any member can, whether or not it has a Singleton of that name.
import { FIELDS, readName } from '../../channel/fields.ts';
import type { Member } from '../../channel/view.ts';
import { CoterieError } from '../../errors.ts';
import { Scope } from '../../scope.ts';
import { checkWait, onGiveUp, type WaitOptions } from '../../wait.ts';
import { type AnyChannel, prefixOf } from '../service.ts';
import { type Policy, readPolicy, type SharedPolicy } from './policy.ts';
import { KEYS, KINDS, type Override, recordsOf, type SingletonKind } from './records.ts';
import { type Standing, survey, whyNowhere } from './standing.ts';

/** How long a hand-over is waited for by default. The channel's `close()` gives services as long to stop. */
export const HAND_OVER_MS = 30_000;

export interface SingletonStatus {
  readonly kind: SingletonKind;
  readonly name: string;
  readonly primaryProvider: Member | undefined;
  /** That of the running term. */
  readonly token: number | undefined;
  /** Oldest first. */
  readonly providers: readonly Member[];
  readonly policy: SharedPolicy;
  /** Whether the policy was set while running, and so is not the one in the code. */
  readonly overridden: boolean;
}

export interface ControlOptions extends WaitOptions {
  /** 'singleton' by default. */
  kind?: SingletonKind | undefined;
}

/** Every singleton, election and cron job that has a provider, or a policy that was set. */
export async function listSingletons(channel: AnyChannel, options?: WaitOptions): Promise<SingletonStatus[]> {
  const lists = await Promise.all(KINDS.map((kind) => channel.registry.list(`${kind}/`, options)));
  return KINDS.flatMap((kind, index) => {
    const entries = lists[index] ?? [];
    const names = new Set(entries.map(({ key }) => (key.split('/')[1] ?? '').replace(/%2[5F]/g, decodeURIComponent)));
    return [...names].flatMap((name) => {
      const standing = survey(recordsOf(prefixOf(kind, name), entries), channel.view);
      const { holder, seatVersion, providers, policy, overridden } = standing;
      if (providers.length === 0 && !overridden) return [];
      const token = holder && seatVersion;
      return [{ kind, name, primaryProvider: holder?.member, token, providers, policy, overridden }];
    });
  });
}

/** Replaces the whole policy, quorum included, on every member. `null` restores the one in the code. */
export async function setSingletonPolicy(
  channel: AnyChannel,
  name: string,
  policy: Policy | null,
  options: ControlOptions = {},
): Promise<void> {
  const read = policy === null ? undefined : readPolicy(policy);
  if (read?.choose)
    throw new CoterieError(
      'INVALID_OPTION',
      "A function cannot be sent to other members. Give it as the provider's policy",
    );
  const override: Override = { policy: read?.policy ?? null, lot: channel.random() };
  await channel.registry.put(prefixFor(name, options) + KEYS.override, override, options);
}

/**
 * Makes the running provider stop and go to the back of the line, whatever the policy says. Resolves to the provider
 * that follows, which is the same one if there is no other.
 */
export async function resignSingleton(
  channel: AnyChannel,
  name: string,
  options: ControlOptions = {},
): Promise<Member | undefined> {
  const { registry } = channel;
  const prefix = prefixFor(name, options);
  const key = prefix + KEYS.resign;
  const standing = () => survey(recordsOf(prefix, registry.peekAll(prefix)), channel.view);
  const limit = { signal: options.signal, timeoutMs: options.timeoutMs ?? HAND_OVER_MS };
  return patiently(channel, limit, `the hand-over of ${name}`, async (wait) => {
    const token = (await whenHeld(channel, prefix, name, standing, wait)).seatVersion;
    const seat = { key: prefix + KEYS.seat, version: token };
    const version = await registry.transact({ if: [seat], put: [{ key, value: token, owned: true }] }, wait);
    const handedOver = () => {
      const now = standing();
      return now.seatVersion !== token && (now.holder !== undefined || !(now.chosen || now.open));
    };
    try {
      await channel.until(() => channel.lease !== undefined && handedOver(), wait, 'the hand-over');
      return standing().holder?.member;
    } finally {
      // One that stays behind is harmless, as it names a term.
      if (version) registry.transact({ if: [{ key, version }], delete: [key] }).catch(() => {});
    }
  });
}

/** Waits through a failover until some provider holds the seat. It rejects if none is about to. */
export async function whenHeld(
  channel: AnyChannel,
  prefix: string,
  name: string,
  standing: () => Standing,
  wait: WaitOptions,
): Promise<Standing> {
  const settled = (now: Standing) => now.holder !== undefined || whyNowhere(now) !== undefined;
  for (let confirmed = false; ; confirmed = true) {
    await channel.until(() => channel.lease !== undefined && settled(standing()), wait, 'a provider');
    const now = standing();
    if (now.holder) return now;
    const why = whyNowhere(now);
    if (why && confirmed) throw new CoterieError('NOT_RUNNING', `${name} is not running anywhere: ${why}`);
    // This member's copy may be behind, even on its own offer.
    await channel.registry.get(prefix + KEYS.seat, wait);
  }
}

/** Gives the steps of `work` one time limit between them. */
export async function patiently<R>(
  channel: AnyChannel,
  limit: WaitOptions,
  what: string,
  work: (wait: WaitOptions & { signal: AbortSignal }) => Promise<R>,
  closing?: AbortSignal,
): Promise<R> {
  checkWait(limit, what);
  const patience = new Scope(closing);
  const disarm = onGiveUp(channel.clock, limit, what, (error) => {
    const why = error.code === 'TIMEOUT' && channel.status().why;
    patience.end(why ? new CoterieError('TIMEOUT', `${error.message}. ${why}`) : error);
  });
  try {
    return await work({ signal: patience.signal, timeoutMs: Infinity });
  } catch (error) {
    throw patience.signal.aborted ? patience.signal.reason : error;
  } finally {
    disarm();
    patience.end();
  }
}

function prefixFor(given: string, { kind = 'singleton' }: ControlOptions): string {
  const name = readName(given);
  if (!KINDS.includes(kind)) throw new CoterieError('INVALID_ARGUMENT', `kind takes one of ${KINDS.join(', ')}`);
  if (name === undefined) throw new CoterieError('INVALID_ARGUMENT', `A ${kind} takes ${FIELDS.name.takes}`);
  return prefixOf(kind, name);
}
