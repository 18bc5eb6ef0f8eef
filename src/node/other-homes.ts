// Members with different home folders share no lease and no state, so each home would have a leader of its own.
import type { Peer } from '../../protocols/view.ts';
import type { Config } from '../channel/config.ts';
import { CoterieError } from '../common/errors.ts';
import { isThrowaway } from './home.ts';
import type { LocalMembers } from './local-members.ts';

/**
 * What processes have in common, besides the cluster's name, if they are meant to meet whatever their home folders.
 * Undefined for a test, and where the home folder does not settle who leads.
 */
export function meetingPlace({ quorum, secrets, multicast }: Config, home: string): string | undefined {
  if (quorum.kind !== 'host' || isThrowaway(home)) return undefined;
  const { address, port } = multicast || {};
  return JSON.stringify([secrets?.[0], address, port]);
}

/** Enrols a member, or rejects if its cluster runs on this host with another home folder. */
export async function enrolInOneHome(locals: LocalMembers, self: Peer, home: string, cluster: string): Promise<void> {
  const refuseOthers = () => {
    const [pid] = locals.inOtherHomes();
    if (pid === undefined) return;
    throw new CoterieError(
      'JOIN_REFUSED',
      `Process ${pid} runs the cluster ${cluster} on this host as another user, or with another COTERIE_HOME, so ` +
        `both would lead. Run all members as one user with one COTERIE_HOME (here ${home}). ` +
        'If they are meant to be two clusters, give one another name or secret',
    );
  };
  // Before, so that a process which is refused again and again never keeps a rightful one out.
  refuseOthers();
  await locals.enrol(self);
  // After, so that of two which start together at least one sees the other.
  refuseOthers();
}
