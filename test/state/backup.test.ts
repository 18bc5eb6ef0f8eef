import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { backupOfCluster, backupOfFolder } from '../../src/client/backup.ts';
import { loadBackup, restore } from '../../src/client/restore.ts';
import { writeBackup } from '../../src/disk/backup-file.ts';
import { ClusterStore, Cron, Lock, ReplicatedMap } from '../../src/index.ts';
import { Fleet } from '../domain/support.ts';
import { CLUSTER, cluster, LAN, primary, simulate } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';
import { upTo, withVoters } from '../support/stage.ts';
import { askOf, backUp, invoice, newFile, realFolderOf, restoreInto } from './support.ts';

const SETTINGS = {
  'one host': {},
  voters: withVoters('abc'),
  database: { ...LAN, database: 'postgres://db/shop' },
  'a count': { ...LAN, quorum: 2 },
};
const volatile = { volatile: true };
const tokenOf = (channel) => new Lock(channel, 'lock').run(({ token }) => token);

test.each([
  ['voters', 'database'],
  ['database', 'one host'],
  ['one host', 'a count'],
  ['a count', 'voters'],
])('state moves from %s to %s, and tokens rise though the old clocks were years ahead', async (from, to) => {
  const old = simulate();
  const [a, b] = await cluster(old, 'abc', SETTINGS[from]);
  old.skew(a, 1e11);
  await invoice(a).set(1000);
  await new ReplicatedMap(a, 'map', volatile).set('key', { since: new Date(0), bytes: Buffer.of(1) });
  await a.registry.put('owned', 1, { owned: true });
  for (const number of upTo(12)) await new ClusterStore(number % 2 ? a : b, 'queue', volatile).put(number);
  const token = await tokenOf(a);
  const file = await backUp(b);

  const members = await cluster(simulate({ seed: 2 }), 'abc', SETTINGS[to]);
  await restoreInto(members.slice(1), file);
  const [c] = members;
  expect(await invoice(c).increment()).toBe(1001);
  expect(await new ReplicatedMap(c, 'map', volatile).get('key')).toEqual({ since: new Date(0), bytes: Buffer.of(1) });
  expect(await c.registry.get('owned')).toBeUndefined();
  expect(await tokenOf(c)).toBeGreaterThan(token);
  const received = [];
  for await (const delivery of new ClusterStore(c, 'queue', volatile).consume()) {
    if (received.push(delivery.read()) === 12) break;
    await delivery.acknowledge();
  }
  expect(received).toEqual(upTo(12));
});

/** A cluster whose backup has several pages, with the counter in the last. */
async function large() {
  const [channel] = await cluster(simulate(), 'a');
  for (const index of upTo(4)) await channel.registry.put(`large/${index}`, Buffer.alloc(600_000));
  await invoice(channel).set(1000);
  return channel;
}

test('a backup is of one instant, whatever is written while it is taken', async () => {
  const channel = await large();
  const file = newFile();
  await writeBackup(
    file,
    backupOfCluster(async (request, input) => {
      const result = await askOf(channel)(request, input);
      await invoice(channel).increment();
      return result;
    }),
  );
  const [next] = await cluster(simulate(), 'a');
  await restoreInto([next], file);
  expect([await invoice(next).get(), statSync(file).mode & 0o077]).toEqual([1000, 0]);
});

test('a cluster that has state is refused, and stays as it is', async () => {
  const file = await backUp(await large());
  const [a, b] = await cluster(simulate(), 'ab');
  // Its own copy does not show this write yet.
  const written = invoice(a).set(5);
  await expect(restoreInto([b], file)).rejects.toEqual(coded('CONFLICT', 'has state already', 'counter/invoice'));
  await written.catch(() => {});
  await expect(restoreInto([a], file)).rejects.toEqual(coded('CONFLICT', 'has state already'));
  expect([await invoice(b).get(), await b.registry.list('large/')]).toEqual([5, []]);
});

describe('a restore that is interrupted', () => {
  /** Restores up to the second page. */
  async function interrupt(channel, file: string) {
    let pages = 0;
    const ask = (request, input) =>
      input.step === 'page' && ++pages === 2 ? Promise.reject(new Error('killed')) : askOf(channel)(request, input);
    await expect(restore(ask, await loadBackup(file))).rejects.toThrow('killed');
  }

  test.each(['one host', 'voters'])(
    'with %s holds all else back, also after a restart, until it is run again',
    async (setting) => {
      const file = await backUp(await large());
      const sim = simulate();
      let members = await cluster(sim, 'abc', SETTINGS[setting]);
      await interrupt(members[0], file);
      await expect(invoice(members[1]).increment()).rejects.toEqual(coded('NOT_APPLIED', 'coterie restore'));
      await expect(backUp(members[1])).rejects.toEqual(coded('NOT_APPLIED', 'restore'));

      for (const member of members) sim.crash(member);
      members = members.map((member) => sim.restart(member));
      const early = invoice(members[1])
        .increment()
        .catch(({ code }) => code);
      for (const member of members) await member.connect(CLUSTER);
      await sim.until(() => primary(members));
      expect(await early).toMatch(/NOT_APPLIED|OUTCOME_UNKNOWN/);
      const waiting = invoice(members[2]).increment({ timeoutMs: Infinity });
      expect(await askOf(members[0])('state')).toMatchObject({ restoring: true });
      expect(await askOf(members[0])('status')).toMatchObject({ primary: true, findings: [{ check: 'restoring' }] });
      await restoreInto(members, file);
      expect([await waiting, (await members[1].registry.list('large/')).length]).toEqual([1001, 4]);
    },
  );

  test('shows a read that was under way nothing but the whole state', async () => {
    const file = await backUp(await large());
    const sim = simulate();
    const [a, b] = await cluster(sim, 'ab');
    const { pages } = await loadBackup(file);
    const begun = askOf(a)('restore', { step: 'begin', content: [] });
    await sim.until(() => a.registry.peek('restore/unfinished'));
    expect(b.registry.peek('restore/unfinished')).toBeUndefined();
    const read = invoice(b).get({ timeoutMs: Infinity });
    await askOf(a)('restore', { step: 'page', attempt: await begun, page: pages[0] });
    await restoreInto([a], file);
    expect(await read).toBe(1000);
  });

  test('leaves nothing behind when another file is restored', async () => {
    const [small] = await cluster(simulate(), 'a');
    await invoice(small).set(7);
    const [channel] = await cluster(simulate(), 'a');
    await interrupt(channel, await backUp(await large()));
    await restoreInto([channel], await backUp(small));
    expect((await channel.registry.list('')).map(({ key }) => key)).toEqual(['counter/invoice/value']);
  });

  test('can write no more once another has begun', async () => {
    const [channel] = await cluster(simulate(), 'a');
    const { pages } = await loadBackup(await backUp(await large()));
    const step = (input) => askOf(channel)('restore', input);
    const attempt = await step({ step: 'begin', content: [] });
    await step({ step: 'begin', content: [] });
    await expect(step({ step: 'page', attempt, page: pages[0] })).rejects.toEqual(coded('CONFLICT', 'Another'));
  });
});

