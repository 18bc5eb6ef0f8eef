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
  const absent = votersOf(channel)?.filter(({ voting }) => !voting) ?? [];
  const voters = absent.map(({ name, present }) =>
    about({ kind: 'voter', name }).warning(
      'voter-missing',
      `The voter ${name} ${present ? 'does not vote yet' : 'is missing'}, so the cluster can lose fewer of the others`,
      `Start it with its data folder. If it is gone for good, run ${command('voters', 'remove', name)}.`,
    ),
  );
  const blocked = channel.view.members.flatMap(({ id, name }) => (channel.blocked.has(id) ? blockedFinding(name) : []));
  return [...blocked, ...voters, ...drains];
}

/** A warning, since it either ends or becomes a failover, after `maxBlockedMs`. */
export function blockedFinding(name: string): Finding {
  return about({ kind: 'member', name }).warning(
    'blocked',
    `The application on ${name} is blocked. It keeps what it holds, and gets no new work`,
    'If it recurs, have the long work yield, or move it to a worker thread.',
  );
}
