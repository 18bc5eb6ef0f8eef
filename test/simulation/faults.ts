// What goes wrong in a random run.

import { filesOf } from '../../src/disk/service-files.ts';
import type { Channel } from '../../src/index.ts';
import type { LinkFaults } from '../../src/testing/index.ts';
import { TIMEOUT_MS } from './deployment.ts';
import type { RandomRun as Run } from './random-run.ts';
import { expected, label } from './recorder.ts';

export const namesOf = (channels: Channel[]) => channels.map(({ self }) => self.name).join('');

/** The faults that end a process whose host comes back. */
export const ENDINGS = ['crash', 'powerCut', 'blackout', 'crashAfterAcknowledgement', 'leave', 'wipe'];

export const FAULTS: Record<string, (run: Run) => unknown> = {
  crash: (run) => run.crash(run.victim(), false),
  powerCut: (run) => run.crash(run.victim(), true),
  blackout(run) {
    if (run.sim.random.chance(0.3)) for (const channel of run.running) run.crash(channel, true);
  },
  /** Nothing that is still on its way to a disk or a storage gets there, but for a call that has been made. */
  async crashAfterAcknowledgement(run) {
    const { sim, workload } = run;
    const writer = run.able.find((channel) => channel.lease && sim.random.chance(0.7));
    if (!writer) return;
    for (let left = 3; left > 0; left--) await sim.run(workload.count(writer, 'add', 1000));
    for (const channel of run.running) if (sim.random.chance(0.85)) run.crash(channel, true);
  },
  leave(run) {
    const victim = run.victim();
    if (run.isStill(victim)) return;
    if (victim.state === 'connected') for (const _ of 'few') run.workload.send(victim);
    run.leave(victim);
  },
  loseHost(run) {
    const { sim, deployment, losses } = run;
    const victim = run.victim();
    const most = deployment.hasArbiter ? deployment.names.length - 1 : Math.floor((deployment.names.length - 1) / 2);
    if (losses.lost.size >= most) return;
    run.log(`the host ${victim.self.name} is lost`);
    losses.lost.add(victim.self.name);
    end(run, victim, sim.random.chance(0.75));
  },
  pause(run) {
    const [victim, forMs] = [run.victim(), run.sim.random.pick([300, 1600, 2100, 5000])];
    run.log(`${label(victim.self)} pauses for ${forMs}`);
    run.sim.pause(victim, forMs);
  },
  /** The longest outlasts maxBlockedMs. */
  busy(run) {
    const [victim, forMs] = [run.victim(), run.sim.random.pick([300, 1600, 3000, 7000])];
    run.log(`${label(victim.self)} is busy for ${forMs}`);
    run.sim.busy(victim, forMs);
  },
  split(run) {
    const [left, right] = run.sides();
    run.log(`split ${namesOf(left)} | ${namesOf(right)}`);
    run.sim.heal();
    run.sim.partition(left, right);
  },
  oneWay(run) {
    const [from, to] = run.sim.random.chance(0.5) ? run.sides() : run.sides().reverse();
    run.log(`block ${namesOf(from)} > ${namesOf(to)}`);
    run.sim.block(from, to);
  },
  cutLink(run) {
    const [a, b] = [run.victim(), run.sim.random.pick(run.running)];
    run.log(`cut ${namesOf([a, b])}`);
    run.sim.partition([a], [b]);
    // Between ordinary members only traffic shows that a link is down.
    if (run.able.includes(b) && b.member(a.self.id)) run.recorder.send(b, 'direct', 8, a.self);
  },
  heal(run) {
    run.log('heal');
    run.sim.heal();
    if (run.sim.random.chance(0.5)) run.mend();
  },
  sickHost(run) {
    const { random } = run.sim;
    link(run, random.pick([{ loss: random.pick([0.3, 0.6, 0.8]) }, { delayMs: random.pick([30, 100, 400, 900]) }]));
  },
  slowLink(run) {
    const { random } = run.sim;
    link(run, { bitsPerSecond: random.pick([2e5, 1e7]), queueBytes: random.pick([8192, 262_144]) });
  },
  smallMtu(run) {
    link(run, { mtu: run.sim.random.pick([576, 1280]) });
  },
  slowDisk(run) {
    const [victim, slowMs] = [run.victim(), run.sim.random.pick([20, 300, 3000])];
    if (victim.dataDir === undefined) return;
    run.log(`the disk of ${victim.self.name} takes ${slowMs} to sync`);
    change(run, filesOf(victim, victim.dataDir), { slowMs });
  },
  arbiterOutage(run) {
    const cutOff = run.sim.random.chance(0.5) ? undefined : run.victim().self.name;
    if (!run.deployment.hasArbiter) return;
    run.log(`the arbiter is down for ${cutOff ?? 'all'}`);
    change(run, run.sim.arbiter, { reachedBy: (name) => name !== (cutOff ?? name) });
  },
  /** Half of the time it is deleted again and again, so that a bidder may never see it written. */
  async leaseDeleted(run) {
    if (!run.deployment.hasArbiter || !run.losses.formed) return;
    const { sim } = run;
    const forMs = sim.random.pick([0, 3 * run.deployment.arbiterLeaseMs]);
    run.log(`the arbiter's lease is deleted, and kept so for ${forMs}`);
    sim.deleteLeases();
    for (const end = sim.now + forMs; sim.now < end; sim.deleteLeases()) await sim.advance(20);
  },
  slowArbiter(run) {
    const delayMs = run.sim.random.pick([5, 100, 450, 1500]);
    if (!run.deployment.hasArbiter) return;
    run.log(`calls to the arbiter take ${delayMs} each way`);
    change(run, run.sim.arbiter, { delayMs });
  },
  /** It omits running members only once they know each other, as nothing else could tell the rest that they exist. */
  wrongDns(run) {
    const { name } = run.victim().self;
    const lies = {
      'no answer': () => undefined,
      'a host that is not there': (names) => [...names, 'nobody'],
      ...(run.settled() && {
        [`all but ${name}`]: (names) => names.filter((other) => other !== name),
        [`only ${name}`]: () => [name],
      }),
    };
    const lie = run.sim.random.pick(Object.keys(lies));
    run.log(`DNS gives ${lie}`);
    change(run, run.dns, { distort: lies[lie] });
  },
  multicast(run) {
    run.sim.network.multicast = !run.sim.network.multicast;
    run.log(`multicast ${run.sim.network.multicast}`);
  },
  clockJump(run) {
    if (!run.goodClocks) run.sim.skew(run.victim(), run.sim.random.between(-1e7, 1e7));
  },
  /** One disk of three or more, and only once all have the state, as more would break the guarantee's condition. */
  wipe(run) {
    const { names, voters, elastic } = run.deployment;
    const seated = (channel) => channel.status().voters?.every(({ voting }) => voting) && channel.lease;
    const whole = run.running.length === names.length && run.running.every(seated);
    const victim = run.victim();
    if (run.losses.wiped || elastic || voters.length < 3 || !whole) return;
    run.losses.wiped = true;
    run.crash(victim, false);
    run.log('and its disk is wiped');
    run.adopt(victim.self.name, run.sim.restart(victim, { wipe: true }));
  },
  resize(run) {
    if (run.deployment.elastic) (run.deployment.setting === 'voters' ? amendVoters : scale)(run);
  },
};

