// Each way out that docs/domain.md or a status suggests, followed until the domain survives the loss of any candidate.
import { describe, expect, test } from 'vitest';
import { configFile, Fleet } from './support.ts';

/** The candidates a, b and c and the cached hosts h and g, on revision 1, which has content. */
async function running() {
  const fleet = new Fleet();
  await fleet.up('abc');
  await fleet.up('hg', { cached: true });
  const app = await fleet.upload('app');
  await fleet.set({ app });
  await fleet.follow('abchg', 1);
  return { fleet, app };
}

/** Waits until this host gives this reason for having no master, and sees that it lasts. Gives its advice. */
async function stuck(fleet: Fleet, name: string, reason: string) {
  await fleet.sim.until(() => fleet.hosts[name].status().reason === reason);
  await fleet.leaderless(10_000);
  const status = fleet.hosts[name].status();
  expect(status).toMatchObject({ master: null, reason });
  return `${status.why} ${status.help}`;
}

const warnings = async (fleet: Fleet) => (await fleet.master()).status().warnings.map(({ reason }) => reason);

/** As the docs say: each new candidate starts with the current list of voters, and is then added to it. */
async function grow(fleet: Fleet, names: string) {
  for (const name of names) {
    await fleet.up(name, { candidate: true });
    await fleet.sim.until(() =>
      fleet.hosts[fleet.masters]?.status().hosts.some((host) => host.name === name && host.synced),
    );
    expect(await warnings(fleet)).toContain('not-a-voter');
    await fleet.sim.run(fleet.channels[name].admin.addVoter(name));
    fleet.voters = [...new Set([...fleet.voters, name])];
  }
}

/** Each candidate in turn is master and dies. The others take a change, and all hosts follow. */
async function expectHighlyAvailable(fleet: Fleet, config, others = '', options = {}) {
  const candidates = fleet.voters.join('');
  expect(candidates).toHaveLength(3);
  expect((await fleet.master()).config).toEqual(config);
  for (const name of candidates) {
    await fleet.follow(candidates + others, (await fleet.master()).revision);
    await fleet.sim.until(() => fleet.hosts[fleet.masters]?.status().warnings.length === 0);
    await fleet.sim.run((await fleet.master()).moveMaster(name));
    fleet.crash(name, { silent: true });
    const page = await fleet.upload(`without ${name}`);
    await fleet.follow(candidates.replace(name, '') + others, await fleet.set({ ...config, page }));
    expect(await warnings(fleet)).toEqual(['candidate-missing']);
    await fleet.up(name, options);
  }
}

describe('a majority of the candidates is lost', () => {
  test('forcing leaves the vote to the candidate, cached hosts restart, and the domain grows again', async () => {
    const { fleet, app } = await running();
    fleet.crash('bc');
    fleet.wipe('bc');
    expect(await stuck(fleet, 'h', 'no-quorum')).toMatch(/out of reach: b, c\..*force-primary.*goes on with a,/);
    await fleet.sim.run(fleet.channels.h.admin.forcePrimary());
    expect((await fleet.master()).status().warnings).toMatchObject([{ reason: 'few-candidates' }]);
    expect(fleet.channels.a.status().voters).toEqual([{ name: 'a', voting: true }]);
    fleet.crash('hg');
    await fleet.up('hg', { cached: true });
    await grow(fleet, 'bc');
    await expectHighlyAvailable(fleet, { app }, 'hg');
  });

  test('a current candidate beside one that never ran is told what is safe, and loses nothing by it', async () => {
    const fleet = new Fleet();
    await fleet.up('ab');
    const app = await fleet.upload('app');
    await fleet.set({ app });
    fleet.crash('ab');
    fleet.wipe('b');
    fleet.start('ac');
    expect(await stuck(fleet, 'c', 'no-quorum')).toMatch(
      /Start or reconnect b.*empty folder.*force-primary.*with a, c,/,
    );
    await fleet.sim.run(fleet.channels.c.admin.forcePrimary());
    await fleet.follow('ac', 1);
    await grow(fleet, 'b');
    await expectHighlyAvailable(fleet, { app });
  });

  test('and comes back with its data', async () => {
    const { fleet, app } = await running();
    fleet.crash('bc');
    await stuck(fleet, 'a', 'no-quorum');
    await fleet.up('bc');
    await expectHighlyAvailable(fleet, { app }, 'hg');
  });
});

