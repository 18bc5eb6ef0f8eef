import { KEYS } from '../../domain/keys.ts';
import type { DomainStatus } from '../../domain/status.ts';
import type { HostRecord } from '../../domain/watcher.ts';
import type { AnyChannel } from '../../services/service.ts';
import { about, type Finding } from './finding.ts';

/** The domain's master, or null if it has none. Undefined if the cluster has no domain. Any member can tell. */
export function domainOf(channel: AnyChannel) {
  const { registry, lease, operator } = channel;
  const isThere = registry.peek(KEYS.config) || registry.peekKeys(KEYS.host('')).length > 0;
  if (!isThere && !operator.handlerOf('domain.status')) return undefined;
  const seat = registry.peek(KEYS.seat);
  const holder = lease && channel.member(seat?.owner);
  const serves = holder && registry.peek<HostRecord>(KEYS.host(holder.id))?.value.serving === seat?.version;
  return serves ? { master: holder.name, masterId: holder.id } : { master: null };
}

/** A member that is a host of the domain also knows why there is no master, and what endangers the next. */
export function domainFindings(channel: AnyChannel): Finding[] {
  const domain = domainOf(channel);
  if (!domain) return [];
  const { problem, warning } = about({ kind: 'domain', name: channel.status().cluster ?? '' });
  const statusOf = channel.operator.handlerOf('domain.status') as (() => DomainStatus) | undefined;
  const { reason, why = '', help = '`coterie domain status` says why.', warnings = [] } = statusOf?.() ?? {};
  // A missing candidate is a missing voter, which has its own finding.
  const dangers = warnings.filter(({ reason }) => reason !== 'candidate-missing');
  const findings = dangers.map(({ why, help }) => warning('domain', why, help));
  if (domain.master !== null) return reason === 'refused' ? [warning('domain', why, help), ...findings] : findings;
  // The finding about the view has said all that this host knows.
  if (reason === 'no-lease') return [problem('no-master', 'The domain has no master while there is no leader', help)];
  return [problem('no-master', `The domain has no master. ${why}`.trim(), help), ...findings];
}
