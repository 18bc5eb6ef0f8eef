// Schedules in which all who have settled or been primary end, and others found just then. Only young ones are left over.
import { expect, test } from 'vitest';
import { LAN } from '../support/cluster.ts';
import { SEEDS, Stage, TIMEOUT_MS } from '../support/stage.ts';
import { atStep, wire } from './rival-steps.ts';

/** Starts these one after another, so that the first coordinates their view. */
async function startView(stage: Stage, names: string) {
  const members = [];
  for (const name of names) {
    members.push(stage.start(name));
    await stage.sim.advance(5);
  }
  await stage.sim.until(() => members.every(({ state }) => state === 'connected'));
  return members;
}

/** The young one was started at `bornAt`, and is watched until just before it settles. */
async function expectSoleLeader(stage: Stage, founder, young, bornAt: number) {
  await stage.sim.until(() => founder.lease);
  await stage.contend(founder, young);
  await stage.sim.advance(bornAt + 0.95 * TIMEOUT_MS - stage.sim.now);
  expect([stage.unsafe(), stage.holder]).toEqual([[], founder.self.name]);
}

test('a young proposer does not install a founding after its settled members have ended', async () => {
  const stage = new Stage({ ...LAN, quorum: 2 });
  const { sim, probe } = stage;
  const connect = wire(stage, 'pq', 'ab', 'xyz');
  const old = await startView(stage, 'pq');
  const [a] = await startView(stage, 'ab');
  await sim.advance(TIMEOUT_MS / 2);
  const bornAt = sim.now;
  const young = await startView(stage, 'xyz');
  const [x] = young;
  connect('pqxyz', 'ab');
  await sim.until(() => x.view.members.length === 5);
  // p and q settle an eighth of a time-out before a and b.
  await sim.advance(0.99 * TIMEOUT_MS - sim.now);
  probe.onStep = ({ step, member }) => step === 'record' && member === 'p' && sim.pause(x, TIMEOUT_MS / 6);
  await sim.advance(0.1 * TIMEOUT_MS);
  // The proof of their exits comes once x has earned a lease.
  sim.partition(old, young);
  for (const member of old) stage.crash(member);
  await sim.until(() => a.lease && !sim.isPaused(x));
  await sim.advance(10);
  sim.heal();
  await expectSoleLeader(stage, a, x, bornAt);
});

test('a young heir does not go on from a view that it installs after its coordinator has left', async () => {
  const stage = new Stage(SEEDS);
  const { sim } = stage;
  wire(stage, 'px', 'a');
  const [p] = await stage.cluster('p');
  const a = stage.start('a');
  await sim.advance(0.7 * TIMEOUT_MS);
  const bornAt = sim.now;
  const x = stage.start('x');
  await atStep(stage, { step: 'install', member: 'p', size: 2 }, () => sim.pause(x, TIMEOUT_MS / 2));
  stage.leaveNow(p);
  // The seeds do not list x yet.
  sim.dns = () => [a.self.address.split(':')[0]];
  await expectSoleLeader(stage, a, x, bornAt);
});