describe('all candidates are lost', () => {
  test('a backup is promoted, becomes a candidate, and is joined by two more', async () => {
    const { fleet, app } = await running();
    fleet.crash('abc');
    expect(await stuck(fleet, 'h', 'no-quorum')).toMatch(/promote a backup/);
    await fleet.stop('hg');
    fleet.voters = ['h'];
    await fleet.up('h', { fixed: true, promote: true });
    await fleet.up('g', { cached: true });
    await expect(fleet.up('x', { candidate: true })).rejects.toThrow(/First restart it as a candidate/);
    await fleet.stop('xh');
    await fleet.up('h');
    await grow(fleet, 'xy');
    await expectHighlyAvailable(fleet, { app }, 'g');

    fleet.crash('hxyg');
    await fleet.up('xy');
    expect((await fleet.up('g', { cached: true })).config).toMatchObject({ app });
  });

  test('their channels run on with no host, until they are started as candidates', async () => {
    const { fleet, app } = await running();
    for (const name of 'abc') await fleet.hosts[name].close();
    expect(await stuck(fleet, 'h', 'no-candidate')).toMatch(/Start a, b, c with the option candidate/);
    for (const name of 'abc') {
      await fleet.stop(name);
      fleet.start(name);
    }
    await expectHighlyAvailable(fleet, { app }, 'hg');
  });
});

test('an ordinary host that was made a voter still starts, and its vote can be taken away', async () => {
  const { fleet, app } = await running();
  await fleet.sim.run(fleet.channels.a.admin.addVoter('h'));
  fleet.crash('h');
  await fleet.up('h', { cached: true });
  expect(fleet.warnings('h')).toMatch(/coterie voters remove h/);
  expect(await warnings(fleet)).toEqual(['not-a-candidate']);
  await fleet.sim.run(fleet.channels.a.admin.removeVoter('h'));
  await expectHighlyAvailable(fleet, { app }, 'hg');
});

test('a candidate that is gone for good is replaced by an empty one of its name', async () => {
  const { fleet, app } = await running();
  fleet.crash('b');
  fleet.wipe('b');
  await fleet.up('b');
  await expectHighlyAvailable(fleet, { app }, 'hg');
});

test('a damaged copy.json is moved away', async () => {
  const { fleet, app } = await running();
  fleet.crash('b');
  fleet.tamper('b', 'copy.json', Buffer.from('?'));
  await expect(fleet.up('b')).rejects.toThrow(/damaged copy.json. Move that file away/);
  await fleet.stop('b');
  fleet.tamper('b', 'copy.json');
  await fleet.up('b');
  await expectHighlyAvailable(fleet, { app }, 'hg');
});

describe('no candidate has the content', () => {
  async function damaged() {
    const { fleet, app } = await running();
    fleet.crash('abchg');
    fleet.damage('abc', app);
    fleet.start('abc');
    expect(await stuck(fleet, 'a', 'no-content')).toMatch(
      new RegExp(`No running host has ${app.$content}.*electFirst`),
    );
    return { fleet, app };
  }

  test('a backup that has it is started', async () => {
    const { fleet, app } = await damaged();
    await fleet.up('h', { cached: true });
    await expectHighlyAvailable(fleet, { app }, 'h');
  });

  test('a configuration without it is pushed, and the content uploaded again for a rollback', async () => {
    const { fleet, app } = await damaged();
    await fleet.stop('abc');
    fleet.start('a', { electFirst: configFile('# revision 1\nmended: true', 'mended.yaml') });
    await fleet.up('bc');
    const master = await fleet.master();
    expect(master.history()[0]).toMatchObject({ revision: 2, cause: 'push' });
    await fleet.upload('app');
    await master.rollback(1);
    await expectHighlyAvailable(fleet, { app });
  });

  test('their disks are full, until there is room', async () => {
    const { fleet, app } = await damaged();
    const full = Object.assign(new Error('No space left'), { code: 'ENOSPC' });
    for (const name of 'abc') fleet.disk(name).makeFolder = (_folder, done) => done(full);
    fleet.start('h', { cached: true });
    await fleet.sim.until(() => /Make room on the disk of/.test(fleet.hosts.a.status().help));
    for (const name of 'abc') delete fleet.disk(name).makeFolder;
    await expectHighlyAvailable(fleet, { app }, 'h');
  });
});

test.each(['stopped', 'matched'])('a host newer than all candidates is %s', async (cure) => {
  const fleet = new Fleet();
  fleet.start('ab');
  await fleet.up('ch', { version: '2.0.0' });
  fleet.crash('c');
  expect(await stuck(fleet, 'a', 'newer-host')).toMatch(/No candidate runs 2.0.0, the version of h/);
  const options = { version: cure === 'matched' ? '2.0.0' : '1.0.0' };
  if (cure === 'stopped') await fleet.stop('h');
  for (const name of 'cab') {
    await fleet.stop(name);
    await fleet.up(name, options);
  }
  await expectHighlyAvailable(fleet, {}, '', options);
});

test('a drained candidate hands over and is not elected, until it is undrained', async () => {
  const { fleet, app } = await running();
  const drained = [];
  while (drained.length < 3) {
    const { name } = (await fleet.master()).status();
    expect(drained).not.toContain(name);
    await fleet.channels[name].drain();
    expect(fleet.hosts[name].isMaster).toBe(false);
    drained.push(name);
  }
  expect(await stuck(fleet, 'h', 'drained')).toMatch(/coterie drain NAME --undo/);
  for (const name of drained) await fleet.channels[name].undrain();
  await expectHighlyAvailable(fleet, { app }, 'hg');
});