/** Sets properties until the run mends them. */
export function change(run: Run, target: object, values: object) {
  const before = Object.fromEntries(Object.keys(values).map((key) => [key, target[key]]));
  run.repairs.unshift(() => Object.assign(target, before));
  Object.assign(target, values);
}

function link(run: Run, faults: LinkFaults) {
  const victim = run.victim();
  run.log(`the link of ${victim.self.name} has ${JSON.stringify(faults)}`);
  run.sim.link(victim, faults);
  run.repairs.push(() => run.sim.link(victim));
}

function end(run: Run, victim: Channel, abruptly: boolean) {
  if (abruptly || run.isStill(victim)) run.crash(victim, run.sim.random.chance(0.5));
  else run.leave(victim);
}

function scale(run: Run) {
  const { spareHosts, sim } = run;
  const { names } = run.deployment;
  if (spareHosts.length > 0 && run.mayStart && sim.random.chance(0.5)) {
    names.push(spareHosts[0]);
    return run.start(spareHosts[0]);
  }
  const victim = run.victim();
  if (
    names.length <= 2 + run.losses.lost.size ||
    run.losses.lost.has(victim.self.name) ||
    !names.includes(victim.self.name)
  )
    return;
  run.log(`${label(victim.self)} is scaled away`);
  run.scaledAway = true;
  names.splice(names.indexOf(victim.self.name), 1);
  end(run, victim, sim.random.chance(0.4));
}

