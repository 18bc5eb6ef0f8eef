// Who owns each shard, and who should, as a pure function of the view and these owned entries:
//
//   offer/PROVIDER     an Offer
//   claim/PROVIDER.N   a Claim on any number of shards, so that a failover takes one write from each survivor
//
// Claims need no condition, and so never fail for each other. As in a lock's queue, a shard belongs to the oldest claim
// that lists it. A claim only ever loses shards, each after it has stopped.
import type { Entry } from '../../channel/registry.ts';
import type { Member } from '../../channel/view.ts';
import type { Roster } from '../service.ts';

/** The kind of service in registry keys. */
export const KIND = 'shards';
/** The folders under the prefix of one `Shards`. */
export const KEYS = { offer: 'offer/', claim: 'claim/' } as const;

/** One for each provider. */
export interface Offer {
  readonly id: string;
  /** How many shards its code says there are. */
  readonly count: number;
  /** Its member is draining, or it is closing. */
  readonly draining: boolean;
  /** How many of its shards last failed to start. */
  readonly failing: number;
  /** What one of those threw, with the causes. */
  readonly failure: string | null;
}

/** The value of a claim's entry. */
export interface ClaimRecord {
  readonly provider: string;
  readonly count: number;
  readonly shards: readonly number[];
  /** The version of the entry as it was first written. Null until it is written again. */
  readonly token: number | null;
}

/** A claim by a member of the view. */
export interface Claim extends ClaimRecord {
  readonly key: string;
  readonly version: number;
  readonly token: number;
  readonly member: Member;
}

/** A provider on a member of the view. */
export interface Candidate extends Offer {
  readonly member: Member;
}

/** Where the shards are, and where they should be. */
export interface Allocation {
  /** That of the oldest provider. Those that state another run nothing, as their keys map to other shards. */
  readonly count: number | undefined;
  /** Oldest first. */
  readonly candidates: readonly Candidate[];
  /** Oldest first. */
  readonly claims: readonly Claim[];
  /** By shard. */
  readonly owners: readonly (Claim | undefined)[];
  /** By shard: the id of the provider that should own it. */
  readonly planned: readonly (string | undefined)[];
  /** True while shards of another count are still claimed. None of this count can start until they have stopped. */
  readonly recounting: boolean;
  /** False while claims of members that have left the view are still in the registry. No shard may start then. */
  readonly settled: boolean;
}

/** Reads the entries under `prefix`. Every member gets the same from the same entries and view. */
export function allocate(
  prefix: string,
  entries: readonly Entry[],
  { view: { members }, blocked }: Roster,
): Allocation {
  const under = <T>(folder: string) => entries.filter(({ key }) => key.startsWith(prefix + folder)) as Entry<T>[];
  const [offers, records] = [under<Offer>(KEYS.offer), under<ClaimRecord>(KEYS.claim)];
  const candidates = members.flatMap((member) =>
    offers.filter(({ owner }) => owner === member.id).map(({ value }) => ({ ...value, member })),
  );
  const byId = new Map<string | undefined, Member>(members.map((member) => [member.id, member]));
  const claims = records
    .flatMap(({ key, version, value, owner }): Claim[] => {
      const member = byId.get(owner);
      return member ? [{ ...value, key, version, token: value.token ?? version, member }] : [];
    })
    .sort((a, b) => a.token - b.token);

  const count = candidates[0]?.count;
  const owners = new Array<Claim | undefined>(count ?? 0).fill(undefined);
  for (const claim of claims) {
    if (claim.count !== count) break;
    for (const shard of claim.shards) owners[shard] ??= claim;
  }
  const able = candidates.filter((candidate) => candidate.count === count && !candidate.draining);
  const planned = plan(owners, able, blocked);
  const recounting = claims.some((claim) => claim.count !== count);
  return { count, candidates, claims, owners, planned, recounting, settled: claims.length === records.length };
}

/** A provider whose application is blocked keeps its shards, and the others share the rest. */
function plan(owners: Allocation['owners'], able: readonly Candidate[], blocked: Roster['blocked']) {
  const held = owners.map((claim) => claim?.provider);
  const ids = able.map(({ id }) => id);
  const awake = able.flatMap(({ id, member }) => (blocked.has(member.id) ? [] : id));
  if (awake.length === 0 || awake.length === ids.length) return balance(held, ids);
  const asleep = new Set<string | undefined>(ids.filter((id) => !awake.includes(id)));
  const shared = held.filter((id) => !asleep.has(id));
  const planned = balance(shared, awake).values();
  return held.map((id) => (asleep.has(id) ? id : planned.next().value));
}

/**
 * From each shard's owner to the one that it should have: even to within one, with the fewest moves. As the moves are
 * made, in any order, the result stays the same, so providers that see different moments still agree.
 */
export function balance(owners: readonly (string | undefined)[], providers: readonly string[]): (string | undefined)[] {
  const share = Math.floor(owners.length / providers.length);
  const accounts = providers.map((id) => ({ id, held: 0, room: share }));
  const byId = new Map<string | undefined, (typeof accounts)[number]>(accounts.map((account) => [account.id, account]));
  for (const owner of owners) {
    const account = byId.get(owner);
    if (account) account.held++;
  }
  // The remainder goes first to those that hold one more already, which saves a move each.
  const ranked = [...accounts.filter(({ held }) => held > share), ...accounts.filter(({ held }) => held <= share)];
  for (const account of ranked.slice(0, owners.length % providers.length)) account.room++;

  const planned = owners.map((owner) => {
    const account = byId.get(owner);
    if (!account?.room) return undefined;
    account.room--;
    return owner;
  });
  let shard = 0;
  for (const { id, room } of accounts) {
    for (let left = room; left > 0; left--) {
      shard = planned.indexOf(undefined, shard);
      planned[shard] = id;
    }
  }
  return planned;
}
