// Members on one host that use two home folders are two clusters, each with a leader. They cannot join, so they say so.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Cancel } from '../../protocols/host.ts';
import type { Logger } from '../common/logger.ts';
import { socketsNamed } from '../common/unix-socket.ts';
import { isThrowaway } from './home.ts';

const LOOK_EVERY_MS = 10_000;

/** Once the member is enrolled: logs an error for each process of its cluster that has another home. Linux only. */
export function reportOtherHomes(home: string, cluster: string, id: string, logger: Logger): Cancel {
  if (process.platform !== 'linux' || isThrowaway(home)) return () => {};
  let reported = new Set<number>();
  const look = () => {
    try {
      const pids = new Set(strangersTo(home, id));
      for (const pid of pids) if (!reported.has(pid)) logger.error({ pid, home }, explain(home, cluster, pid));
      reported = pids;
    } catch (err) {
      logger.debug({ err }, 'The other processes of this host could not be listed');
    }
  };
  look();
  const timer = setInterval(look, LOOK_EVERY_MS).unref();
  return () => clearInterval(timer);
}

/** The kernel lists every user's sockets. `LocalMembers` names each for its home first, and for its cluster last. */
function strangersTo(home: string, ownId: string): number[] {
  const members = socketsNamed('d').map(({ name }) => {
    const [folder, id, pid, ...rest] = name.split(',');
    return { folder, id, pid: Number(pid), cluster: rest.at(-1) };
  });
  const own = members.find(({ id }) => id === ownId);
  const others = members.filter(({ folder, cluster }) => own && cluster === own.cluster && folder !== own.folder);
  if (others.length === 0) return [];
  // Two paths may lead to one folder.
  const listed = readdirSync(join(home, 'members')).join();
  return others.flatMap(({ id, pid }) => (listed.includes(`,${id},`) ? [] : [pid]));
}

function explain(home: string, cluster: string, pid: number): string {
  const uid = statSync(`/proc/${pid}`, { throwIfNoEntry: false })?.uid;
  const cause = uid === process.geteuid?.() ? 'with another COTERIE_HOME' : `as another user (${uid ?? 'unknown'})`;
  return (
    `Process ${pid} runs the cluster ${cluster} on this host ${cause}. It cannot join this member, so there are two ` +
    `leaders and two states. Run all members as one user with one COTERIE_HOME (here ${home}), or rename one cluster`
  );
}
