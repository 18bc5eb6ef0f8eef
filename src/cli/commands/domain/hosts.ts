// The commands about hosts and the master.
import type { DomainStatus } from '../../../domain/status.ts';
import { EXIT } from '../../exit.ts';
import { listed, show, table } from '../../output.ts';
import { askHost, type DomainFlags, management, urlOf } from './reach.ts';

/** `coterie domain status`. */
export async function status(flags: DomainFlags): Promise<void> {
  const viaUrl = urlOf(flags) && !flags.member;
  const found = await (viaUrl ? management(flags).status() : askHost<DomainStatus>(flags, 'domain.status'));
  show(flags, found, describe);
  if (!found.master) process.exitCode = EXIT.notPrimary;
}

/** `coterie domain move NAME`. */
export async function move(name: string, flags: DomainFlags): Promise<void> {
  show(flags, await management(flags).moveMaster(name), (moved) => [masterLine(moved)]);
}

function masterLine({ master, masterUrl }: Pick<DomainStatus, 'master' | 'masterUrl'>): string {
  return `The master is ${master}${masterUrl ? `, at ${masterUrl}` : ''}`;
}

function describe(status: DomainStatus): string[] {
  const { name, role, version, master, why, help = '', revision, source, warnings, hosts, content } = status;
  const running = source
    ? `runs on revision ${revision}${source === 'cache' ? ', from its own copy' : ''}`
    : 'has no configuration yet';
  const hostRows = hosts.map((host) => [host.name, host.role, host.version, host.revision, host.synced ? 'yes' : 'no']);
  const contentRows = content.map((item) => [item.hash, item.size, item.used ? 'yes' : 'no', listed(item.holders)]);
  return [
    `${name} (${role}, ${version}) ${running}`,
    ...(master ? [masterLine(status)] : [`There is no master. ${why}`, help]),
    ...warnings.map((warning) => `Warning: ${warning.why} ${warning.help}`),
    ...(hosts.length > 0 ? ['', ...table([['HOST', 'ROLE', 'VERSION', 'REVISION', 'COPY'], ...hostRows])] : []),
    ...(content.length > 0 ? ['', ...table([['CONTENT', 'BYTES', 'USED', 'HOLDERS'], ...contentRows])] : []),
  ];
}
