// What a singleton keeps in the registry. All but the policy are owned entries, which go with their member.
import type { Entry } from '../../channel/registry.ts';
import type { SeatRecord } from '../seat/seat.ts';
import type { Policy, SharedPolicy } from './policy.ts';

/** Elections and cron jobs are singletons too, each kind with names of its own. */
export const KINDS = ['singleton', 'election', 'cron'] as const;
/** The services that run as singletons. Each kind has names of its own. */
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
  /** Its member takes no work. It still counts towards the quorum. */
  readonly draining: boolean;
  /** What its `start` last threw, with the causes, until it succeeds. */
  readonly failure: string | null;
}

/** What a singleton keeps in its seat's record, which stays between one provider and the next to hand this on. */
export interface Rotation {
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
  offers: Entry<Offer>[];
  seat?: Entry<SeatRecord & Rotation>;
  override?: Entry<Override>;
  choice?: Entry<Choice>;
  /** The token of a term that is asked to end. */
  resign?: Entry<number>;
}

export function recordsOf(prefix: string, entries: readonly Entry[]): Records {
  const find = <T>(key: string) => entries.find((entry) => entry.key === prefix + key) as Entry<T>;
  return {
    offers: entries.filter(({ key }) => key.startsWith(prefix + KEYS.offer)) as Entry<Offer>[],
    seat: find(KEYS.seat),
    override: find(KEYS.override),
    choice: find(KEYS.choice),
    resign: find(KEYS.resign),
  };
}
