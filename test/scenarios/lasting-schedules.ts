// More executions in which one rule is all that keeps a guarantee: those of commits, disks, DNS and the arbiter.
import { filesOf } from '../../src/disk/service-files.ts';
import { LAN } from '../support/cluster.ts';
import { DATABASE, Stage, TIMEOUT_MS, withVoters } from '../support/stage.ts';

/** c misses a batch. Then the two that have it are killed, and c, which sees both exits, goes on alone. */
export async function onlyHoldersAreKilled() {
  const stage = new Stage({ ...LAN, quorum: 1 });
  const { sim } = stage;
  const [a, b, c] = await stage.cluster('abc');
  await sim.advance(100);
  sim.block([a, b], [c]);
  stage.increment(a);
  await sim.advance(100);
  for (const holder of [a, b]) stage.crash(holder);
  sim.heal();
  await stage.read(c);
  return stage;
}

/** b lags and is standby. a commits with c alone, and dies before c hears of that. b is then the one to propose. */
export async function standbyProposes() {
  const stage = new Stage({ ...LAN, quorum: 2 });
  const { sim } = stage;
  const [a, b, c] = await stage.cluster('abc');
  const { id } = a.view;
  sim.link(b, { delayMs: 100 });
  while (a.view.id === id) await stage.increment(a);
  await sim.advance(TIMEOUT_MS);
  sim.block([a], [b]);
  stage.tap.before('c', 'batch', () => sim.block([a], [c]));
  await stage.increment(a);
  stage.crash(a, { silent: true });
  await sim.advance(2 * TIMEOUT_MS);
  await stage.read(b);
  return stage;
}

async function blackoutAfterAcknowledgement(stage: Stage, slowDown: (members) => void) {
  const members = await stage.cluster('abc');
  await stage.increment(members[0]);
  slowDown(members);
  // The second write finds the first still on its way.
  stage.increment(members[0]);
  await stage.sim.advance(20);
  await stage.increment(members[0]);
  for (const member of members) stage.crash(member, { silent: true });
  await stage.sim.advance(TIMEOUT_MS);
  await stage.read((await stage.cluster('abc'))[0]);
  return stage;
}

/** All voters lose power just as a write is acknowledged. */
export function blackoutWithSlowDisks() {
  return blackoutAfterAcknowledgement(new Stage(withVoters('abc')), (members) => {
    for (const member of members) filesOf(member, 'data').slowMs = 100;
  });
}

/** The same with a database. */
export function blackoutWithSlowStorage() {
  const stage = new Stage(DATABASE);
  return blackoutAfterAcknowledgement(stage, () => Object.assign(stage.sim.arbiter, { delayMs: 100 }));
}

/** a and b commit without c. b is then started from a copy of its folder that is older than c's, and meets c. */
export async function voterFromOldCopy() {
  const stage = new Stage(withVoters('abc'));
  const { sim } = stage;
  const [a, b, first] = await stage.cluster('abc');
  await stage.increment(a);
  const putBack = filesOf(b, 'data').backUp();
  await first.close();
  const c = stage.start('c');
  await stage.untilPrimary(a, b, c);
  stage.split([a, b], [c]);
  await stage.untilPrimary(a, b);
  await stage.increment(a);

  stage.crash(b);
  putBack();
  const old = stage.start('b');
  stage.split([a], [old, c]);
  await sim.advance(4 * TIMEOUT_MS);
  await stage.read(c);
  return Object.assign(stage, { a, b: old, c });
}

/** The elder of two is cut off from the younger, and with `arbiterToo` from the arbiter. */
export async function elderCutOff(arbiterToo = false) {
  const stage = new Stage({ ...LAN, quorum: 'kubernetes' });
  const [a, b] = await stage.cluster('ab');
  await stage.contend(a, b);
  await stage.sim.advance(TIMEOUT_MS);
  stage.split([a], [b]);
  stage.sim.arbiter.reachedBy = (name) => !arbiterToo || name !== 'a';
  await stage.sim.advance(10 * TIMEOUT_MS);
  return stage;
}

/** All members stop, and the next starts with a clock that is an hour behind. */
export async function clockGoesBack() {
  const stage = new Stage(DATABASE);
  const [a] = await stage.cluster('a');
  await stage.increment(a);
  await stage.contend(a);
  await a.close();
  const b = stage.start('b');
  stage.sim.skew(b, -3_600_000);
  await stage.contend(b);
  await stage.sim.until(() => stage.holder === 'b');
  return stage;
}

/** Of two pods, the elder's node is cut off. Its pod is deleted, so DNS drops it, though it runs on. */
export async function dnsDropsRunningMember() {
  const stage = new Stage();
  const { sim } = stage;
  const [a, b] = await stage.cluster('ab');
  await stage.contend(a, b);
  stage.split([a], [b]);
  await sim.advance(2 * TIMEOUT_MS);
  sim.dns = () => [sim.hostOf('b')];
  await sim.advance(10 * TIMEOUT_MS);
  return Object.assign(stage, { b });
}

/** One pod becomes three, while DNS still lists the first alone. That one is killed, and restarts at its address. */
export async function restartBehindCachedDns(downMs = 1200) {
  const stage = new Stage({ ...LAN, multicast: false, seeds: ['members.test'], quorum: 'seeds' });
  const { sim } = stage;
  sim.dns = () => [sim.hostOf('a')];
  const [a, b, c] = await stage.cluster('abc');
  await stage.contend(a, b, c);
  await stage.increment(a);
  stage.crash(a);
  await sim.advance(downMs);
  const again = stage.start('a');
  stage.contend(again);
  const next = await stage.increment(again);
  await stage.untilPrimary(again, b, c);
  return Object.assign(stage, { next });
}

/** c stalls and is removed. The coordinator loses power before c is back. */
export async function coordinatorLostAfterSheddingPeer(options = { ...LAN, quorum: 2 }) {
  const stage = new Stage(options);
  const [a, b, c] = await stage.cluster('abc');
  await stage.contend(a, b, c);
  stage.sim.pause(c, 2 * TIMEOUT_MS);
  await stage.untilPrimary(a, b);
  await stage.increment(a);
  stage.crash(a, { silent: true });
  await stage.sim.advance(10 * TIMEOUT_MS);
  return Object.assign(stage, { b });
}
