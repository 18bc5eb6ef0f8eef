// Who runs a singleton, and who should, as a pure function of the registry and the view. So all members agree with
// no message between them, and a successor knows that it is one as soon as it has the view.
import type { Member } from '../../channel/view.ts';
import { preferAwake, type Roster } from '../service.ts';
import { pick, type SharedPolicy } from './policy.ts';
import type { Offer, Records } from './records.ts';

export interface Candidate extends Offer {
  readonly member: Member;
}

export interface Placement {
  /** Oldest first. */
  readonly candidates: readonly Candidate[];
  /** The same by member, as one member may provide twice. */
  readonly providers: readonly Member[];
  /** The one that was set, or else the oldest provider's. */
  readonly policy: SharedPolicy;
  readonly overridden: boolean;
  readonly overrideVersion: number;
  readonly quorum: number;
  readonly holder: Candidate | undefined;
  /** That of the seat, even an empty one. While there is a holder, it is the token. */
  readonly seatVersion: number | undefined;
  readonly passed: readonly string[];
  readonly askedToResign: boolean;
  /** Who should run it. */
  readonly chosen: Candidate | undefined;
  /** Set while a function has yet to say who should: that of the oldest provider that is not blocked. */
  readonly open:
    | { readonly question: string; readonly among: readonly Candidate[]; readonly answerer: Candidate | undefined }
    | undefined;
}

export function survey(records: Records, { view: { members }, blocked }: Roster): Placement {
  const candidates: Candidate[] = [];
  const providers: Member[] = [];
  for (const member of members) {
    const offers = records.offers.filter(({ owner }) => owner === member.id);
    for (const { value } of offers) candidates.push({ ...value, member });
    if (offers.length > 0) providers.push(member);
  }
  const override = records.override?.value;
  const overrideVersion = records.override?.version ?? 0;
  const policy = override?.policy ?? candidates[0]?.policy ?? {};
  const quorum = policy.quorum ?? 1;
  // The entries of a member that has gone are still here when the view arrives, but no later write will find them.
  const seat = members.some(({ id }) => id === records.seat?.owner) ? records.seat : undefined;
  const passed = seat?.value.overrideVersion === overrideVersion ? seat.value.passed : [];
  const holder = candidates.find(({ id }) => id === seat?.value.holder);

  const able = providers.length < quorum ? [] : candidates.filter(({ resting, draining }) => !resting && !draining);
  const isBlocked = ({ member }: Candidate) => blocked.has(member.id);
  const ready = preferAwake(able, isBlocked);
  const willing = ready.filter(({ id }) => !passed.includes(id) || id === holder?.id);
  const among = willing.length > 0 ? willing : ready;
  const draw = candidates.reduce((sum, { lot }) => sum + lot, override?.lot ?? 0) % 1;
  // While a provider is blocked the holder stays, so that a block alone ends no term.
  const stays = holder !== undefined && able.some(isBlocked) && able.includes(holder);
  let chosen = stays ? holder : pick(policy, among, draw);
  let open: Placement['open'];
  if (chosen === 'ask') {
    const answerer = candidates.find(({ member, policy }) => policy.custom && !blocked.has(member.id)) ?? candidates[0];
    const question = `${answerer?.id}:${among.map(({ id }) => id)}`;
    const answer = records.choice?.value;
    if (answer?.question !== question) open = { question, among, answerer };
    chosen = open ? undefined : among.find(({ id }) => id === answer?.chosen);
  }
  return {
    candidates,
    providers: Object.freeze(providers),
    policy,
    overridden: Boolean(override?.policy),
    overrideVersion,
    quorum,
    holder,
    seatVersion: seat?.version,
    passed,
    askedToResign: holder !== undefined && records.resign?.value === seat?.version,
    chosen,
    open,
  };
}

/**
 * `failing`: `start` has thrown on every provider that may run it. `drained`: so is every provider. `unplaced`: it has
 * no provider, or its policy takes none.
 */
export type SingletonState = 'running' | 'changing-hands' | 'failing' | 'below-quorum' | 'drained' | 'unplaced';

/** How a service is doing and, unless it runs, why in plain words. */
export function stateOf(placement: Placement): { state: SingletonState; why?: string } {
  const { candidates, providers, quorum, holder, chosen, open } = placement;
  // A provider that tries again holds the seat while it does.
  if (holder && !holder.failure) return { state: 'running' };
  const nowhere = whyNowhere(placement);
  const why = nowhere ?? 'it is changing hands';
  if (providers.length > 0 && providers.length < quorum) return { state: 'below-quorum', why };
  const active = candidates.filter(({ draining }) => !draining);
  const failed = active.filter(({ failure }) => failure);
  const othersMayRun = failed.length < active.length && (open || (chosen && !chosen.failure));
  if (failed.length > 0 && !othersMayRun) return { state: 'failing', why: `it is failing. ${failuresOf(failed)}` };
  if (!nowhere) return { state: 'changing-hands', why };
  return { state: providers.length > 0 && active.length === 0 ? 'drained' : 'unplaced', why };
}

/** Providers mostly fail alike, so each error is given once. */
function failuresOf(failed: readonly Candidate[]): string {
  const namesWith = (error: string | null) => failed.flatMap((one) => (one.failure === error ? one.member.name : []));
  const errors = [...new Set(failed.map(({ failure }) => failure))];
  return errors.map((error) => `start() threw on ${namesWith(error).join(', ')}: ${error}`).join('; ');
}

/** Why a service that has no holder is not about to get one, if it is not. */
export function whyNowhere({ providers, quorum, chosen, open, candidates }: Placement): string | undefined {
  if (chosen || open) return undefined;
  if (providers.length === 0) return 'no member provides it';
  if (providers.length < quorum) {
    return `it is below its quorum: it has ${providers.length} of the ${quorum} providers that it needs`;
  }
  if (candidates.every(({ draining }) => draining)) return 'every provider is drained';
  return candidates.every(({ resting, draining }) => resting || draining) ? undefined : 'its policy chose no provider';
}
