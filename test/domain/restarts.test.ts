import { describe, expect, test } from 'vitest';
import { configFile, Fleet, hashOf } from './support.ts';

/** Configuration 2 is on a and b, c still has 1, and all are stopped. */
async function withStaleC() {
  const fleet = new Fleet();
  await fleet.up('abc', { keepUnusedMs: 1000 });
  const one = await fleet.upload('one');
  await fleet.set({ app: one });
  await fleet.follow('abc', 1);
  await fleet.stop('c');
  const two = await fleet.upload('two');
  await fleet.set({ app: two });
  await fleet.sim.until(() => !fleet.holds('a', one) && !fleet.holds('b', one));
  fleet.crash('ab');
  return { fleet, one, two };
}

describe('after all were stopped', () => {
  test('a stale candidate alone elects nobody, and with a current one nobody is master without 2 and its content', async () => {
    const { fleet, two } = await withStaleC();
    // Being newer, c is the only one that can be elected.
    const c = fleet.start('c', { version: '1.1.0' });
    const seen = [];
    c.on('config', (config) => seen.push(config));
    await fleet.leaderless();
    fleet.start('b');
    expect(await fleet.master()).toBe(c);
    expect([c.revision, seen, fleet.holds('c', two)]).toEqual([2, [{ app: two }], true]);
  });

  test('nobody is master while the content is only on a candidate that is down', async () => {
    const { fleet, two } = await withStaleC();
    fleet.damage('b', two);
    fleet.start('bc');
    await fleet.leaderless();
    expect(fleet.hosts.b.status().why).toMatch(/has the configuration and all its content/);
    fleet.start('a');
    await fleet.follow('abc', 2);
    expect(`${await fleet.read('b', two)}`).toBe('two');
  });
});

describe('electFirst', () => {
  test('wins though stale, brings content that only it has, and nobody runs on what it replaces', async () => {
    const { fleet, one } = await withStaleC();
    const edited = { app: one, edited: true };
    const seen = [];
    fleet.start('abh');
    fleet.start('c', { electFirst: configFile(edited) });
    for (const name of 'ah') fleet.hosts[name].on('config', (config) => seen.push(config));
    expect(await fleet.master()).toBe(fleet.hosts.c);
    expect(fleet.holds('a', one) || fleet.holds('b', one)).toBe(true);
    await fleet.follow('abch', 3);
    expect(seen).toEqual([edited, edited]);
  });

  test('has no effect on later elections, or on a restart', async () => {
    const { fleet } = await withStaleC();
    const options = { electFirst: configFile('edited: true', 'config.yaml') };
    fleet.start('c', options);
    await fleet.up('ab');
    await fleet.set({ later: true });
    fleet.split('c', 'ab');
    await fleet.sim.until(() => /[ab]/.test(fleet.masters));
    const next = fleet.masters;
    fleet.sim.heal();
    await fleet.follow('abc', 4);
    fleet.crash('c');
    await fleet.up('c', options);
    expect(fleet.masters).toBe(next);
    fleet.crash('abc');
    fleet.start('ab');
    expect((await fleet.up('c', options)).config).toEqual({ later: true });
    expect(fleet.warnings('c')).toMatch(/pushed before/);
  });

  test.each([1, 2, 3, 4])('fails on both of two such hosts (seed %i)', async (seed) => {
    const fleet = new Fleet({ seed, jitterMs: 20 });
    for (const name of 'ab') fleet.start(name, { electFirst: configFile({ name }) });
    fleet.start('c');
    await expect(fleet.ready('a')).rejects.toThrow('a must be elected first, but b must be elected first too');
    await expect(fleet.ready('b')).rejects.toThrow('b must be elected first, but a must be elected first too');
    expect((await fleet.master()).revision).toBe(0);
  });

  test('fails while there is a master, or a candidate that has seen one', async () => {
    const fleet = new Fleet();
    await fleet.up('ab');
    const options = { electFirst: configFile({ edited: true }) };
    await expect(fleet.up('c', options)).rejects.toThrow(/is master already/);
    fleet.crash('ac');
    await fleet.sim.advance(5000);
    await expect(fleet.up('c', options)).rejects.toThrow(/not the first election for b/);
    expect((await fleet.master()).config).toEqual({});
  });

  test.each([
    [{}, '0.9.0', /it runs 0.9.0, and the domain has 1.0.0/],
    [{ app: { $content: hashOf('unknown') } }, '1.0.0', /lacks content/],
  ])('must meet the other rules: %j at %s', async (config, version, message) => {
    const { fleet } = await withStaleC();
    fleet.start('ab');
    await expect(fleet.up('c', { version, electFirst: configFile(config) })).rejects.toThrow(message);
    expect((await fleet.master()).revision).toBe(2);
  });

  test('refuses a bad file in the constructor', () => {
    expect(() => new Fleet().start('a', { electFirst: configFile('{\n"a": tru}') })).toThrow(/line 2/);
  });
});

