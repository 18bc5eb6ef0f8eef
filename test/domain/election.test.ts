import { describe, expect, test } from 'vitest';
import { DomainHost } from '../../src/domain/index.ts';
import { elect } from '../../src/domain/master/election.ts';
import { CLUSTER, LAN, simulate } from '../support/cluster.ts';
import { Fleet } from './support.ts';

describe('a start that cannot work fails in the constructor', () => {
  const voter = { name: 'a', voters: ['a', 'b', 'c'], dataDir: 'data' };
  const other = { name: 'h', voters: ['a', 'b', 'c'] };
  test.each([
    [{ name: 'a' }, { candidate: true }, /needs the channel option voters/],
    [other, { candidate: true }, /need the channel option dataDir/],
    [voter, {}, /one of the voters, but neither/],
    [voter, { candidate: true, fixed: true }, /cannot both be set/],
    [voter, { fixed: true }, /never mixes with candidates/],
    [voter, { candidate: true, ignore: ['x'] }, /cannot have the option ignore/],
    [voter, { candidate: true, version: '1.0' }, /semantic version/],
    [voter, { candidate: true, promote: true }, /needs the option fixed/],
    [voter, { candidat: true }, /no option candidat\./],
    [voter, { candidate: true, http: { port: 99_999 } }, /http.port takes/],
    [voter, { candidate: true, http: { port: 1, host: '0.0.0.0' } }, /needs a token/],
    [voter, { candidate: true, http: { port: 1, token: 'short' } }, /at least 16/],
    [other, { backup: true }, /need the channel option dataDir/],
    [other, { electFirst: 'x.json' }, /for a candidate/],
    [other, { ignore: 'x' }, /list of paths/],
  ])('%j with %j', (channelOptions, options, message) => {
    const make = () => new DomainHost(simulate().channel(channelOptions), options);
    expect(make).toThrow(expect.objectContaining({ code: 'INVALID_OPTION', message: expect.stringMatching(message) }));
  });
});

describe('the rules', () => {
  const host = (name, more = {}) => ({ id: name, name, role: 'candidate', version: '1.0.0', stored: 7, ...more });
  const [stale, newer] = [{ stored: 6 }, { version: '2.0.0' }];
  test.each([
    ['the oldest wins', [host('a'), host('b')], undefined, 'a'],
    ['a stale one does not', [host('a', stale), host('b')], undefined, 'b'],
    ['nor one that is no voter', [host('x'), host('b')], undefined, 'b'],
    [
      'an older one waits for a newer that is stale',
      [host('a'), host('b', { ...newer, ...stale })],
      undefined,
      undefined,
    ],
    ['a master stays while the newer one is stale', [host('a'), host('b', { ...newer, ...stale })], 'a', 'a'],
    ['and hands over once it is not', [host('a'), host('b', newer)], 'a', 'b'],
    ['a master stays while it writes its own change', [host('a'), host('b', stale)], 'b', 'b'],
    ['a pusher wins though stale', [host('a'), host('b', { pushing: true, ...stale })], undefined, 'b'],
    ['but unseats nobody', [host('a'), host('b', { pushing: true, ...newer })], 'a', 'a'],
  ])('%s', (_, hosts, incumbent, winner) => {
    expect(elect({ hosts, incumbent, voters: ['a', 'b', 'c'], awaited: [], stamp: 7 }).winner?.name).toBe(winner);
  });

  test.each([
    ['is passed over', [host('b'), host('a')], undefined, 'a'],
    ['wins if no other can', [host('a', stale), host('b')], undefined, 'b'],
    ['stays master', [host('a'), host('b')], 'b', 'b'],
    ['does not unseat an older master', [host('a'), host('b', newer)], 'a', 'a'],
    ['is not handed over to', [host('a', { handover: { to: 'b', token: 1 } }), host('b')], 'a', 'a'],
  ])('a blocked candidate %s', (_, hosts, incumbent, winner) => {
    const state = { hosts, incumbent, voters: ['a', 'b', 'c'], awaited: [], stamp: 7, blocked: new Set('b') };
    expect(elect(state).winner?.name).toBe(winner);
  });
});

