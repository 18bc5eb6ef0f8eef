// One trial of each scenario, the same for every system. Each takes a cluster, and returns a sample, a list of
// samples, or an object from which each of several rows picks its `figure`.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { now } from './drivers/serve.js';
import { median } from './statistics.js';

const REQUEST_BYTES = 100;
const REQUESTS_PER_TRIAL = 1000;

/** Lets start-up work end. The random part keeps a fault from always meeting a heartbeat at the same phase. */
const rest = ({ plan }) => sleep(plan.restMs + Math.random() * plan.jitterMs);

function signal(member, name) {
  const at = now();
  member.process.kill(name);
  return at;
}

export async function kill(cluster) {
  await cluster.fill();
  const elects = cluster.plan.service === 'election';
  const victim = elects ? await cluster.leader() : cluster.ranked[0];
  await rest(cluster);
  const killedAt = signal(cluster.drop(victim), 'SIGKILL');
  const view = (await cluster.viewOf(cluster.members)) - killedAt;
  return elects ? { view, elected: (await cluster.leader(killedAt)).last.elected.at - killedAt } : { view };
}

export async function pause(cluster) {
  await cluster.fill();
  await rest(cluster);
  const victim = cluster.drop(cluster.ranked[0]);
  const pausedAt = signal(victim, 'SIGSTOP');
  const viewAt = await cluster.viewOf(cluster.members);
  await victim.kill();
  return viewAt - pausedAt;
}

/** The coordinator leaves, and a fresh process takes the free place. */
export async function replace(cluster) {
  await cluster.fill();
  await rest(cluster);
  const leaver = cluster.drop(cluster.ranked[0]);
  const leaving = await leaver.ask('leave');
  const leave = (await cluster.viewOf(cluster.members)) - leaving.startedAt;
  await leaver.stop();

  const joiner = await cluster.start();
  await rest(cluster);
  const joining = await joiner.ask('connect');
  return { leave, join: (await cluster.viewOf(cluster.members)) - joining.startedAt };
}

/** From the `connect()` of a lone process until it reports `event`. */
export const first = (event) => async (cluster) => {
  const member = await cluster.start();
  await rest(cluster);
  const { startedAt } = await member.ask('connect');
  const { at } = await cluster.until(event, () => member.last[event]);
  await cluster.drop(member).stop();
  return at - startedAt;
};

export async function merge(cluster) {
  await cluster.fill();
  const sides = [cluster.ranked.slice(0, 3), cluster.ranked.slice(3)];
  await cluster.network.split(...sides.map((side) => side.map((member) => member.host)));
  await Promise.all(sides.map((side) => cluster.viewOf(side)));
  await rest(cluster);
  const healedAt = now();
  await cluster.network.heal();
  return (await cluster.viewOf(cluster.members)) - healedAt;
}

/** The member that makes the load is never the coordinator, so that every call crosses the network. */
const client = (cluster) => cluster.ranked.at(-1);

export async function multicast(cluster) {
  const { members, plan } = cluster;
  for (const member of members) member.last.delivered = undefined;
  const { startedAt, result: sent } = await client(cluster).ask('multicast', plan.messageBytes, plan.sliceMs);
  await cluster.until('the last message', () => members.every((member) => member.last.delivered));
  const ends = members.map((member) => member.last.delivered);
  const wrong = ends.find(({ count }) => count !== sent);
  if (wrong) throw new Error(`Sent ${sent} messages, but a member delivered ${wrong.count}`);
  return (sent * 1000) / (Math.max(...ends.map(({ at }) => at)) - startedAt);
}

export async function request(cluster) {
  return (await client(cluster).ask('request', REQUEST_BYTES, REQUESTS_PER_TRIAL)).result;
}

export async function increment(cluster) {
  const { startedAt, at, result } = await client(cluster).ask('increment', cluster.plan.inFlight, cluster.plan.sliceMs);
  return (result * 1000) / (at - startedAt);
}

export async function idleMemory({ members, plan }) {
  await sleep(plan.idleMs);
  const status = (member) => readFileSync(`/proc/${member.process.pid}/status`, 'utf8');
  return members.map((member) => Number(/VmRSS:\s*(\d+)/.exec(status(member))[1]) / 1024);
}

/** Nanoseconds on a core, by thread. The total for a process counts in ticks of 10 ms, too coarse for idling. */
function threadTimes(member) {
  const folder = `/proc/${member.process.pid}/task`;
  const read = (thread) => Number.parseInt(readFileSync(`${folder}/${thread}/schedstat`, 'utf8'), 10);
  return new Map(readdirSync(folder).map((thread) => [thread, read(thread)]));
}

export async function idleCpu({ members, plan }) {
  await sleep(plan.idleMs);
  const startedAt = now();
  const before = members.map(threadTimes);
  await sleep(plan.idleMs);
  const elapsedNs = (now() - startedAt) * 1e6;
  return members.map((member, index) => {
    const used = [...threadTimes(member)].map(([thread, ns]) => ns - (before[index].get(thread) ?? 0));
    return (100 * used.reduce((sum, ns) => sum + ns)) / elapsedNs;
  });
}

async function replaceYoungest(cluster, politely) {
  const youngest = cluster.drop(cluster.members.at(-1));
  if (politely) await youngest.ask('leave');
  await youngest.kill();
  await cluster.viewOf(cluster.members);
  await cluster.fill();
}

/** How the memory of the three lasting members grows, from the middle third of the run to the last. */
export async function soak(cluster) {
  const { plan } = cluster;
  const lasting = cluster.members.slice(0, 3);
  const readings = [];
  for (const deadline = now() + plan.soakMs; now() < deadline || readings.length < 3; ) {
    await Promise.all([
      lasting[1].ask('multicast', plan.messageBytes, plan.sliceMs),
      lasting[2].ask('increment', plan.inFlight, plan.sliceMs),
      replaceYoungest(cluster, readings.length % 2 === 0),
    ]);
    readings.push(await Promise.all(lasting.map(async (member) => (await member.ask('memory')).result)));
    plan.progress(`${Math.max(0, Math.round((deadline - now()) / 1000))} s left`);
  }
  plan.attach({ readings });
  const third = Math.floor(readings.length / 3);
  const level = (part, index, kind) => median(part.map((reading) => reading[index][kind]));
  const growth = (index, kind) =>
    level(readings.slice(-third), index, kind) / level(readings.slice(-2 * third, -third), index, kind);
  return lasting.flatMap((_, index) => [growth(index, 'liveBytes'), growth(index, 'residentBytes')]);
}

export async function bareClose(cluster) {
  const watcher = cluster.members[0] ?? (await cluster.start());
  const victim = await cluster.start();
  await watcher.ask('watch', (await victim.ask('listen')).result.tcpPort);
  await cluster.until('the connection', () => victim.last.accepted);
  await rest(cluster);
  const killedAt = signal(cluster.drop(victim), 'SIGKILL');
  await cluster.until('the close', () => watcher.last.closed?.at > killedAt);
  return watcher.last.closed.at - killedAt;
}

export async function startEcho(cluster) {
  const [caller, echo] = await Promise.all([cluster.start(), cluster.start()]);
  await Promise.all([caller.ask('bind'), echo.ask('listen')]);
}

export async function bareRequest({ members: [caller, echo] }) {
  return (await caller.ask('request', REQUEST_BYTES, REQUESTS_PER_TRIAL, echo.last.done.result.udpPort)).result;
}
