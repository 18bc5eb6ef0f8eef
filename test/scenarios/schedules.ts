// Executions in which one safety rule is all that keeps a guarantee. Each is run with its rule and without it.
import { LAN } from '../support/cluster.ts';
import { Stage, TIMEOUT_MS } from '../support/stage.ts';

/** Dynamic voting with nothing to fall back on: no standby members, and no arbiter. */
const BARE = { ...LAN, quorum: 1 };

/** c holds the lock, and is removed for a bad link to b while the coordinator has only just renewed its lease. */
export async function holderRemovedWithFreshLease() {
  const stage = new Stage();
  const [a, b, c] = await stage.cluster('abc');
  await stage.contend(c, a);
  stage.split([b], [c]);
  await b.send('are you there?', { to: c.self });
  await stage.sim.until(() => stage.holder === 'a');
  return stage;
}

/** [a,b,c] is installed, but c never hears of that. Then c meets d and e, and with them is most of the old five. */
export async function viewInstalledBehindOnesBack() {
  const stage = new Stage(BARE);
  const { sim } = stage;
  const [a, b, c, d, e] = await stage.cluster('abcde');
  await stage.contend(a, d);
  stage.tap.before('c', 'attempt', () => sim.block([a, b], [c]));
  stage.split([a, b, c], [d, e]);
  await sim.until(() => a.view.members.length === 3);
  stage.split([a, b], [c, d, e]);
  await sim.advance(10 * TIMEOUT_MS);
  return Object.assign(stage, { a, b, c, d, e });
}

/** While a sleeps, c helps b to a primary view, and never hears the result. a wakes and meets c, which leaves. */
export async function leaverKnowsOfLaterView() {
  const stage = new Stage(BARE);
  const { sim } = stage;
  const [a, b, c] = await stage.cluster('abc');
  await stage.contend(a, b);
  stage.tap.before('c', 'attempt', () => sim.block([b], [c]));
  sim.pause(a, 3 * TIMEOUT_MS);
  sim.partition([a], [b]);
  await sim.until(() => a.view.members.length === 2 && a.view.id === c.view.id);
  await c.close();
  await sim.advance(10 * TIMEOUT_MS);
  return Object.assign(stage, { a, b });
}

/** a is cut from b and c, which go on as [b,c]. c dies, and a, which slept and so still watches it, sees it die. */
export async function exitSeenWithoutLease() {
  const stage = new Stage();
  const { sim } = stage;
  const [a, b, c] = await stage.cluster('abc');
  await stage.contend(a, b);
  sim.pause(a, 3 * TIMEOUT_MS);
  stage.split([a], [b, c]);
  await stage.untilPrimary(b, c);
  stage.crash(c);
  stage.split([a], [b]);
  await sim.advance(10 * TIMEOUT_MS);
  return Object.assign(stage, { a, b });
}

/** The coordinator dies when c's increment is in the others' logs, but before they know that it is committed. */
export async function coordinatorDiesBeforeCommit() {
  const stage = new Stage();
  const [a, , c] = await stage.cluster('abc');
  await stage.sim.advance(100);
  stage.tap.before('b', 'batch', () => stage.crash(a));
  const results = [await stage.increment(c), await stage.increment(c), await stage.read(c)];
  return Object.assign(stage, { a, results });
}
