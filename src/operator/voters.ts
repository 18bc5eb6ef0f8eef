import { CoterieError } from '../common/errors.ts';
import type { AnyChannel } from '../services/service.ts';
import { awaitLease, requirePrimary } from './primary.ts';

/** With neither, the request only lists. */
export interface VotersInput {
  add?: string;
  remove?: string;
}

/** The voters, or undefined in a cluster without any. Outside a primary view they are the last known, and none votes. */
export function votersOf(channel: AnyChannel) {
  const { voters, lastVoters, view, primary } = channel.status();
  return lastVoters?.map((name) => ({
    name,
    voting: primary && voters?.find((voter) => voter.name === name)?.voting === true,
    /** Whether the view has a member of that name. */
    present: view.members.some((member) => member.name === name),
  }));
}

/** Only a change needs a primary view: an operator wants the list most when there is none. */
export async function operateVoters(channel: AnyChannel, { add, remove }: VotersInput, signal: AbortSignal) {
  if (!channel.voters) throw new CoterieError('INVALID_ARGUMENT', 'This cluster has no voters');
  await ((add ?? remove) === undefined ? awaitLease : requirePrimary)(channel, signal);
  if (remove !== undefined && !votersOf(channel)?.some(({ name }) => name === remove)) {
    throw new CoterieError('INVALID_ARGUMENT', `${remove} is not a voter`);
  }
  if (add !== undefined) await channel.admin.addVoter(add, { signal });
  if (remove !== undefined) await channel.admin.removeVoter(remove, { signal });
  await awaitLease(channel, signal);
  const { why, help } = channel.status();
  return { voters: votersOf(channel) ?? [], why, help };
}