test.each([true, false])(
  'a restored job repeats no tick that ran after the backup. It runs already: %s',
  async (early) => {
    const ticks = [];
    const job = (channel) =>
      new Cron(channel, 'job', '* * * * *', ({ scheduledAt }) => void ticks.push(+scheduledAt), { lateMs: 3_600_000 });
    const old = simulate();
    const [a] = await cluster(old, 'a');
    job(a);
    await old.advance(90_000);
    const file = await backUp(a);
    await old.advance(180_000);
    expect(ticks).toHaveLength(4);

    const sim = simulate();
    await sim.advance(old.now);
    const [b] = await cluster(sim, 'b');
    const running = early && job(b);
    await sim.advance(1000);
    await restoreInto([b], file);
    const restored = running || job(b);
    await sim.advance(60_000);
    expect([ticks.length, new Set(ticks).size, (await restored.history()).length]).toEqual([5, 5, 2]);
  },
);

test.each(['cluster', 'folder'])(
  "a domain's history and content are restored from a backup of its %s",
  async (source) => {
    const bytes = randomBytes(600_000);
    const old = new Fleet();
    await old.up('abc');
    const [page, empty] = [await old.upload(bytes), await old.upload('')];
    await old.set({ threads: 1 });
    await old.set({ page, empty });
    await old.sim.advance(5000);
    const file = newFile();
    const { a, b, c } = old.channels;
    await writeBackup(file, source === 'folder' ? backupOfFolder(realFolderOf(b)) : backupOfCluster(askOf(c, a, b)));

    const [plain] = await cluster(simulate(), 'a');
    await expect(restoreInto([plain], file)).rejects.toEqual(coded('NOT_MASTER', 'candidates'));
    const fleet = new Fleet();
    await fleet.up('abc');
    await restoreInto(Object.values(fleet.channels).reverse(), file);
    await fleet.follow('abc', 2);
    fleet.crash(fleet.masters);
    const master = await fleet.master();
    expect([master.config, master.configAt(1)]).toEqual([{ page, empty }, { threads: 1 }]);
    expect((await fleet.read(fleet.masters, page)).equals(bytes)).toBe(true);
  },
);

test('damaged content fails the backup, leaves no file, and is mended for the next', async () => {
  const fleet = new Fleet();
  await fleet.up('abc');
  const page = await fleet.upload('Hello');
  await fleet.set({ page });
  await fleet.sim.advance(5000);
  const channels = Object.values(fleet.channels);
  fleet.damage(channels[0].view.coordinator.name, page);
  const file = newFile();
  await expect(writeBackup(file, backupOfCluster(askOf(...channels)))).rejects.toEqual(coded('NO_CONTENT'));
  expect(readdirSync(dirname(file))).toEqual([]);
  await fleet.sim.advance(5000);
  expect((await loadBackup(await backUp(...channels))).head.content).toHaveLength(1);
});

describe('the file', () => {
  const fixture = join(import.meta.dirname, 'fixtures/format-1.backup');
  const load = (bytes) => {
    const file = newFile();
    writeFileSync(file, bytes);
    return loadBackup(file);
  };

  test('of format 1 is restored', async () => {
    const fleet = new Fleet();
    await fleet.up('abc');
    await restoreInto(Object.values(fleet.channels), fixture);
    await fleet.follow('abc', 1);
    expect(await invoice(fleet.channels.a).increment()).toBe(43);
    expect(`${await fleet.read('b', fleet.hosts.b.config.page)}`).toBe('Hello');
  });

  test('is refused if any byte is changed, or missing, or added', async () => {
    const bytes = readFileSync(fixture);
    const flipped = (at) => bytes.map((byte, index) => (index === at ? byte ^ 0x40 : byte));
    const places = upTo(bytes.length).filter((at) => at < 30 || at % 41 === 0 || at > bytes.length - 40);
    for (const bad of [
      ...places.flatMap((at) => [flipped(at), bytes.subarray(0, at)]),
      Buffer.concat([bytes, bytes]),
    ]) {
      await expect(load(bad)).rejects.toThrow(/damaged or cut short|is not a file that|newer format/);
    }
    await expect(load(flipped(18))).rejects.toEqual(coded('DISK', 'newer format 65', 'Upgrade'));
    await expect(loadBackup(newFile())).rejects.toEqual(coded('DISK', 'cannot be read'));
  });
});
