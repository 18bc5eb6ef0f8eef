// One trial of each scenario, the same for every system.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Cluster, Member } from './cluster.ts';
import { now } from './drivers/serve.js';
import { median } from './statistics.ts';

export const REQUEST_BYTES = 100;
export const REQUESTS_PER_TRIAL = 1000;
const KEYS = 10_000;
const STAND_STILL_MS = 50;

/** Lets start-up work end. The random part keeps a fault from always meeting a heartbeat at the same phase. */
export const rest = ({ plan }: Cluster) => sleep(plan.restMs + Math.random() * plan.jitterMs);

/** As `rest`, until the youngest member is in the state in which a deployment's members meet a failure. */
const settle = ({ plan }: Cluster) => sleep(Math.max(plan.restMs, plan.settleMs) + Math.random() * plan.jitterMs);

export function signal(member: Member, name: NodeJS.Signals): number {
  const at = now();
  member.process.kill(name);
  // A dying member's pipes would wake the harness just as the view changes, and it would take one of the cores.
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, STAND_STILL_MS);
  return at;
}

export async function kill(cluster: Cluster) {
  const { service, ballastMiB } = cluster.plan;
  await cluster.fill();
  const victim = service === 'election' ? await cluster.leader() : cluster.coordinator;
  if (ballastMiB) await victim.ask('ballast', ballastMiB);
  await settle(cluster);
  cluster.drop(victim);
  const cpuMs = process.platform === 'linux' ? countCpu(cluster.members) : () => [];
  const killedAt = signal(victim, 'SIGKILL');
  const figures = { view: (await cluster.viewOf(cluster.members)) - killedAt, cpu: median(cpuMs()) };
  if (service !== 'election') return figures;
  return { ...figures, elected: ((await cluster.leader(killedAt)).last.elected?.at ?? NaN) - killedAt };
}

export async function killUnderLoad(cluster: Cluster) {
  const { inFlight, sliceMs = 0 } = cluster.plan;
  await cluster.fill();
  await settle(cluster);
  const load = client(cluster).ask('increment', inFlight, sliceMs);
  await sleep(sliceMs / 2);
  const killedAt = signal(cluster.drop(cluster.coordinator), 'SIGKILL');
  const [viewAt] = await Promise.all([cluster.viewOf(cluster.members), load]);
  return viewAt - killedAt;
}

export async function pause(cluster: Cluster) {
  await cluster.fill();
  await rest(cluster);
  const victim = cluster.drop(cluster.coordinator);
  const pausedAt = signal(victim, 'SIGSTOP');
  const viewAt = await cluster.viewOf(cluster.members);
  await victim.kill();
  return viewAt - pausedAt;
}

/** The coordinator leaves, and a fresh process takes the free place. */
export async function replace(cluster: Cluster) {
  await cluster.fill();
  await settle(cluster);
  const leaver = cluster.drop(cluster.coordinator);
  const leaving = await leaver.ask('leave');
  const leave = (await cluster.viewOf(cluster.members)) - leaving.startedAt;
  await leaver.stop();

  const joiner = await cluster.start();
  await rest(cluster);
  const joining = await joiner.ask('connect');
  return { leave, join: (await cluster.viewOf(cluster.members)) - joining.startedAt };
}

/** Until a lone process leads: from its start, and from its `connect()`. */
export async function firstLeader(cluster: Cluster) {
  await rest(cluster);
  const spawnedAt = now();
  // The command waits in the pipe, so the process has no idle time between loading and connecting.
  const member = cluster.spawn();
  const { startedAt } = await member.ask('connect');
  const { at } = await cluster.until('a leader', () => member.last.elected);
  await cluster.drop(member).stop();
  return { connect: at - startedAt, start: at - spawnedAt };
}

export async function merge(cluster: Cluster) {
  await cluster.fill();
  const sides = [cluster.ranked.slice(0, 3), cluster.ranked.slice(3)];
  await cluster.links.split(...sides.map((side) => side.map((member) => member.host)));
  await Promise.all(sides.map((side) => cluster.viewOf(side)));
  await rest(cluster);
  const healedAt = now();
  await cluster.links.heal();
  return (await cluster.viewOf(cluster.members)) - healedAt;
}

/** The member that makes the load is never the coordinator, so that every call crosses the network. */
const client = (cluster: Cluster) => cluster.ranked.at(-1) as Member;

