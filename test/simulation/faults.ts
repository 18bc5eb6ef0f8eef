// What goes wrong in a random run.
import type { Channel } from '../../src/index.ts';
import { expected, label } from './recorder.ts';
import type { Run } from './run.ts';

const namesOf = (channels: Channel[]) => channels.map(({ self }) => self.name).join('');

export const FAULTS: Record<string, (run: Run) => void> = {
  crash: (run) => run.crash(run.victim(), false),
  powerCut: (run) => run.crash(run.victim(), true),
  blackout(run) {
    if (run.sim.random.chance(0.3)) for (const channel of run.running) run.crash(channel, true);
  },
  leave(run) {
    const victim = run.victim();
    if (run.sim.isPaused(victim)) return;
    run.log(`${label(victim.self)} leaves`);
    run.detach(victim.close());
  },
  pause(run) {
    const [victim, forMs] = [run.victim(), run.sim.random.pick([300, 1600, 2100, 5000])];
    run.log(`${label(victim.self)} pauses for ${forMs}`);
    run.sim.pause(victim, forMs);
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
    const seated = (channel) => channel.status().voters?.every(({ voting }) => voting) && channel.lease;
    const whole = run.running.length === run.names.length && run.running.every(seated);
    const victim = run.victim();
    if (run.wiped || run.elastic || run.voters.length < 3 || !whole) return;
    run.wiped = true;
    run.crash(victim, false);
    run.log('and its disk is wiped');
    run.adopt(victim.self.name, run.sim.restart(victim, { wipe: true }));
  },
  resize: (run) => (run.setting === 'voters' ? amendVoters(run) : scale(run)),
};

function scale(run: Run) {
  const { names, spareHosts, sim } = run;
  if (spareHosts.length > 0 && sim.random.chance(0.5)) {
    names.push(spareHosts[0]);
    return run.start(spareHosts[0]);
  }
  const victim = run.victim();
  if (names.length <= 2 || !names.includes(victim.self.name)) return;
  run.log(`${label(victim.self)} is scaled away`);
  run.scaledAway = true;
  names.splice(names.indexOf(victim.self.name), 1);
  if (sim.isPaused(victim) || sim.random.chance(0.4)) run.crash(victim, sim.random.chance(0.5));
  else run.detach(victim.close());
}

function amendVoters(run: Run) {
  const { able, names, sim } = run;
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
export async function ambush(run: Run) {
  const { sim } = run;
  const { random } = sim;
  const timeoutMs = run.running[0].failureTimeoutMs;
  const oldest = run.running.find(({ self, view }) => view.coordinator === self);
  const [few, rest] = random.chance(0.7) ? [[oldest], run.running.filter((other) => other !== oldest)] : run.sides();
  await sim.advance(timeoutMs / 20);
  run.log(`ambush ${namesOf(few)} | ${namesOf(rest)}`);
  sim.partition(few, rest);
  // Asleep, they go on believing in the old view.
  if (random.chance(0.7)) for (const channel of few) sim.pause(channel, 1.5 * timeoutMs);

  let turncoat: Channel | undefined;
  const stop = sim.intercept(({ to, bytes }) => {
    const recipient = run.slots.get(to);
    if (turncoat || !rest.includes(recipient) || to !== (run.bystander ?? to) || !(bytes as Buffer).includes('verdict'))
      return;
    // It gets this attempt, and never hears whether that was installed.
    turncoat = recipient;
    sim.block(rest, [turncoat]);
  });
  await sim.until(() => turncoat, { timeoutMs: 1.5 * timeoutMs }).catch(expected('TIMEOUT'));
  stop();
  if (!turncoat) return;

  await sim.advance(2 * (sim.network.delayMs + sim.network.jitterMs) + 5);
  const others = rest.filter((channel) => channel !== turncoat);
  const deed = random.pick(['leaves', 'leaves', 'dies', 'changes sides']);
  run.log(`${label(turncoat.self)} ${deed}`);
  sim.heal();
  sim.partition(few, others);
  sim.block(others, [turncoat]);
  if (deed === 'leaves') run.detach(turncoat.close());
  else if (deed === 'dies') run.crash(turncoat, false);
  else sim.block([turncoat], others);
  await sim.advance(3 * timeoutMs);
}