describe('a backup', () => {
  async function backedUp() {
    const fleet = new Fleet();
    await fleet.up('abc');
    await fleet.up('hg', { backup: true, ignore: ['hidden'] });
    const app = await fleet.upload('app');
    await fleet.set({ app, hidden: true });
    await fleet.follow('abchg', 1);
    return { fleet, app };
  }

  test('starts from its copy only if cached, keeps looking, and prefers a live master', async () => {
    const { fleet, app } = await backedUp();
    fleet.crash('hg');
    await fleet.set({ app, n: 2 });
    fleet.crash('abc');
    const g = fleet.start('g', { backup: true });
    const h = await fleet.up('h', { cached: true, ignore: ['hidden'] });
    expect(h.status()).toMatchObject({ source: 'cache', revision: 1, master: null });
    expect([h.config, `${await fleet.read('h', app)}`]).toEqual([{ app }, 'app']);
    await fleet.leaderless();
    expect(g.status().source).toBe(null);
    fleet.start('abc');
    await fleet.follow('hg', 2);

    fleet.crash('h');
    await fleet.set({ n: 3 });
    const seen = [];
    fleet.start('h', { cached: true }).on('config', (config) => seen.push(config));
    await fleet.sim.advance(20_000);
    expect(seen).toEqual([{ n: 3 }]);
  });

  test('does not start from a copy that lacks content', async () => {
    const { fleet, app } = await backedUp();
    fleet.crash('abchg');
    fleet.tamper('h', `content/${app.$content}`);
    await expect(fleet.start('h', { cached: true }).ready({ timeoutMs: 20_000 })).rejects.toMatchObject({
      code: 'TIMEOUT',
    });
    expect(fleet.warnings('h')).toMatch(/no complete copy/);
  });

  test.each(['restarted', 'left running'])('is promoted to a fixed master, with other hosts %s', async (others) => {
    const { fleet, app } = await backedUp();
    fleet.crash(others === 'restarted' ? 'abchg' : 'abch');
    fleet.voters = ['h'];
    await expect(fleet.up('h', { fixed: true })).rejects.toThrow(/Set the option promote/);
    await fleet.stop('h');
    if (others === 'restarted') fleet.start('g', { backup: true });
    const h = await fleet.up('h', { fixed: true, promote: true });
    expect([h.isMaster, h.revision, h.config]).toEqual([true, 1, { app, hidden: true }]);
    await fleet.set({ app, n: 2 });
    if (others === 'left running') {
      await fleet.stop('g');
      fleet.start('g', { backup: true });
    }
    fleet.start('i');
    await fleet.follow('gi', 2);
    expect(`${await fleet.read('i', app)}`).toBe('app');

    fleet.crash('hgi');
    expect((await fleet.up('h', { fixed: true, promote: true })).revision).toBe(2);
    fleet.voters = ['a', 'b', 'c'];
    fleet.start('ab');
    await fleet.sim.advance(20_000);
    expect(
      h
        .status()
        .hosts.map(({ name }) => name)
        .join(''),
    ).not.toMatch(/[ab]/);
    expect(fleet.hosts.h.isMaster).toBe(true);
  });

  test('is not promoted beside running candidates', async () => {
    const { fleet } = await backedUp();
    fleet.crash('h');
    fleet.voters = ['h'];
    await expect(fleet.up('h', { fixed: true, promote: true })).rejects.toThrow(/voters/);
    expect(fleet.masters).toMatch(/^[abc]$/);
  });

  test('is replaced by a later revision of its own domain, even one past the history', async () => {
    const { fleet } = await backedUp();
    fleet.crash('abchg');
    await fleet.up('abc');
    for (let n = 0; n < 22; n++) await fleet.set({ n });
    expect((await fleet.up('h', { backup: true })).revision).toBe(23);
    expect(fleet.files('h').join()).not.toContain('superseded');
  });

  test.each([0, 2, 22])(
    'is set aside when the domain has lost its state, and has had %i changes since',
    async (changes) => {
      const { fleet, app } = await backedUp();
      fleet.crash('abchg');
      fleet.wipe('abc');
      await fleet.up('abc');
      for (let n = 0; n < changes; n++) await fleet.set({ n });
      expect((await fleet.up('h', { backup: true })).revision).toBe(changes);
      await fleet.sim.until(() => !fleet.holds('h', app));
      const kept = fleet.files('h').flatMap((name) => /^superseded\/1-\w+\/(.*)/.exec(name)?.[1] ?? []);
      expect(kept).toEqual([`content/${app.$content}`, 'copy.json']);
      expect(fleet.warnings('h')).toMatch(/is kept in/);
    },
  );
});