export async function multicast(cluster: Cluster) {
  const { members, plan } = cluster;
  for (const member of members) member.last.delivered = undefined;
  const { startedAt, result: sent } = await client(cluster).ask<number>('multicast', plan.messageBytes, plan.sliceMs);
  await cluster.until('the last message', () => members.every((member) => member.last.delivered));
  const ends = members.flatMap((member) => member.last.delivered ?? []);
  const wrong = ends.find(({ count }) => count !== sent);
  if (wrong) throw new Error(`Sent ${sent} messages, but a member delivered ${wrong.count}`);
  return (sent * 1000) / (Math.max(...ends.map(({ at }) => at)) - startedAt);
}

export async function request(cluster: Cluster) {
  return (await client(cluster).ask<number[]>('request', REQUEST_BYTES, REQUESTS_PER_TRIAL)).result;
}

export async function increment(cluster: Cluster) {
  const { startedAt, at, result } = await client(cluster).ask<number>(
    'increment',
    cluster.plan.inFlight,
    cluster.plan.sliceMs,
  );
  return (result * 1000) / (at - startedAt);
}

export async function put(cluster: Cluster) {
  const { inFlight, sliceMs } = cluster.plan;
  const { startedAt, at, result } = await client(cluster).ask<number>('put', inFlight, sliceMs, KEYS, REQUEST_BYTES);
  return (result * 1000) / (at - startedAt);
}

export async function idleMemory({ members, plan }: Cluster) {
  await sleep(plan.idleMs);
  const status = (member: Member) => readFileSync(`/proc/${member.process.pid}/status`, 'utf8');
  return members.map((member) => Number(/VmRSS:\s*(\d+)/.exec(status(member))?.[1]) / 1024);
}

/** Nanoseconds on a core, by thread. The total for a process counts in ticks of 10 ms, which is too coarse. */
function threadTimes(member: Member): Map<string, number> {
  const folder = `/proc/${member.process.pid}/task`;
  const read = (thread: string) => Number.parseInt(readFileSync(`${folder}/${thread}/schedstat`, 'utf8'), 10);
  return new Map(readdirSync(folder).map((thread) => [thread, read(thread)]));
}

/** Returns a function that gives each member's milliseconds on a core since this call. */
function countCpu(members: readonly Member[]): () => number[] {
  const before = members.map(threadTimes);
  return () =>
    members.map((member, index) =>
      [...threadTimes(member)].reduce((sum, [thread, ns]) => sum + (ns - (before[index]?.get(thread) ?? 0)) / 1e6, 0),
    );
}

export async function idleCpu({ members, plan }: Cluster) {
  await sleep(plan.idleMs);
  const [startedAt, cpuMs] = [now(), countCpu(members)];
  await sleep(plan.idleMs);
  return cpuMs().map((ms) => (100 * ms) / (now() - startedAt));
}

async function replaceYoungest(cluster: Cluster, politely: boolean) {
  const youngest = cluster.drop(cluster.members.at(-1) as Member);
  if (politely) await youngest.ask('leave');
  await youngest.kill();
  await cluster.viewOf(cluster.members);
  await cluster.fill();
}

type Memory = Record<'liveBytes' | 'residentBytes', number>;

/** How the memory of the three lasting members grows, from the middle third of the run to the last. */
export async function soak(cluster: Cluster) {
  const { plan } = cluster;
  const lasting = cluster.members.slice(0, 3);
  const readings: Memory[][] = [];
  for (const deadline = now() + plan.soakMs; now() < deadline || readings.length < 3; ) {
    await Promise.all([
      lasting[1]?.ask('multicast', plan.messageBytes, plan.sliceMs),
      lasting[2]?.ask('increment', plan.inFlight, plan.sliceMs),
      replaceYoungest(cluster, readings.length % 2 === 0),
    ]);
    readings.push(await Promise.all(lasting.map(async (member) => (await member.ask<Memory>('memory')).result)));
    plan.progress(`${Math.max(0, Math.round((deadline - now()) / 1000))} s left`);
  }
  plan.attach({ readings });
  const third = Math.floor(readings.length / 3);
  const level = (part: Memory[][], index: number, kind: keyof Memory) =>
    median(part.map((reading) => reading[index]?.[kind] ?? NaN));
  const growth = (index: number, kind: keyof Memory) =>
    level(readings.slice(-third), index, kind) / level(readings.slice(-2 * third, -third), index, kind);
  return lasting.flatMap((_, index) => [growth(index, 'liveBytes'), growth(index, 'residentBytes')]);
}
