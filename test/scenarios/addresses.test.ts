// Hosts that lose their addresses, which other hosts may get.
import { expect, test } from 'vitest';
import { LAN } from '../support/cluster.ts';
import { Stage, TIMEOUT_MS, withVoters } from '../support/stage.ts';

const TWO_HOSTS = { ...LAN, quorum: 'seeds', seeds: ['127.0.0.1', '127.0.0.2'], port: 7800 };

function failuresOf(channel) {
  const failures = [];
  channel.on('close', (error) => failures.push(error?.code));
  return failures;
}

test.each([0, 0.3, 0.9, 3])(
  'a holder has stopped before a new member at its lost address counts, though it pauses for %f time-outs',
  async (pause) => {
    const stage = new Stage(TWO_HOSTS);
    const [a, b] = await stage.cluster('ab');
    await stage.contend(a, b);
    const failures = failuresOf(a);
    stage.sim.removeAddress(a);
    const successor = stage.start('a');
    await stage.sim.advance(0.4 * TIMEOUT_MS);
    stage.sim.pause(a, pause * TIMEOUT_MS);
    await stage.untilPrimary(b, successor);
    await stage.sim.advance(4 * TIMEOUT_MS);
    expect([successor.self.address, stage.holder, failures]).toEqual([a.self.address, 'b', ['NETWORK']]);
    expect(stage.unsafe()).toEqual([]);
  },
);

test('an address that is back within a moment ends no term', async () => {
  const stage = new Stage(TWO_HOSTS);
  const [a, b] = await stage.cluster('ab');
  await stage.contend(a, b);
  const { lease } = a;
  const giveBack = stage.sim.removeAddress(a);
  await stage.sim.advance(0.3 * TIMEOUT_MS);
  giveBack();
  await stage.sim.advance(3 * TIMEOUT_MS);
  expect([stage.holder, lease.valid]).toEqual(['a', true]);
});

test('a voter, whose address proves nothing, waits for it and comes back', async () => {
  const stage = new Stage(withVoters('abc'));
  const [a, b, c] = await stage.cluster('abc');
  const giveBack = stage.sim.removeAddress(a);
  await stage.untilPrimary(b, c);
  await stage.sim.advance(30 * TIMEOUT_MS);
  giveBack();
  await stage.untilPrimary(b, c, a);
  expect(stage.unsafe()).toEqual([]);
});
