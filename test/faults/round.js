// One round of the campaign: a new cluster, bursts of faults with a recovery after each, and then the verdict.
import { setTimeout as sleep } from 'node:timers/promises';
import { violations } from 'coterie/testing';
import { Random } from '../../dist/src/testing/random.js';
import { ARBITERS } from './arbiters.js';
import { now } from './clock.js';
import { Cluster, NAMES, SETTINGS } from './cluster.js';
import { FAULTS, mendNetwork, NETWORK_FAULTS, PROCESS_FAULTS } from './faults.js';
import { historyOf } from './history.js';

const FAULTS_PER_BURST = 10;

export function faultsFor(setting) {
  if (setting in ARBITERS) return Object.keys(FAULTS);
  return Object.keys(setting === 'host' ? PROCESS_FAULTS : { ...PROCESS_FAULTS, ...NETWORK_FAULTS });
}

/** Resolves to the faults that were dealt, the history, the guarantees that it breaks, and where the evidence is. */
export async function runRound({ seed, setting, faults, timeoutMs, only = faultsFor(setting), sabotage, arbiter }) {
  const random = new Random(seed * SETTINGS.length + SETTINGS.indexOf(setting));
  const multicast = random.chance(0.8);
  const cluster = new Cluster({ setting, timeoutMs, sabotage, arbiter, multicast, voterCount: random.pick([3, 5]) });
  const [dealt, recoveriesMs] = [[], []];
  let stuck;
  try {
    await cluster.open();
    stuck = await cluster.recover();
    while (!stuck && dealt.length < faults) {
      for (let left = Math.min(FAULTS_PER_BURST, faults - dealt.length); left > 0; left--) {
        dealt.push(await deal(cluster, drawStep(random, only, timeoutMs)));
      }
      await mendNetwork(cluster);
      cluster.note('the faults stop');
      const mendedAt = now();
      stuck = await cluster.recover();
      recoveriesMs.push(now() - mendedAt);
    }
  } finally {
    cluster.note('the end');
    await cluster.close();
  }
  const history = historyOf(cluster);
  const broken = [...new Set([...(stuck ? [stuck] : []), ...cluster.crashes(), ...violations(history)])];
  const evidence = broken.length > 0 ? cluster.keepEvidence() : cluster.discardEvidence();
  return { dealt, recoveriesMs, history, broken, evidence };
}

/** Nothing here depends on how the cluster behaves, so a seed always gives the same schedule. */
function drawStep(random, kinds, timeoutMs) {
  const draw = () => random.pick(kinds);
  const first = draw();
  return {
    // Starting five processes is slow, and ends whatever else was going on.
    kind: first === 'kill-all' ? draw() : first,
    order: NAMES.map((name) => [name, random.between(0, 1)])
      .sort((a, b) => a[1] - b[1])
      .map(([name]) => name),
    atLeader: random.chance(0.5),
    nearCount: random.pick([1, 2]),
    forMs: Math.round(random.pick([0.5, 0.8, 1.1, 3]) * random.between(0.8, 1.2) * timeoutMs),
    percent: Math.round(random.between(1, 30)),
    // Faults pile up, and many fall within the view change that the one before has caused.
    mendFirst: random.chance(0.4),
    startFirst: random.chance(0.5),
    leadMs: random.pick([1, 2, 5]),
    thenMs: random.pick([0, 0.02, 0.5, 1, 1.1, 1.5, 2.5]) * random.between(0.8, 1.2) * timeoutMs,
  };
}

async function deal(cluster, step) {
  const { kind, order, atLeader, nearCount, forMs, percent, mendFirst, startFirst, leadMs, thenMs } = step;
  if (mendFirst) await mendNetwork(cluster);
  if (startFirst) cluster.startMissing();
  if (cluster.running.length === 0) await cluster.recover();
  const name = atLeader ? cluster.leader : order.find((other) => cluster.member(other).running);
  const names = [name, ...order.filter((other) => other !== name)];
  const [near, far] = [names.slice(0, nearCount), names.slice(nearCount)];
  const hosts = (side) => side.map((other) => cluster.hostOf(other));
  cluster.note(`${mendFirst ? 'mend, ' : ''}${kind} ${near.join('')}|${far.join('')} (${forMs} ms, ${percent}%)`);
  // The load is light, so this is what has a fault meet work that is under way.
  for (const other of names.slice(0, 2)) cluster.member(other).act();
  await sleep(leadMs);
  await FAULTS[kind](cluster, { victim: cluster.member(name), near: hosts(near), far: hosts(far), forMs, percent });
  await sleep(thenMs);
  return kind;
}