describe('candidates', () => {
  test('a failover passes over a blocked one, and no block ends the new term', async () => {
    const fleet = new Fleet();
    const { sim, channels, hosts } = fleet;
    await fleet.up('abc');
    await sim.advance(1000);
    const [master, next, last] = channels.a.view.members.map(({ name }) => name);
    expect(fleet.masters).toBe(master);
    sim.busy(channels[next], 10_000);
    await sim.advance(1000);
    fleet.crash(master);
    await sim.advance(3000);
    expect(fleet.masters).toBe(last);
    const { term } = hosts[last];
    sim.busy(channels[last], 10_000);
    await sim.advance(11_000);
    expect(hosts[last].term).toBe(term);
  });

  test('one is master, and an ordinary host never is, though it is the oldest', async () => {
    const fleet = new Fleet();
    const h = fleet.start('h');
    await fleet.leaderless();
    await expect(h.ready({ timeoutMs: 10 })).rejects.toThrow(/majority of the voters/);
    await fleet.up('abc');
    await fleet.follow('abch', 0);
    expect(fleet.masters).toMatch(/^[abc]$/);
    expect(h.config).toEqual({});
    expect(fleet.warnings('a')).not.toMatch(/three/);
  });

  test('fewer than three get a warning', async () => {
    const fleet = new Fleet();
    fleet.voters = ['a', 'b'];
    await fleet.up('ab');
    expect(fleet.warnings('a')).toMatch(/fewer than three/);
  });

  test.each(['crash', 'stop'])('after a %s of the master the others move on without a time-out', async (end) => {
    const fleet = new Fleet();
    await fleet.up('abch');
    await fleet.set({ threads: 8 });
    await fleet.follow('abch', 1);
    const [old, { token }, before] = [fleet.masters, (await fleet.master()).term, fleet.sim.now];
    await fleet[end](old);
    await fleet.follow('abch'.replace(old, ''), 1);
    expect(fleet.sim.now - before).toBeLessThan(200);
    expect((await fleet.master()).term.token).toBeGreaterThan(token);
    expect(await fleet.set({ threads: 9 })).toBe(2);
  });

  test('a master that closes only its host hands over, and can come back', async () => {
    const fleet = new Fleet();
    await fleet.up('abc');
    const [name, master] = [fleet.masters, await fleet.master()];
    expect(() => new DomainHost(fleet.channels[name], { candidate: true })).toThrow(/already/);
    await master.close();
    await expect(master.update((config) => config)).rejects.toMatchObject({ code: 'CLOSED' });
    await fleet.set({ n: 1 });
    fleet.hosts[name] = new DomainHost(fleet.channels[name], { candidate: true, version: '1.0.0' });
    await fleet.follow('abc', 1);
  });

  test('a minority has no master, and keeps its configuration', async () => {
    const fleet = new Fleet();
    await fleet.up('abch');
    await fleet.set({ n: 1 });
    await fleet.follow('abch', 1);
    const [old, h] = [fleet.masters, fleet.hosts.h];
    const seen = [];
    h.on('master', (master) => seen.push(master?.name));
    fleet.split(`${old}h`, 'abc'.replace(old, ''));
    await fleet.sim.until(() => fleet.masters && fleet.masters !== old);
    expect(fleet.masters).toHaveLength(1);
    await fleet.set({ n: 2 });
    expect([h.master, h.config]).toEqual([undefined, { n: 1 }]);
    await expect(fleet.hosts[old].update(() => ({}))).rejects.toThrow(/There is none now/);
    fleet.sim.heal();
    await fleet.follow('abch', 2);
    expect(seen).toEqual([undefined, fleet.masters]);
  });

  test('a paused master knows at its first look that it is none', async () => {
    const fleet = new Fleet();
    await fleet.up('abc');
    const old = fleet.masters;
    fleet.sim.pause(fleet.channels[old], 10_000);
    await fleet.sim.advance(9000);
    expect(fleet.masters).toMatch(new RegExp(`^[^${old}]$`));
    await fleet.follow('abc', 0);
  });

  test('a voter that runs no host delays the election only for a while', async () => {
    const fleet = new Fleet();
    void fleet.sim.channel({ ...LAN, name: 'c', voters: fleet.voters, dataDir: 'data' }).connect(CLUSTER);
    const a = fleet.start('ab');
    await fleet.sim.until(() => /waits for c/.test(a.status().why));
    await fleet.ready('ab');
  });

  test('a master that is no longer a voter steps down, and is told so at its next start', async () => {
    const fleet = new Fleet();
    await fleet.up('abc');
    const old = fleet.masters;
    await fleet.sim.run(fleet.channels.a.admin.removeVoter(old));
    await fleet.sim.until(() => fleet.masters && fleet.masters !== old);
    await fleet.stop(old);
    await fleet.up(old);
    expect(fleet.warnings(old)).toMatch(/not one of the voters, so it cannot be elected/);
  });
});