function amendVoters(run: Run) {
  const { able, sim } = run;
  const { names } = run.deployment;
  if (able.length === 0) return;
  const [channel, name] = [sim.random.pick(able), sim.random.pick(names)];
  const listed = channel.status().voters?.some((voter) => voter.name === name);
  run.log(`${label(channel.self)} ${listed ? 'removes' : 'adds'} the voter ${name}`);
  const amended = channel.admin[listed ? 'removeVoter' : 'addVoter'](name, { timeoutMs: channel.failureTimeoutMs });
  run.detach(amended.catch(expected('INVALID_ARGUMENT', 'TIMEOUT', 'CLOSED')));
}

/**
 * A few are cut off while the rest go on. Just as those change their view, one of them leaves, dies or changes sides,
 * and the few learn of it. Faults that fall one by one almost never line up like that.
 */
export async function turncoat(run: Run) {
  const { sim } = run;
  const { random } = sim;
  const timeoutMs = run.running[0].failureTimeoutMs;
  const oldest = run.running.find(({ self, view }) => view.coordinator === self);
  const [few, rest] = random.chance(0.7) ? [[oldest], run.running.filter((other) => other !== oldest)] : run.sides();
  await sim.advance(timeoutMs / 20);
  run.log(`split ${namesOf(few)} | ${namesOf(rest)}`);
  sim.partition(few, rest);
  // Asleep, they go on believing in the old view.
  if (random.chance(0.7)) for (const channel of few) sim.pause(channel, 1.5 * timeoutMs);

  let turncoat: Channel | undefined;
  run.probe.onStep = ({ step, member, proposer }) => {
    const channel = run.slots.get(member);
    if (turncoat || step !== 'record' || member === proposer) return;
    if (!rest.includes(channel) || member !== (run.bystander ?? member)) return;
    // It records this attempt, and never hears whether that was installed.
    turncoat = channel;
    sim.block(rest, [turncoat]);
  };
  await sim.until(() => turncoat, { timeoutMs: 1.5 * timeoutMs }).catch(expected('TIMEOUT'));
  run.probe.onStep = () => {};
  if (!turncoat) return;

  await sim.advance(2 * (sim.network.delayMs + sim.network.jitterMs) + 5);
  const others = rest.filter((channel) => channel !== turncoat);
  const deed = random.pick(['leaves', 'leaves', 'dies', 'changes sides']);
  run.log(`${label(turncoat.self)} ${deed}`);
  sim.heal();
  sim.partition(few, others);
  sim.block(others, [turncoat]);
  if (deed === 'leaves') run.leave(turncoat);
  else if (deed === 'dies') run.crash(turncoat, false);
  else sim.block([turncoat], others);
  await sim.advance(3 * timeoutMs);
}

/**
 * The few take the arbiter from the rest, who go on and never hear of it. The two foundings then meet, and
 * are cut apart again in the middle of their merge.
 */
