// A configuration may refer only to content that a majority of the candidates hold. Every quorum then has a holder.
import { CoterieError } from '../../common/errors.ts';
import { KEYS } from '../keys.ts';
import { candidatesIn } from '../master/election.ts';
import type { DomainState, DomainWatcher } from '../watcher.ts';
import type { Content, ContentStore } from './content-store.ts';
import { unheldContent, unknownContent } from './transfer.ts';

/** Each host's record lists what it holds. */
const MAX_CONTENTS = 1000;

/** Enters content that this host holds in the catalogue, from which the other candidates learn to fetch it. */
export async function addToCatalogue(
  watcher: DomainWatcher,
  { hash, size }: Content,
  signal: AbortSignal,
): Promise<void> {
  const { catalogue } = watcher.latest;
  if (!catalogue.has(hash) && catalogue.size >= MAX_CONTENTS) {
    throw new CoterieError('TOO_LARGE', `A domain may hold ${MAX_CONTENTS} pieces of content. Unused ones go in time`);
  }
  await watcher.channel.registry.compareAndSet(KEYS.content(hash), undefined, { size }, { signal });
}

/** Resolves once this host and a majority hold each of these. Rejects as soon as that cannot come about. */
export async function awaitMajority(
  watcher: DomainWatcher,
  store: ContentStore,
  hashes: readonly string[],
  signal: AbortSignal,
) {
  for (const hash of hashes) await watcher.until((domain) => isOnMajority(domain, hash, store.has(hash)), signal);
}

/** Conditions under which none of these has left the catalogue, and with that the candidates' disks. */
export function stillListed({ catalogue }: DomainState, hashes: readonly string[]): { key: string; version: number }[] {
  return hashes.map((hash) => {
    const item = catalogue.get(hash);
    if (!item) throw unknownContent(hash);
    return { key: KEYS.content(hash), version: item.stamp };
  });
}

function isOnMajority(domain: DomainState, hash: string, heldHere: boolean): boolean {
  const { catalogue, hosts, voters, awaited, self } = domain;
  const stamp = catalogue.get(hash)?.stamp;
  if (stamp === undefined) throw unknownContent(hash);
  const isMajority = (count: number) => 2 * count > voters.length;
  const candidates = candidatesIn(domain);
  if (heldHere && isMajority(candidates.filter(({ holds }) => holds?.includes(stamp)).length)) return true;

  const able = candidates.filter(({ rejects }) => !rejects.includes(stamp));
  if (!isMajority(able.length + awaited.length) || self?.rejects.includes(stamp)) {
    const unable = voters.filter((voter) => !able.some(({ name }) => name === voter)).join(', ');
    const message = `Too few candidates can store the content ${hash}. Not running, or with a failing disk: ${unable}`;
    throw new CoterieError('NO_CONTENT', message);
  }
  const mayExist = heldHere || awaited.length > 0 || hosts.some(({ holds }) => holds?.includes(stamp) ?? true);
  if (!mayExist) throw unheldContent(hash);
  return false;
}
