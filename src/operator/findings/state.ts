import { RESTORE_KEY } from '../../channel/restoring.ts';
import type { AnyChannel } from '../../services/service.ts';
import { about, command, type Finding } from './finding.ts';

/** A restore that is unfinished stops all work, although the view is primary. */
export function stateFindings(channel: AnyChannel): Finding[] {
  if (!channel.lease || !channel.registry.peek(RESTORE_KEY)) return [];
  const { problem } = about({ kind: 'cluster', name: channel.status().cluster ?? '' });
  const help = `If it was interrupted, run ${command('restore', 'FILE')} again.`;
  return [problem('restoring', 'A restore is unfinished, and every other operation waits for it', help)];
}
