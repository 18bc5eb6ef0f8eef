// Each runbook of docs/recovery.md, step by step.
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { backupOfFolder } from '../../src/client/backup.ts';
import { writeBackup } from '../../src/disk/backup-file.ts';
import { filesOf } from '../../src/disk/service-files.ts';
import { clearState } from '../../src/operator/restore.ts';
import { CLUSTER, cluster, LAN, primary, recordingLogger, simulate, together } from '../support/cluster.ts';
import { coded } from '../support/errors.ts';
import { TIMEOUT_MS, withVoters } from '../support/stage.ts';
import { backUp, invoice, newFile, putJournal, realFolderOf, restoreInto } from './support.ts';

/** Three voters, whose counter is at 1,000. */
async function voters() {
  const sim = simulate();
  const logger = recordingLogger();
  const [a, b, c] = await cluster(sim, 'abc', (name) => ({ ...withVoters('abc')(name), logger }));
  const members = { a, b, c };
  const some = (names: string) => [...names].map((name) => members[name]);
  const untilVoting = (names: string) =>
    sim.until(
      () =>
        primary(some(names)) &&
        some(names)[0]
          .status()
          .voters.filter(({ voting }) => voting).length === names.length,
    );
  await untilVoting('abc');
  await invoice(a).set(1000);
  await sim.advance(100);
  return {
    sim,
    members,
    some,
    untilVoting,
    errors: () => logger.lines.filter(({ level }) => level === 'error'),
    stop: (names: string) => some(names).map((member) => sim.crash(member, { silent: true })),
    async start(names: string, options = {}) {
      for (const name of names) members[name] = sim.restart(members[name], options);
      await Promise.all(some(names).map((member) => member.connect(CLUSTER)));
    },
  };
}

async function backUpFolder(folder: string) {
  const file = newFile();
  await writeBackup(file, backupOfFolder(folder));
  return file;
}

test('one disk is lost', async () => {
  const { members, start, stop, untilVoting, errors } = await voters();
  await start('a', { wipe: true });
  await untilVoting('abc');
  stop('b');
  expect([await invoice(members.a).increment(), errors()]).toEqual([1001, []]);
});

describe('most disks are lost', () => {
  test('and the voter that is left is forced', async () => {
    const { sim, members, some, start, stop, untilVoting } = await voters();
    stop('ab');
    await sim.advance(3 * TIMEOUT_MS);
    await start('ab', { wipe: true });
    await sim.advance(3 * TIMEOUT_MS);
    expect([together(some('abc')), members.a.lease]).toEqual([true, undefined]);
    await members.c.admin.forcePrimary();
    await untilVoting('abc');
    expect(await invoice(members.a).increment()).toBe(1001);
  });

  test.each([true, false])(
    'and the empty ones start first, so the last copy is set aside. It was running: %s',
    async (running) => {
      const { sim, members, some, start, stop, untilVoting, errors } = await voters();
      stop(running ? 'ab' : 'abc');
      sim.partition(some('ab'), some('c'));
      await start('ab', { wipe: true });
      expect(await invoice(members.a).increment()).toBe(1);
      sim.heal();
      if (!running) await start('c');
      await untilVoting('abc');
      expect(errors()).toMatchObject([
        { message: expect.stringMatching(/coterie backup FILE --from simulated.superseded/) },
      ]);

      const file = await backUpFolder(join(realFolderOf(members.c), errors()[0].folder.slice('simulated'.length)));
      stop('abc');
      await start('abc', { wipe: true });
      await untilVoting('abc');
      await restoreInto(some('abc'), file);
      expect(await invoice(members.b).increment()).toBe(1001);
    },
  );

  test('and a voter comes back with writes that the forced one lacks, which are set aside', async () => {
    const { sim, members, some, start, stop, errors } = await voters();
    stop('c');
    await invoice(members.a).set(2000);
    stop('ab');
    await start('c');
    await members.c.admin.forcePrimary();
    await start('a');
    await sim.until(() => primary(some('ac')) && errors().length > 0);
    const file = await backUpFolder(join(realFolderOf(members.a), errors()[0].folder.slice('simulated'.length)));
    const [next] = await cluster(simulate(), 'a');
    await restoreInto([next], file);
    expect([await invoice(members.a).get(), await invoice(next).get()]).toEqual([1000, 2000]);
  });
});

test('all disks are lost', async () => {
  const { members, some, start, stop, untilVoting } = await voters();
  const file = await backUp(members.b);
  await invoice(members.a).add(5);
  stop('abc');
  await start('abc', { wipe: true });
  await untilVoting('abc');
  await restoreInto(some('abc'), file);
  stop('abc');
  await start('abc');
  expect(await invoice(members.c).add(100)).toBe(1100);
});

describe('a voter is started from an old copy', () => {
  test('and catches up, where another knows a later view', async () => {
    const { members, start, stop, untilVoting } = await voters();
    const files = filesOf(members.a, 'data');
    const old = files.read('journal');
    await start('c');
    await untilVoting('abc');
    await invoice(members.a).set(2000);
    stop('a');
    putJournal(files, old);
    await start('a');
    await untilVoting('abc');
    expect(await invoice(members.a).get()).toBe(2000);
  });

  test('and outvotes the one that has the last writes, whose folder is then restored', async () => {
    const { sim, members, some, start, stop, untilVoting } = await voters();
    const files = filesOf(members.a, 'data');
    const old = files.read('journal');
    stop('c');
    await invoice(members.a).set(2000);
    await invoice(members.a).increment();
    stop('ab');
    putJournal(files, old);
    await start('ac');
    expect(await invoice(members.a).increment()).toBe(1001);

    const b = sim.restart(members.b);
    const closed = new Promise((resolve) => b.once('close', resolve));
    b.connect(CLUSTER).catch(() => {});
    expect(await sim.run(closed)).toEqual(coded('DIVERGED'));
    const file = await backUpFolder(realFolderOf(b));
    stop('ac');
    await start('abc', { wipe: true });
    await untilVoting('abc');
    await restoreInto(some('abc'), file);
    expect(await invoice(members.c).increment()).toBe(2002);
  });
});

test('the database is restored to an earlier time', async () => {
  const sim = simulate();
  const options = (database: string) => ({ ...LAN, database: `postgres://db/${database}` });
  const [earlier] = await cluster(sim, 'a', options('restored'));
  await invoice(earlier).set(500);
  await earlier.registry.put('deleted since', 1);
  await earlier.close();
  const members = await cluster(sim, 'ab', options('live'));
  await invoice(members[0]).set(1000);

  const file = await backUp(members[0]);
  const { signal } = new AbortController();
  await expect(clearState(members[0], signal)).rejects.toEqual(coded('NOT_APPLIED', 'members run'));
  for (const member of members) await member.close();
  const [command] = await cluster(sim, 'x', { ...options('restored'), guest: true });
  await expect(restoreInto([command], file)).rejects.toEqual(coded('CONFLICT'));
  expect(await clearState(command, signal)).toBe(true);
  await restoreInto([command], file);
  await command.close();
  const [a] = await cluster(sim, 'ab', options('restored'));
  expect([await invoice(a).increment(), await a.registry.get('deleted since')]).toEqual([1001, undefined]);
});