describe('moving the master', () => {
  async function running() {
    const fleet = new Fleet();
    await fleet.up('abch');
    return { fleet, master: await fleet.master(), last: 'abc'.replace(fleet.masters, '') };
  }

  test('goes straight to the chosen candidate, amid changes, and binds no later election', async () => {
    const { fleet, master, last } = await running();
    const [first, target] = [fleet.masters, last[1]];
    const seen = [];
    fleet.hosts.h.on('master', (next) => next && seen.push(next.name));
    const before = master.update(() => ({ n: 1 }));
    const moved = master.moveMaster(target);
    const after = master.update(() => ({ n: 2 })).catch((error) => error.code);
    expect(await Promise.all([before, moved, after])).toEqual([1, undefined, 'NOT_MASTER']);
    await fleet.follow('abch', 1);
    expect([fleet.masters, seen]).toEqual([target, [target]]);

    await fleet.hosts[target].moveMaster(first);
    await master.moveMaster(first);
    await fleet.sim.advance(10_000);
    expect(fleet.masters).toBe(first);
  });

  test('is refused for a host that cannot be master', async () => {
    const { fleet, master, last } = await running();
    await expect(master.moveMaster('h')).rejects.toThrow(/h is not a running candidate that votes. Those are/);
    await expect(fleet.hosts.h.moveMaster('a')).rejects.toMatchObject({ code: 'NOT_MASTER' });
    await fleet.stop(last[0]);
    await fleet.up(last[0], { version: '0.9.0' });
    await expect(master.moveMaster(last[0])).rejects.toThrow(/it runs 0.9.0, and the domain has 1.0.0/);
    expect(master.isMaster).toBe(true);
  });

  test('ends with a master if the successor dies, or never catches up', async () => {
    const { fleet, master, last } = await running();
    fleet.disk(last[0]).makeFolder = (_folder, done) => done(new Error('No space left'));
    await fleet.set({ app: await fleet.upload('app') });
    await expect(master.moveMaster(last[0], { timeoutMs: 1000 })).rejects.toMatchObject({ code: 'TIMEOUT' });
    delete fleet.disk(last[0]).makeFolder;
    await fleet.follow('abc', 1);
    expect(master.isMaster).toBe(true);

    const moved = master.moveMaster(last[1]);
    fleet.crash(last[1], { silent: true });
    await expect(moved).rejects.toMatchObject({ code: 'NOT_APPLIED' });
    expect(await fleet.set({})).toBe(2);
  });
});

