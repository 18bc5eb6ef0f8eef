// Starts of a random run with `voters`, which leave members with attempts that they never saw installed. The voters are
// a, b and c, and d and e have no disk.

import { type Setting, TIMEOUT_MS } from '../deployment.ts';
import type { RandomRun as Run } from '../random-run.ts';
import { atStep, restartIdle, split, untilActing } from './rival-foundings.ts';

/** The proposer is the first to install a view, so the others have only recorded it. */
const installOf =
  (members: number) =>
  ({ step, size, member, proposer }) =>
    step === 'install' && size === members && member === proposer;

/** They join in this order. */
async function start(run: Run, names: string) {
  for (const name of names) {
    run.start(name);
    await run.sim.advance(TIMEOUT_MS / 4);
  }
  return [...names].map((name) => run.slots.get(name));
}

const write = (run: Run, channel) => run.sim.run(run.workload.count(channel, 'add', 2 * TIMEOUT_MS));

function wipe(run: Run, voter) {
  run.losses.wiped = true;
  run.crash(voter, false);
  run.log('and its disk is wiped');
  run.adopt(voter.self.name, run.sim.restart(voter, { wipe: true }));
}

/** c records its first view, and is cut off with d before it hears more. b loses its disk, and comes back on their side. */
async function wipeBesideNewcomer(run: Run) {
  const { sim, slots } = run;
  const [a, b, d] = await start(run, 'abd');
  if (!(await untilActing(run, [a, b, d]))) return;
  run.start('c');
  const c = slots.get('c');
  if (!(await atStep(run, installOf(4), () => split(run, [a, b], [c, d])))) return;
  if (!(await untilActing(run, [a, b]))) return;
  await write(run, a);
  wipe(run, b);
  split(run, [a], [b, c, d]);
  await sim.advance(3 * TIMEOUT_MS);
}

/** The first start fails when only e has its attempt, whose stamp is far ahead. Whichever view takes e in founds anew. */
async function strandAttempt(run: Run, names = 'abc') {
  const { sim, slots } = run;
  run.goodClocks = false;
  const [d, e] = await start(run, 'de');
  sim.skew(d, 1e7);
  for (const name of names) run.start(name);
  const voters = [...names].map((name) => slots.get(name));
  // Short of all, the voters must settle first.
  if (names.length < 3) await sim.advance(0.9 * TIMEOUT_MS);
  const isFirst = ({ step, size }) => step === 'attempt' && size === names.length + 2;
  if (!(await atStep(run, isFirst, () => split(run, [d, e], voters)))) return undefined;
  await sim.advance(TIMEOUT_MS / 20);
  for (const member of [d, ...voters]) run.crash(member, true);
  split(run, [d, ...voters], [e]);
  await sim.advance(2 * TIMEOUT_MS);
  return e;
}

/** b alone shares a write with a, and c has heard of more commits. e then makes those two found. */
async function foundFromUnevenLogs(run: Run) {
  const { sim, workload } = run;
  const { delayMs } = sim.network;
  const e = await strandAttempt(run);
  if (!e) return;
  const [d] = await start(run, 'd');
  // With no services, it has no operation in doubt, so its write goes into a view's first batch.
  const a = restartIdle(run, run.slots.get('a'));
  await sim.advance(TIMEOUT_MS / 4);
  const [b, c] = await start(run, 'bc');
  if (!(await untilActing(run, [d, a, b, c]))) return;
  await sim.advance(TIMEOUT_MS);
  run.detach(workload.count(d, 'add', TIMEOUT_MS));
  await sim.advance(sim.random.between(1, 2) * delayMs);
  sim.block([d], [a, b]);
  await sim.advance(TIMEOUT_MS / 20);
  run.crash(d, true);

  const write = () => run.detach(workload.count(a, 'add', 2 * TIMEOUT_MS));
  if (!(await atStep(run, ({ step, member }) => step === 'report' && member === 'a', write))) return;
  if (!(await atStep(run, installOf(3), () => split(run, [a, b], [c, e])))) return;
  const isSecond = ({ step, member }) => step === 'install' && member === 'b';
  if (!(await atStep(run, isSecond, () => {}))) return;
  await sim.advance(sim.random.between(0, 1.5 * delayMs));
  sim.block([a], [b]);
  await sim.advance(TIMEOUT_MS / 20);
  run.crash(a, true);
  await sim.advance(3 * TIMEOUT_MS);
  sim.heal();
  await untilActing(run, [b, c, e]);
}

