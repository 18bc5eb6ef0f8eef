// The trials of bare Node processes, which show what the kernel, the runtime and the cipher cost with no protocol.
import type { Cluster, Member } from './cluster.ts';
import { REQUEST_BYTES, REQUESTS_PER_TRIAL, rest, signal } from './trials.ts';

interface Ports {
  udpPort: number;
  tcpPort: number;
}

export async function close(cluster: Cluster): Promise<number> {
  const watcher = cluster.members[0] ?? (await cluster.start());
  const victim = await cluster.start();
  await watcher.ask('watch', cluster.hosts.indexOf(victim.host), (await victim.ask<Ports>('listen')).result.tcpPort);
  await cluster.until('the connection', () => victim.last.accepted);
  await rest(cluster);
  const killedAt = signal(cluster.drop(victim), 'SIGKILL');
  const closed = await cluster.until('the close', () => watcher.since('closed', killedAt));
  return closed.at - killedAt;
}

/** Starts every process, and tells each where the others are. */
export async function start(cluster: Cluster): Promise<void> {
  if (cluster.members.length > 0) return;
  const ports: number[] = [];
  while (ports.length < cluster.plan.size)
    ports.push((await (await cluster.start()).ask<Ports>('listen')).result.udpPort);
  await Promise.all(cluster.members.map((member) => member.ask('meet', ...ports)));
}

const caller = ({ members }: Cluster) => members.at(-1) as Member;

export const request = (sealed: boolean) => async (cluster: Cluster) =>
  (await caller(cluster).ask<number[]>('request', REQUEST_BYTES, REQUESTS_PER_TRIAL, Number(sealed))).result;

export async function commit(cluster: Cluster): Promise<number> {
  const { startedAt, at, result } = await caller(cluster).ask<number>('commit', cluster.plan.sliceMs);
  return (result * 1000) / (at - startedAt);
}

export async function multicast(cluster: Cluster): Promise<number> {
  const { messageBytes, sliceMs, datagramBytes = 60_000 } = cluster.plan;
  const { startedAt, at, result } = await caller(cluster).ask<number>(
    'multicast',
    messageBytes,
    datagramBytes,
    sliceMs,
  );
  return (result * 1000) / (at - startedAt);
}
