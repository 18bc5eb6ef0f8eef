// What a singleton keeps in the registry. All but the policy are owned entries, which go with their member.
import type { Entry } from '../../channel/registry.ts';
import type { Policy, SharedPolicy } from './policy.ts';

/** Elections and cron jobs are singletons too, each kind with names of its own. */
export const KINDS = ['singleton', 'election', 'cron'] as const;
export type SingletonKind = (typeof KINDS)[number];

export const KEYS = { offer: 'offer/', seat: 'seat', override: 'policy', choice: 'choice', resign: 'resign' } as const;

/** One for each provider. */
export interface Offer {
  readonly id: string;
  readonly policy: SharedPolicy;
  /** Its part of the random draw. */
  readonly lot: number;
  /** It cannot start now: it backs off after a failed `start`, or is still stopping. */
  readonly resting: boolean;
}

/** Whoever writes itself in here runs the service, with the entry's version as its token. */
export interface Seat {
  /** Null between one provider and the next, so that `passed` is handed on. */
  readonly holder: string | null;
  /** Providers that resigned or failed. They go last until the holder goes, or a policy is set. */
  readonly passed: readonly string[];
  readonly overrideVersion: number;
}

export interface Override {
  readonly policy: Policy | null;
  readonly lot: number;
}

/** The answer of a user's function to one question. */
export interface Choice {
  readonly question: string;
  readonly chosen: string | null;
}

export interface Records {
  entries: readonly Entry[];
  offers: Entry<Offer>[];
  seat?: Entry<Seat>;
  override?: Entry<Override>;
  choice?: Entry<Choice>;
  /** The token of a term that is asked to end. */
  resign?: Entry<number>;
}

export function recordsOf(prefix: string, entries: readonly Entry[]): Records {
  const find = <T>(key: string) => entries.find((entry) => entry.key === prefix + key) as Entry<T>;
  return {
    entries,
    offers: entries.filter(({ key }) => key.startsWith(prefix + KEYS.offer)) as Entry<Offer>[],
    seat: find(KEYS.seat),
    override: find(KEYS.override),
    choice: find(KEYS.choice),
    resign: find(KEYS.resign),
  };
}
