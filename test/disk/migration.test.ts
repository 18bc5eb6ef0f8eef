import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { decode } from '../../protocols/codec.ts';
import { run } from '../../src/disk/files.ts';
import { decodeLog } from '../../src/disk/format.ts';
import { LOG, openLog } from '../../src/disk/log.ts';
import { putJournal } from '../state/support.ts';
import { Rig, rethrow, seeded } from './support.ts';

const FORMAT_1 = readFileSync(new URL('../real/fixtures/voters-0.1/a/journal', import.meta.url));

/** Undefined if it has not opened within this many steps. */
function open(rig: Rig, steps?: number) {
  let opened: unknown;
  const task = openLog(rig.folder, rig.files.read(LOG), { cluster: 'fixture', name: 'a' });
  run(task, { stopped: () => false, fail: rethrow }, ({ layout, notes, records }) => {
    opened = {
      id: layout.header.id,
      history: decode(notes.get('history')),
      records: records.map((record) => Buffer.from(record).toString('hex')),
    };
  });
  rig.timers.run(steps);
  return opened;
}

function rigWithFormat1(seed: number) {
  const rig = new Rig(seeded(seed));
  putJournal(rig.files, FORMAT_1);
  return rig;
}

test('a power cut at any step of the migration from format 1 loses nothing', () => {
  const old = decodeLog(FORMAT_1, 'fixture');
  const migrated = open(rigWithFormat1(0));
  expect(migrated).toMatchObject({
    id: old.layout.header.id,
    history: { last: { configuration: { disks: [{ name: 'a' }, { name: 'b' }, { name: 'c' }] } } },
    records: old.records.map((record) => Buffer.from(record).toString('hex')),
  });

  const versions = new Set();
  for (let steps = 0, finished = false; !finished; steps++) {
    for (const seed of [1, 2, 3]) {
      const rig = rigWithFormat1(100 * steps + seed);
      finished = open(rig, steps) !== undefined;
      rig.files.crash();
      rig.timers.run();
      versions.add(decodeLog(rig.files.read(LOG), 'rig').version);
      expect(open(rig)).toEqual(migrated);
      expect(decodeLog(rig.files.read(LOG), 'rig').version).toBe(2);
    }
  }
  expect([...versions]).toEqual([1, 2]);
});

test('a power cut at any step of superseding a log leaves its records in place or set aside', () => {
  const [old, next] = [Buffer.from('old'), Buffer.from('new')];
  for (let steps = 0, finished = false; !finished; steps++) {
    for (const seed of [1, 2, 3]) {
      const rig = new Rig(seeded(100 * steps + seed));
      rig.open().append(old);
      rig.timers.run();
      rig.journal.supersede([next]);
      rig.journal.whenSynced(() => (finished = true));
      rig.timers.run(steps);
      rig.restart();
      const kept = rig.files.names.filter((name) => name.endsWith(LOG));
      expect(kept.flatMap((name) => decodeLog(rig.files.read(name), name).records.map(String))).toContain('old');
    }
  }
});
