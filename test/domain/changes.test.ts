import { buffer } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { KEYS } from '../../src/domain/keys.ts';
import { coded } from '../support/errors.ts';
import { upTo } from '../support/stage.ts';
import { Fleet, hashOf } from './support.ts';

async function running() {
  const fleet = new Fleet();
  await fleet.up('abch');
  return { fleet, master: await fleet.master(), sim: fleet.sim, others: 'abc'.replace(fleet.masters, '') };
}

/** More chunks than are in flight at once, no two alike. */
const LARGE = Buffer.from(Array.from({ length: 250_000 }, (_, index) => index).join(' '));

describe('the configuration', () => {
  test('reaches every host, frozen, and updates take turns', async () => {
    const { fleet, master } = await running();
    const seen = { a: [], h: [] };
    for (const name of 'ah') fleet.hosts[name].on('config', (config) => seen[name].push(config));
    const increment = () => master.update(async (config) => ({ list: [...(config.list ?? []), 'x'] }));
    expect(await Promise.all([increment(), increment(), increment()])).toEqual([1, 2, 3]);
    expect(master.config).toEqual({ list: ['x', 'x', 'x'] });
    await fleet.follow('abch', 3);
    expect([seen.a.at(-1), seen.h.at(-1)]).toEqual([master.config, master.config]);
    expect(() => fleet.hosts.h.config.list.push('y')).toThrow(TypeError);
  });

  test('is refused by others, who name the master', async () => {
    const { fleet, others } = await running();
    const refusal = { code: 'NOT_MASTER', message: expect.stringContaining(`The master is ${fleet.masters}`) };
    await expect(fleet.hosts.h.update(() => ({}))).rejects.toMatchObject(refusal);
    await expect(fleet.hosts[others[0]].upload('x')).rejects.toMatchObject(refusal);
  });

  test('is guarded by its revision', async () => {
    const { master } = await running();
    const tries = await Promise.allSettled([1, 2].map((n) => master.update(() => ({ n }), { revision: 0 })));
    expect(tries).toMatchObject([{ value: 1 }, { reason: { code: 'CONFLICT' } }]);
    expect(master.config).toEqual({ n: 1 });
  });

  test('stays as it is when a change is bad, throws or hangs', async () => {
    const { master } = await running();
    const loop = {};
    loop.loop = loop;
    for (const [config, message] of [
      [undefined, /must be an object/],
      [[], /not a list/],
      [{ a: [{ when: new Date() }] }, /"a.0.when" is a Date/],
      [{ n: Number.NaN }, /is NaN/],
      [{ app: { $content: 'abc' } }, /64 hex digits/],
      [{ app: { $content: hashOf('x') } }, /Upload it first/],
      [{ text: 'x'.repeat(1_000_000) }, /may take 1000000 bytes/],
      [loop, /nested/],
    ]) {
      await expect(master.update(() => config)).rejects.toThrow(message);
    }
    await expect(master.update(() => Promise.reject(new Error('mine')))).rejects.toThrow('mine');
    await expect(master.update(() => new Promise(() => {}), { timeoutMs: 50 })).rejects.toMatchObject({
      code: 'TIMEOUT',
    });
    expect(await master.update(() => JSON.parse('{"__proto__": {"x": 1}}'))).toBe(1);
    expect(JSON.stringify(master.config)).toBe('{"__proto__":{"x":1}}');
  });

  test('is not changed by a master whose term ended in mid-update', async () => {
    const { fleet, master, others } = await running();
    const late = master.update(() => new Promise(() => {})).catch((error) => error);
    fleet.split(fleet.masters, `${others}h`);
    expect(await fleet.sim.run(late)).toMatchObject({ code: 'NOT_MASTER' });
  });

  test('has parts that a host may ignore, and whose changes it does not hear of', async () => {
    const { fleet } = await running();
    await fleet.set({ groups: { web: 1, batch: 1 }, 'a.b': 1 });
    const g = await fleet.up('g', { ignore: ['groups. batch', ['a.b'], 'absent.part', '__proto__.toString'] });
    const seen = [];
    g.on('config', (config) => seen.push(config));
    await fleet.set({ groups: { web: 1, batch: 2 } });
    await fleet.follow('g', 2);
    expect([g.config, seen]).toEqual([{ groups: { web: 1 } }, []]);
    expect(`${{}}`).toBe('[object Object]');
  });
});