/** a and b write without c. b records e's founding and its next view, installs neither, and meets c. */
async function foundTwice(run: Run) {
  const { sim, slots } = run;
  const e = await strandAttempt(run);
  if (!e) return;
  const [a, b, c] = await start(run, 'abc');
  if (!(await untilActing(run, [a, b, c]))) return;
  split(run, [a, b], [c], [e]);
  if (!(await untilActing(run, [a, b]))) return;
  await write(run, a);
  split(run, [a, b, e], [c]);
  if (!(await atStep(run, installOf(3), () => run.crash(b, false)))) return;
  run.start('b');
  if (!(await atStep(run, installOf(3), () => split(run, [a, e], [b], [c])))) return;
  await sim.advance(2 * TIMEOUT_MS);
  split(run, [a, e], [b, c]);
  await untilActing(run, [slots.get('b'), c]);
}

/** One of the two disks in e's attempt is replaced. Then all voters stop, and start again in e's view. */
async function outliveAttempt(run: Run) {
  const { sim, slots } = run;
  const e = await strandAttempt(run, 'bc');
  if (!e) return;
  run.start('a');
  sim.partition([slots.get('a')], [e]);
  await start(run, 'bc');
  const voters = () => [...'abc'].map((name) => slots.get(name));
  if (!(await untilActing(run, voters()))) return;
  wipe(run, slots.get('b'));
  if (await untilActing(run, voters())) for (const voter of voters()) run.crash(voter, false);
}

/** The coordinator is cut off with batches that nobody else has. a and b start again, and only record e's founding. */
async function foundUnheard(run: Run, coordinator, e) {
  const { sim, slots } = run;
  await write(run, coordinator);
  const apart = () => split(run, ...[...slots.values()].map((member) => [member]));
  apart();
  for (let batches = 0; batches < 4; batches++) {
    run.detach(run.workload.count(coordinator, 'add', TIMEOUT_MS));
    await sim.advance(10);
  }
  for (const name of 'ab') run.crash(slots.get(name), true);
  await sim.advance(3 * TIMEOUT_MS);
  for (const name of 'ab') run.start(name);
  // e may need a view to copy the log first.
  for (let tries = 0; tries < 2 && !e.view.primary; tries++) {
    split(run, [slots.get('a'), slots.get('b'), e], [slots.get('c')]);
    if (!(await atStep(run, installOf(3), apart))) return false;
    await sim.advance(10);
  }
  const { primary } = e.view;
  await sim.advance(3 * TIMEOUT_MS);
  return primary;
}

/** After that founding, b takes the longer log of c as a proposer, and ends before it records. c is lost. */
async function takeEarlierLog(run: Run) {
  const { slots, losses } = run;
  const e = await strandAttempt(run);
  if (!e) return;
  const [c, a, b] = await start(run, 'cab');
  if (!(await untilActing(run, [a, b, c]))) return;
  losses.formed = true;
  if (!(await foundUnheard(run, c, e))) return;
  run.crash(c, true);
  split(run, [b, c], [a], [e]);
  run.start('c');
  const isOwn = ({ step, member, size }) => step === 'attempt' && member === 'b' && size === 2;
  if (!(await atStep(run, isOwn, () => run.crash(slots.get('b'), false)))) return;
  run.crash(slots.get('c'), true);
  losses.lost.add('c');
}

/** b trades that founding's log for the shorter one of c, in two foundings that fail. Several views follow. */
async function goOnFromShorterLog(run: Run) {
  const { sim, probe } = run;
  const e = await strandAttempt(run);
  if (!e) return;
  const [a, b, c] = await start(run, 'abc');
  if (!(await untilActing(run, [a, b, c]))) return;
  split(run, [a, c], [b], [e]);
  if (!(await untilActing(run, [a, c])) || !(await foundUnheard(run, a, e))) return;
  const [d] = await start(run, 'd');
  const cut = (...side) => split(run, side, ...[a, b, e].filter((one) => !side.includes(one)).map((one) => [one]));
  for (const side of [
    [c, d],
    [c, d, e],
  ]) {
    cut(...side);
    await sim.advance(2 * TIMEOUT_MS);
    cut(...side, b);
    const isRecord = ({ step, member, size }) => step === 'record' && member === 'b' && size === side.length + 1;
    if (!(await atStep(run, isRecord, () => cut(...side)))) return;
    await sim.advance(5 * TIMEOUT_MS);
  }
  cut(c, d, e, b);
  if (!(await atStep(run, installOf(4), () => {}))) return;
  for (let views = 0; views < 3; views++) {
    await sim.advance(TIMEOUT_MS / 4);
    probe.reconsider('c');
  }
}

/** Each starts the runs whose seed leaves its index when divided by this, which is prime to the number of settings. */
export const FIRST_START_PERIOD = 43;
export const FIRST_STARTS = [
  wipeBesideNewcomer,
  foundFromUnevenLogs,
  foundTwice,
  outliveAttempt,
  takeEarlierLog,
  goOnFromShorterLog,
];

export function firstStartOf(seed: number, setting: Setting) {
  return setting === 'voters' ? FIRST_STARTS[seed % FIRST_START_PERIOD] : undefined;
}
