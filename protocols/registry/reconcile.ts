import type { Offer, Plan, Succession } from '../primary/replicator.ts';
import { type Member, NO_VIEW } from '../view.ts';
import { Diverged } from './digest.ts';
import type { CatchUp, Image, Position } from './messages.ts';
import type { Replica } from './replica.ts';

type Log = Offer<Position>;
type WholeUpTo = Succession['wholeUpTo'];
type Handout = Pick<Plan<CatchUp>, 'holders' | 'catchUpFor'>;

/**
 * Whose log the next primary view goes on from, and how each member gets it. That is nearly always the proposer's,
 * whose offer is first. If the proposer is far behind, it alone catches up, and proposes again.
 */
export function reconcile(replica: Replica, offers: readonly Log[], succession: Succession): Handout {
  const own = offers[0] as Log;
  const source = sourceOf(offers, succession);
  const { continues, wholeUpTo } = succession;
  if (source === own || covers(replica, source) || takeRecent(replica, source, wholeUpTo))
    return handOut(replica, offers, continues, wholeUpTo);
  if (continues && contradicts(own, replica.digestAt(source.position.applied), source)) {
    throw new Diverged(own.position.applied);
  }
  const catchUpFor = ({ id }: Member): CatchUp =>
    id === own.member.id ? { type: 'fetch', source: source.member.id, wholeUpTo } : { type: 'patch', awaited: true };
  return { holders: [], catchUpFor };
}

/** Gives every member the proposer's log. */
export function handOut(replica: Replica, offers: readonly Log[], continues: boolean, wholeUpTo?: WholeUpTo): Handout {
  const own = offers[0] as Log;
  const { position, origin } = replica;
  const token = Math.max(...offers.map(({ label }) => label.token));
  const diverged = ({ label, position: other }: Log) => {
    if (!continues || label.founding !== origin.founding) return false;
    const digest = replica.digestAt(other.applied);
    const comparable = digest !== undefined && !other.migrated && !position.migrated;
    return other.applied > position.end || (comparable && digest !== other.appliedDigest);
  };
  const refused = new Set(offers.filter((offer) => offer !== own && diverged(offer)).map(({ member }) => member.id));
  const patches = new Map(
    offers
      .filter(({ member }) => !refused.has(member.id))
      .map((offer) => [offer.member.id, replica.patchFor(offer === own ? position : offer.position, token)]),
  );
  const awaited = [...patches.values()].includes(undefined);
  return {
    holders: offers.map(({ member }) => member).filter(({ id }) => patches.get(id)),
    catchUpFor({ id }) {
      const patch = patches.get(id);
      if (patch) return { type: 'patch', patch, awaited };
      return refused.has(id) ? { type: 'diverged' } : { type: 'fetch', source: own.member.id, wholeUpTo };
    },
  };
}

/**
 * Labels a log that is taken with no attempt by what its ballot knew of it. The source's own label could make it pass
 * for the log of a view that the taker voted in, and that the source knows nothing of.
 */
export function relabel({ founding, patch }: Pick<Image, 'founding' | 'patch'>, wholeUpTo: WholeUpTo): Image {
  return { founding, epoch: NO_VIEW, ...wholeUpTo, patch };
}

/** Ties go to the earlier offer, and so to the proposer. */
function sourceOf(offers: readonly Log[], { continues, byMajority, wholeUpTo }: Succession): Log {
  const eligible = offers.filter((offer) => offer.eligible);
  if (continues && !byMajority) return eligible[0] as Log;
  // A voter can have acknowledged more batches than another, and yet have heard of fewer commits.
  const lead = (a: Position, b: Position) => (byMajority && wholeUpTo ? 0 : a.applied - b.applied) || a.end - b.end;
  return eligible.reduce((best, offer) => (lead(offer.position, best.position) > 0 ? offer : best));
}

function covers(replica: Replica, { position }: Log): boolean {
  return replica.digestAt(position.end) === position.endDigest;
}

/** Returns whether the source's recent batches were enough to take its log. */
function takeRecent(replica: Replica, { label, position: { recent } }: Log, wholeUpTo: WholeUpTo): boolean {
  const patch = recent && replica.restOf(recent);
  if (patch) replica.adopt(relabel({ founding: label.founding, patch }, wholeUpTo));
  return patch !== undefined;
}

/** Whether the proposer has committed what the source's log does not have. `digest` is its own at the source's commit. */
function contradicts({ label, position }: Log, digest: number | undefined, source: Log): boolean {
  if (label.founding !== source.label.founding) return false;
  const comparable = digest !== undefined && !position.migrated && !source.position.migrated;
  const committed = source.position.applied <= position.applied;
  return (
    position.applied > source.position.end || (comparable && committed && digest !== source.position.appliedDigest)
  );
}