describe('content', () => {
  test('is on a majority when the upload resolves, and any host reads it', async () => {
    const { fleet, master } = await running();
    const content = await master.upload([LARGE.subarray(0, 7), LARGE.subarray(7)]);
    expect(content).toEqual({ hash: hashOf(LARGE), size: LARGE.length });
    const app = { $content: content.hash.toUpperCase() };
    expect([...'abc'].filter((name) => fleet.holds(name, { $content: content.hash })).length).toBeGreaterThan(1);
    await fleet.set({ app });
    for (const name of 'ah') expect(hashOf(await fleet.read(name, app))).toBe(content.hash);
    expect(fleet.files('h')).toEqual([]);
    expect(await fleet.read('h', await fleet.upload(''))).toHaveLength(0);
  });

  test('cannot be referred to while only the master has it', async () => {
    const { fleet, master, others } = await running();
    for (const name of others) await fleet.hosts[name].close();
    await expect(master.upload('app')).rejects.toThrow(/Too few candidates/);
    await expect(fleet.set({ app: { $content: hashOf('app') } })).rejects.toThrow(/Too few candidates/);
    expect(await fleet.set({ without: 'content' })).toBe(1);
  });

  test('that the disks of a majority will not take is refused, and stored once they do', async () => {
    const { fleet, master, others, sim } = await running();
    const full = Object.assign(new Error('No space left'), { code: 'ENOSPC' });
    for (const name of others) fleet.disk(name).makeFolder = (_folder, done) => done(full);
    await expect(master.upload('app')).rejects.toThrow(/with a failing disk/);
    for (const name of others) delete fleet.disk(name).makeFolder;
    await sim.until(() => master.status().content[0].holders.length === 3);
    await fleet.set({ app: { $content: hashOf('app') } });
  });

  test('that is too large, broken off or no bytes leaves nothing behind', async () => {
    const fleet = new Fleet();
    await fleet.up('abc', { maxContentBytes: 10 });
    const master = await fleet.master();
    const stalled = { [Symbol.asyncIterator]: () => ({ next: () => new Promise(() => {}) }) };
    await expect(master.upload(['12345', '678901'])).rejects.toMatchObject({ code: 'TOO_LARGE' });
    await expect(master.upload(stalled, { timeoutMs: 100 })).rejects.toMatchObject({ code: 'TIMEOUT' });
    await expect(master.upload(7)).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' });
    expect(fleet.files(fleet.masters)).toEqual(['copy.json']);
  });

  test('past the thousandth piece is refused', async () => {
    const { fleet, master } = await running();
    const known = await fleet.upload('app');
    const put = upTo(999).map((index) => ({ key: KEYS.content(hashOf(`${index}`)), value: { size: 1 } }));
    await fleet.channels[fleet.masters].registry.transact({ put });
    await expect(master.upload('one more')).rejects.toEqual(coded('TOO_LARGE', '1000 pieces'));
    expect(await fleet.upload('app')).toEqual(known);
  });

  test('that is damaged on a disk is never handed out whole, and is fetched again', async () => {
    const { fleet, sim } = await running();
    const app = await fleet.upload(LARGE);
    await fleet.set({ app });
    await fleet.follow('abc', 1);
    const file = () => fleet.stored('b', app);
    fleet.damage('b', app);
    let bytes = 0;
    const reading = fleet.hosts.b.readContent(app.$content).forEach((chunk) => {
      bytes += chunk.length;
    });
    await expect(sim.run(reading)).rejects.toThrow(/does not match/);
    expect(bytes).toBeLessThan(LARGE.length);
    await sim.until(() => file() && LARGE.equals(file()));
  });

  test('is fetched from a sound holder when others are damaged, or die in mid-transfer', async () => {
    const { fleet, sim } = await running();
    const app = await fleet.upload(LARGE);
    await fleet.set({ app });
    await fleet.follow('abc', 1);
    fleet.damage('ab', app);
    for (const name of 'gi') await fleet.up(name, { backup: true });
    for (const name of 'gi') expect(hashOf(fleet.stored(name, app))).toBe(app.$content);

    for (const name of 'ab') await fleet.read(name, app).catch(() => {});
    const stream = fleet.hosts.h.readContent(app.$content)[Symbol.asyncIterator]();
    const first = (await sim.run(stream.next())).value;
    fleet.crash('abgi');
    expect(hashOf(Buffer.concat([first, await sim.run(buffer(stream))]))).toBe(app.$content);
  });

  test('goes from every disk once it has been unused for a while, and not before', async () => {
    const fleet = new Fleet();
    await fleet.up('abc', { keepUnusedMs: 10_000 });
    await fleet.up('h', { backup: true });
    const [kept, replaced, stray] = [
      await fleet.upload('kept'),
      await fleet.upload('replaced'),
      await fleet.upload('stray'),
    ];
    const holders = (content) => [...'abch'].filter((name) => fleet.holds(name, content)).join('');
    await fleet.set({ apps: [kept, replaced] });
    await fleet.sim.advance(15_000);
    expect([kept, replaced, stray].map(holders)).toEqual(['abch', 'abch', '']);
    await fleet.set({ apps: [kept] });
    await fleet.sim.advance(9000);
    expect(holders(replaced)).toBe('abc');
    await fleet.sim.advance(6000);
    expect([kept, replaced].map(holders)).toEqual(['abch', '']);
    await expect(fleet.set({ apps: [replaced] })).rejects.toMatchObject({ code: 'NO_CONTENT' });
  });
});