describe('versions', () => {
  test('the newest is elected, by semver, and nobody else even briefly', async () => {
    const fleet = new Fleet();
    const seen = new Set();
    for (const [name, version] of [
      ['a', '1.9.0'],
      ['b', '1.10.0-rc.1'],
      ['c', ' v1.10.0 '],
    ]) {
      fleet.start(name, { version }).on('master', (master) => seen.add(master?.name));
    }
    await fleet.ready('abc');
    expect([...seen]).toEqual(['c']);
  });

  test('a rolling upgrade', async () => {
    const fleet = new Fleet();
    await fleet.up('abch');
    const app = await fleet.upload(Buffer.alloc(600_000, 1));
    await fleet.set({ app });
    const [first, second] = 'abc'.replace(fleet.masters, '');
    const last = fleet.masters;
    await fleet.stop(first);
    fleet.wipe(first);
    fleet.start(first, { version: '2.0.0' });
    await fleet.sim.until(() => fleet.masters !== last);
    expect(fleet.holds(first, app)).toBe(true);
    for (const name of [second, last, 'h']) {
      await fleet.follow('abch', 1);
      expect(fleet.masters).toBe(first);
      await fleet.stop(name);
      await fleet.up(name, { version: '2.0.0' });
    }
  });

  test('a host newer than every candidate is refused', async () => {
    const fleet = new Fleet();
    await fleet.up('abc');
    const h = fleet.start('h', { version: '1.1.0' });
    const closed = new Promise((resolve) => h.on('close', resolve));
    await expect(h.ready()).rejects.toThrow(/runs 1.1.0, which is newer than every candidate \(1.0.0 at most\)/);
    expect(await closed).toMatchObject({ code: 'DOMAIN_REFUSED' });
    expect(fleet.masters).toHaveLength(1);
  });

  test('older candidates are not elected over a newer host that is in the domain', async () => {
    const fleet = new Fleet();
    fleet.start('ab');
    await fleet.up('ch', { version: '2.0.0' });
    fleet.crash('c');
    await fleet.leaderless();
    expect(fleet.hosts.a.status().why).toMatch(/No candidate runs 2.0.0, the version of h/);
    await fleet.stop('h');
    await fleet.master();
  });

  test('a running host that comes back to older candidates stays out until one is upgraded', async () => {
    const fleet = new Fleet();
    fleet.start('ab');
    await fleet.up('ch', { version: '2.0.0' });
    fleet.split('ab', 'ch');
    fleet.crash('c');
    await fleet.set({ n: 1 });
    fleet.sim.heal();
    await fleet.sim.until(() => /refuses h/.test(fleet.hosts.h.status().why));
    expect(fleet.hosts.h.revision).toBe(0);
    fleet.start('c', { version: '2.0.0' });
    await fleet.follow('abch', 1);
  });
});

describe('a fixed master', () => {
  test('is the only master, and keeps the configuration over a restart', async () => {
    const fleet = new Fleet();
    fleet.voters = ['m'];
    fleet.start('h');
    await fleet.up('m', { fixed: true });
    const app = await fleet.upload('app');
    await fleet.set({ app });
    await fleet.follow('h', 1);
    fleet.crash('m');
    await fleet.leaderless();
    expect((await fleet.up('m', { fixed: true })).config).toEqual({ app });
    expect(`${await fleet.read('h', app)}`).toBe('app');
    expect(fleet.warnings('m')).not.toMatch(/three/);
  });

  test('cannot join a domain of candidates', async () => {
    const fleet = new Fleet();
    await fleet.up('abc');
    fleet.voters = ['m'];
    await expect(fleet.up('m', { fixed: true })).rejects.toThrow(/its voters \(m\) are not the cluster's/);
  });

  test('is not joined by a candidate, even one that was made a voter', async () => {
    const fleet = new Fleet();
    fleet.voters = ['m'];
    await fleet.up('m', { fixed: true });
    await fleet.up('b');
    await fleet.sim.run(fleet.channels.m.admin.addVoter('b'));
    await fleet.stop('b');
    fleet.voters = ['m', 'b'];
    await expect(fleet.up('b')).rejects.toThrow(/m is a fixed master/);
  });
});
