// Openings of a random run in which members copy the log, or are handed it, while views and foundings change. Faults that fall one by one
// almost never meet a copy that is under way.

import type { Channel } from '../../../src/index.ts';
import { type Setting, TIMEOUT_MS } from '../deployment.ts';
import { change, namesOf } from '../faults.ts';
import type { RandomRun as Run } from '../random-run.ts';
import { expected } from '../recorder.ts';
import { atStep } from './rival-foundings.ts';

function split(run: Run, ...sides: Channel[][]) {
  run.log(`split ${sides.map(namesOf).join(' | ')}`);
  run.sim.heal();
  run.sim.partition(...sides);
}

const atMost = (run: Run, timeoutMs: number, condition: () => unknown) =>
  run.sim.until(condition, { timeoutMs }).catch(expected('TIMEOUT'));

/** The coordinator writes, and about as it commits, the rest cease to hear it. */
async function commitUnheard(run: Run) {
  const { sim, workload } = run;
  const { random, network } = sim;
  const writer = run.running.find(({ self, view }) => view.coordinator === self);
  const rest = run.running.filter((channel) => channel !== writer);
  const write = { answered: false };
  run.detach(workload.count(writer, 'add', 10 * TIMEOUT_MS).then(() => Object.assign(write, { answered: true })));
  await sim.advance(random.between(1, 2) * network.delayMs + random.between(0, network.jitterMs));
  run.log(`block ${writer.self.name} > ${namesOf(rest)}`);
  sim.block([writer], rest);
  return { writer, rest, write };
}

/** The coordinator hands out a log whose last commit only it knows of, and dies. Its successor hands the log out again. */
async function handOutTwice(run: Run) {
  const { sim, probe } = run;
  const { writer, rest, write } = await commitUnheard(run);
  await atMost(run, TIMEOUT_MS / 20, () => write.answered);
  sim.heal();
  probe.reconsider(writer.self.name);
  const due = probe.steps.length + sim.random.between(rest.length + 4, 2 * rest.length + 6);
  await atMost(run, TIMEOUT_MS, () => probe.steps.length > due);
  run.crash(writer, false);
  await sim.advance(TIMEOUT_MS);
}

/**
 * The rest go on without the coordinator, fall apart as their view begins, and join it one by one.
 * So it may have to copy the log from a member that knows of fewer commits.
 */
async function shatter(run: Run) {
  const { sim, probe } = run;
  const { random } = sim;
  change(run, sim.arbiter, { reachedBy: () => false });
  const { writer, rest, write } = await commitUnheard(run);

  let installs = random.between(0, rest.length);
  probe.onStep = ({ step, size }) => {
    if (step !== 'install' || size < 2 || --installs > 0) return;
    probe.onStep = () => {};
    split(run, ...run.running.map((channel) => [channel]));
  };
  await atMost(run, 4 * TIMEOUT_MS, () => run.running.every(({ view }) => view.members.length === 1));
  probe.onStep = () => {};

  const joined = [writer];
  while (rest.length > 0 && !writer.view.primary) {
    joined.push(...rest.splice(Math.floor(random.between(0, rest.length)), 1));
    split(run, joined, ...rest.map((channel) => [channel]));
    await atMost(run, 2 * TIMEOUT_MS, () => writer.view.members.length === joined.length);
  }
  await atMost(run, TIMEOUT_MS / 4, () => write.answered);
  // Only a stop of all shows whether what was acknowledged had been stored.
  if (write.answered && run.deployment.durable) for (const channel of run.running) run.crash(channel, true);
  run.mend();
  sim.heal();
  run.startMissing();
}

/**
 * One member is cut off, and founds if the arbiter lets it. It leaves, and its successor copies a large registry from the
 * rest over a slow link. Meanwhile they change their view, and may find that they must begin again from the storage.
 */
