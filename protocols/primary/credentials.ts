import type { Context } from '../context.ts';
import type { Configuration, Credentials } from './messages.ts';

// Members that would judge a view by different voters, or ask different arbiters, must not share one.

/** `last` is the configuration of this member's last primary view. */
export function credentialsOf({ settings: { quorum }, host }: Context, last: Configuration | undefined): Credentials {
  const voters = quorum.kind === 'voters' ? quorum.names : [];
  return { voters, founding: last?.disks && last.founding.id, arbiter: host.arbiter?.id };
}

/** Why a view with these credentials may not join; undefined if it may. */
export function objectionToJoin(theirs: Credentials, context: Context, last: Configuration | undefined) {
  const own = credentialsOf(context, last);
  // The option only seeds the list of voters. A member of this founding belongs, whatever its option still says.
  const current = last?.disks?.map(({ name }) => name) ?? own.voters;
  const same = (names: readonly string[]) =>
    names.length === theirs.voters.length && names.every((name) => theirs.voters.includes(name));
  const belongs = theirs.founding !== undefined && theirs.founding === own.founding;
  if (!belongs && !same(own.voters) && !same(current)) {
    const list = (names: readonly string[]) => names.join(', ') || 'none';
    return `its voters (${list(theirs.voters)}) are not the cluster's (${list(current)})`;
  }
  if (theirs.arbiter === own.arbiter) return undefined;
  return `its arbiter (${theirs.arbiter ?? 'none'}) is not the cluster's (${own.arbiter ?? 'none'})`;
}