export async function rivals(run: Run) {
  const { sim, probe, deployment } = run;
  const { random } = sim;
  const [few, rest] = run.sides();
  if (rest.length === 0) return;
  const timeoutMs = few[0].failureTimeoutMs;
  run.log(`split ${namesOf(few)} | ${namesOf(rest)}, and only the first reach the arbiter`);
  sim.partition(few, rest);
  change(run, sim.arbiter, { reachedBy: (name) => namesOf(few).includes(name) });
  await sim.advance(1.5 * timeoutMs);
  await run.settle(3 * timeoutMs + 1.5 * deployment.arbiterLeaseMs, () => few.every(({ lease }) => lease));
  sim.arbiter.reachedBy = () => false;
  // Each ballot raises the view id of the rest, and the higher one leads the merge.
  for (let left = random.pick([0, 2]); left > 0; left--) {
    probe.reconsider(rest[0].self.name);
    await sim.advance(timeoutMs / 10);
  }
  // Some of the rest miss the merge, and so keep the log that the others give up.
  const aloof = rest.slice(1).filter(() => random.chance(0.5));
  const merging = run.running.filter((channel) => !aloof.includes(channel));
  run.log(`split ${namesOf(merging)} | ${namesOf(aloof)}`);
  sim.partition(aloof, merging);
  await sim.advance(1.5 * timeoutMs);
  sim.heal();
  sim.partition(aloof, merging);
  const due = probe.steps.length + random.between(0, 5 * merging.length);
  await sim.until(() => probe.steps.length > due, { timeoutMs }).catch(expected('TIMEOUT'));
  run.log(`split ${namesOf(few)} | ${namesOf(rest)}`);
  sim.heal();
  sim.partition(few, rest);
  await sim.advance(3 * timeoutMs);
}

/** In a database's first start the founder stalls, its lease is deleted, and another starts cut off from it. */
export async function falseStart(run: Run) {
  const { sim, probe } = run;
  const { random } = sim;
  const [first, second] = run.deployment.names;
  const delayMs = random.pick([5, 20]);
  change(run, sim.arbiter, { delayMs });
  run.start(first);
  await sim.until(() => probe.steps.length > 0);
  // A founding takes some six calls.
  await sim.advance(random.between(0, 12 * delayMs));
  run.log(`${first} pauses, the arbiter's lease is deleted, and ${second} starts cut off`);
  sim.pause(run.slots.get(first), random.pick([300, 900]));
  sim.deleteLeases();
  run.start(second);
  sim.partition([run.slots.get(first)], [run.slots.get(second)]);
  await sim.advance(TIMEOUT_MS);
  sim.heal();
}

/** One with a longer time-out takes the arbiter from the rest. They take it in, and lose it while its lease still runs. */
export async function longLease(run: Run) {
  const { sim, probe, deployment } = run;
  const rest = run.running.slice(0, -1);
  const { name } = run.running.at(-1).self;
  const failureTimeoutMs = 3 * TIMEOUT_MS;
  run.crash(run.slots.get(name), false);
  run.log(`the next ${name} has a long time-out, is cut off, and alone reaches the arbiter`);
  run.start(name, { failureTimeoutMs });
  const loner = run.slots.get(name);
  sim.partition([loner], rest);
  change(run, sim.arbiter, { reachedBy: (other) => other === name });
  // The higher view id leads the merge.
  for (const _ of 'few') {
    probe.reconsider(rest[0].self.name);
    await sim.advance(TIMEOUT_MS / 10);
  }
  await run.settle(failureTimeoutMs + 1.5 * deployment.arbiterLeaseMs, () => loner.lease);
  await sim.advance(sim.random.between(0, 2 * failureTimeoutMs));
  run.log('heal');
  sim.heal();
  await run.settle(2 * TIMEOUT_MS);
  run.log(`split ${name} | ${namesOf(rest)}`);
  sim.partition([loner], rest);
  await sim.advance(failureTimeoutMs);
  // Other faults, such as a deleted lease, are safe only among equal time-outs.
  run.crash(loner, true);
  await sim.advance(failureTimeoutMs + 1.5 * deployment.arbiterLeaseMs);
}
