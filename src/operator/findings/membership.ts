import { RESTORE_KEY } from '../../channel/restoring.ts';
import type { AnyChannel } from '../../services/service.ts';
import { drainsOf } from '../drain.ts';
import { votersOf } from '../voters.ts';
import { about, command, type Finding } from './finding.ts';

/** What is amiss with this member's view. Only a client can see that there are other views: see client/verdict.ts. */
export function membershipFindings(channel: AnyChannel): Finding[] {
  const { cluster = '', primary, why, help = '' } = channel.status();
  const drains = drainsOf(channel).map(({ member, state }) =>
    about({ kind: 'member', name: member }).warning(
      'drained',
      state === 'drained' ? `${member} is drained, and takes no work` : `${member} is handing over its work`,
      `Once it is fit for work, run ${command('drain', member, '--undo')}.`,
    ),
  );
  const { problem } = about({ kind: 'cluster', name: cluster });
  if (!primary) return [problem('primary', `No leader. ${why}`, help), ...drains];
  if (channel.registry.peek(RESTORE_KEY)) {
    const again = 'If it was interrupted, run `coterie restore` again.';
    return [problem('restoring', 'A restore is unfinished, and every service waits for it', again), ...drains];
  }
  const absent = votersOf(channel)?.filter(({ voting }) => !voting) ?? [];
  const voters = absent.map(({ name, present }) =>
    about({ kind: 'voter', name }).warning(
      'voter-missing',
      `The voter ${name} ${present ? 'does not vote yet' : 'is missing'}, so the cluster can lose fewer of the others`,
      `Start it with its data folder. If it is gone for good, run ${command('voters', 'remove', name)}.`,
    ),
  );
  return [...voters, ...drains];
}
