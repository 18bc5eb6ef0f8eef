import { expect, test } from 'vitest';
import { Lock } from '../../src/index.ts';
import { CLUSTER, cluster, LAN, primary, simulate } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';
import { TIMEOUT_MS, withVoters } from '../support/stage.ts';

const SEEDS = { ...LAN, quorum: 'seeds', multicast: false, seeds: ['127.0.0.1', '127.0.0.2'] };
const DATABASE = { ...LAN, database: 'postgres://db/shop' };

test.each([
  ['voters', withVoters('ab')],
  ['seeds', () => SEEDS],
  ['a count', () => ({ ...LAN, quorum: 2 })],
  ['a database', () => DATABASE],
])("with %s, a guest with a member's options takes a lock, and leaves the cluster as it was", async (_, optionsOf) => {
  const sim = simulate();
  const members = await cluster(sim, 'ab', optionsOf);
  const guest = sim.channel({ ...optionsOf('a'), name: 'a', guest: true });
  await guest.connect(CLUSTER);
  expect([guest.self.name === 'a', guest.dataDir]).toEqual([false, undefined]);
  expect(await new Lock(guest, 'migrate').run(() => guest.view.members.length)).toBe(3);
  await guest.close();
  await sim.until(() => primary(members));
});

test.each([{}, DATABASE, { ...LAN, quorum: 'kubernetes' }])('with an arbiter it works alone: %j', async (options) => {
  const guest = simulate().channel({ ...options, guest: true });
  await guest.connect(CLUSTER);
  expect(await new Lock(guest, 'migrate').run(({ held }) => held)).toBe(true);
});

test('with none, it says so, and does not stand in for a missing host', async () => {
  const sim = simulate();
  const join = () => sim.channel({ ...LAN, quorum: 2, guest: true }).connect(CLUSTER);
  await expect(join()).rejects.toEqual(coded('NOT_PRIMARY', 'found no member', 'database'));

  const member = sim.channel({ ...LAN, quorum: 2 });
  await member.connect(CLUSTER);
  await sim.advance(2 * TIMEOUT_MS);
  const leases = [];
  member.on('lease', (lease) => leases.push(lease));
  await expect(join()).rejects.toEqual(coded('NOT_PRIMARY', 'those that it found have none'));
  await sim.advance(2 * TIMEOUT_MS);
  expect(leases).toEqual([]);
});
