import pg from 'pg';
import { expect, test } from 'vitest';
import { configure } from '../../src/channel/config.ts';
import { Counter, Layer } from '../../src/index.ts';
import { Simulation } from '../../src/testing/index.ts';

const HOSTS = { bind: 'eth0', secret: 's'.repeat(32), multicast: false };
const URL = 'postgres://app:open-sesame@db/shop';

test('COTERIE_DATABASE_URL is the arbiter of a channel that has no other setting', () => {
  const env = { COTERIE_DATABASE_URL: ` ${URL}\n` };
  expect(configure(HOSTS, env)).toMatchObject({ quorum: { kind: 'arbiter' }, database: { connectionString: URL } });
  expect(configure({ database: false }, env)).toMatchObject({ quorum: { kind: 'host' }, database: undefined });
  expect(configure({ quorum: 2 }, env)).toMatchObject({ quorum: { kind: 'count' }, database: undefined });
  expect(configure({}, { ...env, COTERIE_VOTERS: 'a' }).database).toBeUndefined();
  const pod = configure(HOSTS, { ...env, COTERIE_QUORUM: ' Kubernetes' });
  expect(pod).toMatchObject({ quorum: { kind: 'arbiter' }, database: undefined });
  expect(() => configure({ database: URL }, { COTERIE_QUORUM: '2' })).toThrow('cannot both be set');
  expect(() => configure({ database: 'mysql://app:open-sesame@db' }, {})).toThrow(/pool, or false$/);
});

test('a pool gives its options as plain data, with those that it hides', () => {
  const options = { host: 'db', password: 'open-sesame', ssl: { key: 'k' } };
  const { database } = configure({ database: new pg.Pool({ ...structuredClone(options), max: 3 }) }, {});
  expect(structuredClone(database)).toEqual(options);
});

test.each([{ database: URL }, { quorum: 'kubernetes' }])(
  'members meet through %o, and one takes over',
  async (setting) => {
    await using sim = new Simulation();
    const [a, b] = ['a', 'b'].map((name) => sim.channel({ ...HOSTS, ...setting, name }));
    await Promise.all([a.connect('shop'), b.connect('shop')]);
    await sim.until(() => [a, b].every((channel) => channel.lease && channel.view.members.length === 2));
    expect(a.durable).toBe('database' in setting);
    sim.crash(a, { silent: true });
    await sim.until(() => b.lease && b.view.members.length === 1, { timeoutMs: 16_000 });
  },
);

test('each database keeps its own state beyond its members', async () => {
  await using sim = new Simulation();
  const numbers = [];
  for (const database of [URL, URL, `${URL}2`]) {
    await using channel = sim.channel({ ...HOSTS, database });
    await channel.connect('shop');
    numbers.push(await new Counter(channel, 'invoice').increment());
  }
  expect(numbers).toEqual([1, 2, 1]);
});

test.each([{ database: URL }, { quorum: 'kubernetes' }])(
  'with %o, a lease that was deleted under a leader is waited out',
  async (setting) => {
    await using sim = new Simulation();
    const [a, b] = ['a', 'b'].map((name) => sim.channel({ ...HOSTS, ...setting, name }));
    await a.connect('shop');
    await a.ready();
    sim.arbiter.reachedBy = (name) => name !== 'a';
    sim.deleteLeases();
    await b.connect('shop');
    await sim.advance(1000);
    expect(b.status().why).toContain('no lease on record');
    await b.ready();
    expect(a.lease).toBeUndefined();
  },
);

test('a database that has never been used is not waited for', async () => {
  await using sim = new Simulation();
  const channel = sim.channel({ ...HOSTS, database: URL });
  await channel.connect('shop');
  expect(channel.view.primary).toBe(true);
});

test('a member is ready while it could take over, and live until it has closed', async () => {
  await using sim = new Simulation();
  const channel = sim.channel({ ...HOSTS, quorum: 'kubernetes' });
  const unready = (words: string, live = true) => ({ live, ready: false, why: expect.stringContaining(words) });
  expect(channel.health()).toEqual(unready('no view yet'));
  await channel.connect('shop');
  expect(channel.health()).toEqual(unready('arbiter'));
  await channel.ready();
  expect(channel.health()).toEqual({ live: true, ready: true, why: undefined });
  await channel.drain();
  expect(channel.health()).toEqual(unready('drained'));
  await channel.undrain();
  sim.arbiter.reachedBy = () => false;
  await sim.until(() => !channel.health().ready);
  expect(channel.health()).toEqual(unready('arbiter'));
  await channel.close();
  expect(channel.health()).toEqual(unready('closed', false));

  const chat = sim.channel({ ...HOSTS, multicast: true });
  await chat.connect('chat');
  expect(chat.health().ready).toBe(true);
});

test('nobody leads while 0.1.0 is heard, which ignores COTERIE_DATABASE_URL and may lead too', async () => {
  await using sim = new Simulation();
  let heard = true;
  class OldRelease extends Layer {
    tick = this.context.timer(() => {
      if (heard) this.above.up({ type: 'other-release', address: '10.0.0.9:7800' });
      this.tick.set(500);
    });

    down(event) {
      if (event.type === 'start') this.tick.set(1);
      super.down(event);
    }
  }
  const channel = sim.channel({ database: URL, stack: ([transport, ...rest]) => [transport, OldRelease, ...rest] });
  await channel.connect('shop');
  await sim.advance(30_000);
  expect(channel.status().reason).toBe('other-release');
  heard = false;
  await channel.ready();
  heard = true;
  await sim.until(() => !channel.lease, { timeoutMs: 2000 });
  heard = false;
  await channel.ready({ timeoutMs: 30_000 });
});