async function slowCopy(run: Run) {
  const { sim, probe, workload, deployment } = run;
  const { random } = sim;
  const youngest = run.running.find(({ self, view }) => view.members.at(-1) === self);
  const rest = run.running.filter((channel) => channel !== youngest);
  const ballast = rest[0].registry.put('ballast', Buffer.alloc(random.pick([70_000, 300_000])));
  await sim.run(ballast.catch(expected('NOT_APPLIED', 'OUTCOME_UNKNOWN')));
  split(run, [youngest], rest);
  change(run, sim.arbiter, { reachedBy: (name) => name === youngest.self.name });
  await sim.advance(1.5 * TIMEOUT_MS);
  if (deployment.hasArbiter) await run.settle(2 * TIMEOUT_MS + 1.5 * deployment.arbiterLeaseMs, () => !!youngest.lease);
  await sim.run(workload.count(youngest, 'add', TIMEOUT_MS / 4));
  run.leave(youngest);
  await sim.until(() => !sim.isRunning(youngest));

  sim.heal();
  run.start(youngest.self.name);
  const joiner = run.slots.get(youngest.self.name);
  sim.link(joiner, { bitsPerSecond: random.pick([2e5, 1e6]) });
  run.repairs.push(() => sim.link(joiner));
  await atMost(run, 2 * TIMEOUT_MS, () => joiner.view.members.length > 1);
  sim.arbiter.reachedBy = () => true;
  for (let left = 6; left > 0 && !joiner.lease; left--) {
    const channel = random.pick(rest);
    run.detach(workload.count(channel, 'add', TIMEOUT_MS));
    if (random.chance(0.5)) probe.reconsider(channel.self.name);
    await sim.advance(random.between(0, TIMEOUT_MS / 2));
  }
}

/**
 * In each of many lives a voter takes megabytes that it has missed, and dies before it hears of a commit. Its tail
 * outgrows every message. Then all stop, and it is the source for a voter that is far behind.
 */
async function shortLives(run: Run) {
  const { sim, deployment } = run;
  const { random, network } = sim;
  const { voters } = deployment;
  if (voters.length < 5) return;
  Object.assign(network, { loss: 0, duplication: 0, jitterMs: 0 });
  const [writer, second, brief, , behind] = voters.map((name) => run.slots.get(name));
  for (const leaver of [brief, behind]) run.leave(leaver);
  await sim.until(() => run.running.length === voters.length - 2);
  const { name } = brief.self;
  const installs = ({ step, member, size }) => step === 'install' && member !== name && size > run.running.length - 1;
  for (let lives = random.pick([9, 26]); lives > 0; lives--) {
    for (const key of 'wxyz') {
      const put = writer.registry.put(`ballast/${key}`, Buffer.alloc(1_010_000));
      await sim.run(put.catch(expected('NOT_APPLIED', 'OUTCOME_UNKNOWN')));
    }
    run.start(name);
    const joined = await atStep(run, installs, () => sim.block(run.running, [run.slots.get(name)]));
    if (!joined) throw new Error('A voter with a long tail cannot join');
    for (const dying of lives > 1 ? [run.slots.get(name)] : run.running) run.crash(dying, false);
    sim.heal();
  }
  for (const voter of [brief, second, behind]) {
    run.start(voter.self.name);
    await sim.advance(TIMEOUT_MS);
  }
  const copied = () => run.slots.get(behind.self.name).lease !== undefined;
  if (!(await run.settle(30 * TIMEOUT_MS, copied))) throw new Error('A majority of the voters has no primary view');
}

/** Each opens the runs whose seed leaves its index when divided by this, which is prime to the number of settings. */
export const OPENING_PERIOD = 41;
export const OPENINGS = [shatter, slowCopy, handOutTwice];
/** `shortLives` costs as much as a hundred other runs. Multiples of this number are seeds of the setting `voters` if odd. */
const SHORT_LIVES_PERIOD = 999;

export function openingOf(seed: number, setting: Setting) {
  return setting === 'voters' && seed % SHORT_LIVES_PERIOD === 0 ? shortLives : OPENINGS[seed % OPENING_PERIOD];
}