test.each([1, 2, 3])('under random faults, one master at most and nothing lost (seed %i)', async (seed) => {
  const fleet = new Fleet({ seed });
  const { sim, hosts, channels } = fleet;
  const options = { keepUnusedMs: 3000 };
  await fleet.up('abch', options);
  const acknowledged = [];
  const change = async (master, step) => {
    const { hash } = await master.upload(`app ${step}`);
    await master.update(({ steps = [] }) => ({ steps: [...steps, step], app: { $content: hash } }));
    acknowledged.push(step);
  };
  let sitting = '';
  const watch = () => {
    const { masters } = fleet;
    if (masters.length > 1) throw new Error(`${masters} are both master`);
    if (masters && masters !== sitting) {
      const { steps = [], app } = hosts[masters].config;
      expect(steps).toEqual(expect.arrayContaining(acknowledged));
      if (app) expect(fleet.holds(masters, app)).toBe(true);
    }
    sitting = masters;
  };
  const pass = (forMs, end = sim.now + forMs) => sim.until(() => watch() || sim.now >= end);
  const restart = (names) => {
    fleet.crash(names, { silent: sim.random.next() < 0.3 });
    fleet.start(names, options);
  };
  for (let step = 0; step < 25; step++) {
    if (fleet.masters) change(hosts[fleet.masters], step).catch(() => {});
    await pass(sim.random.between(0, 60));
    const victim = sim.random.pick([...`abch${fleet.masters}`]);
    sim.random.pick([
      () => restart(victim),
      () => restart('abc'),
      () => fleet.split(victim, 'abch'.replace(victim, '')),
      () => sim.pause(channels[victim], sim.random.between(500, 4000)),
      () => hosts[fleet.masters]?.moveMaster(sim.random.pick([...'abc'])).catch(() => {}),
      () => {},
    ])();
    await pass(sim.random.between(0, 5000));
    sim.heal();
    await pass(sim.random.between(0, 3000));
  }
  await pass(30_000);
  const master = await fleet.master();
  await fleet.follow('abch', master.revision);
  expect(acknowledged.length).toBeGreaterThan(3);
  expect(hosts.h.config.steps).toEqual(expect.arrayContaining(acknowledged));
  expect(`${await fleet.read('h', master.config.app)}`).toBe(`app ${master.config.steps.at(-1)}`);
  for (const name of 'abc') expect(fleet.files(name)).toHaveLength(2);
});
