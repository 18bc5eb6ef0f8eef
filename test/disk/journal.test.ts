import { expect, test, vi } from 'vitest';
import { decodeLog } from '../../src/disk/format.ts';
import { SimulatedDisk } from '../../src/testing/disk.ts';
import { bytes, owner, Rig, replayed, rethrow, seeded, Timers, text } from './support.ts';

const many = (count) => Array.from({ length: count }, (_, index) => bytes(`record ${index}`));

test('a crash at any point, in recovery too, leaves a prefix of the writes with all that were acknowledged', () => {
  const seen = { lost: 0, keptUnacknowledged: 0 };
  for (let seed = 0; seed < 1500; seed++) {
    const random = seeded(seed);
    const below = (limit) => Math.floor(random() * limit);
    const rig = new Rig(random);
    let journal = rig.open(below(20)) ?? rig.restart();
    const { id } = journal;
    let state = { records: [], note: undefined };
    let serial = 0;
    const fresh = () => `${serial++}`.padEnd(below(120), '.');

    for (let life = 0; life < 5; life++) {
      const states = [JSON.stringify(state)];
      let acknowledged = 0;
      for (let writes = below(25); writes > 0; writes--) {
        const choice = random();
        if (choice < 0.6) {
          state.records.push(fresh());
          journal.append(bytes(state.records.at(-1)));
        } else if (choice < 0.8) {
          state.note = fresh();
          journal.note('vote', bytes(state.note));
        } else if (choice < 0.9) {
          state.records = Array.from({ length: below(10) }, fresh);
          journal.rewrite(state.records.map(bytes));
        } else {
          journal.compact(state.records.map(bytes));
        }
        const index = states.push(JSON.stringify(state)) - 1;
        journal.whenSynced(() => {
          if (index !== ++acknowledged) throw new Error(`Seed ${seed}: acknowledged out of order`);
        });
        rig.timers.run(below(12));
      }
      if (random() < 0.3) {
        rig.timers.run();
        expect(acknowledged, `seed ${seed}`).toBe(states.length - 1);
      }
      if (random() < 0.2) {
        journal.finish(() => {});
        rig.timers.run(below(6));
      }
      journal = rig.restart(below(6)) ?? rig.restart();
      state = { records: replayed(journal), note: text(journal.recall('vote')) };
      const reached = states.lastIndexOf(JSON.stringify(state));
      expect(reached, `seed ${seed}`).toBeGreaterThanOrEqual(acknowledged);
      expect(journal.id).toBe(id);
      if (reached < states.length - 1) seen.lost++;
      if (reached > acknowledged) seen.keptUnacknowledged++;
    }
  }
  expect(Math.min(...Object.values(seen))).toBeGreaterThan(100);
});

test('damage before the last write is refused or harmless, wherever it is', () => {
  const rig = new Rig();
  const journal = rig.open();
  journal.rewrite(many(30));
  for (const record of many(5)) {
    journal.append(record);
    rig.timers.run();
  }
  const lastStart = rig.files.read('journal').length;
  journal.append(bytes('last'));
  rig.timers.run();
  const log = rig.files.read('journal');
  const outcome = (damaged) => {
    try {
      return decodeLog(damaged, 'rig').records.length;
    } catch (error) {
      return error.code;
    }
  };
  const marksEnd = Math.max(...decodeLog(log, 'rig').layout.slots) + 32;
  for (let position = 0; position < lastStart; position++) {
    const flipped = Buffer.from(log);
    flipped[position] ^= 0x10;
    const harmless = log[position] === 0 || position < marksEnd;
    expect(harmless ? ['DISK', 36] : ['DISK']).toContain(outcome(flipped));
    const onlyPaddingFollows = !log.subarray(position, lastStart).some(Boolean);
    if (onlyPaddingFollows) continue;
    expect(outcome(log.subarray(0, position))).toBe('DISK');
    expect(outcome(Buffer.from(log).fill(0, position))).toBe('DISK');
  }
});

test('the writes of one turn share a sync, and so do those made while it runs', () => {
  const rig = new Rig();
  const journal = rig.open();
  const sync = vi.spyOn(rig.files, 'sync');
  for (const record of many(10)) journal.append(record);
  rig.timers.run(1);
  for (const record of many(3)) {
    journal.append(record);
    rig.timers.run(1);
  }
  rig.timers.run();
  expect(sync).toHaveBeenCalledTimes(2);
  expect(replayed(rig.restart())).toHaveLength(13);
});

test('callbacks keep their order when one adds another or throws', () => {
  const rig = new Rig();
  const journal = rig.open();
  const calls = [];
  journal.whenSynced(() => calls.push('idle'));
  expect(calls).toEqual(['idle']);
  journal.append(bytes('x'));
  journal.whenSynced(() => journal.whenSynced(() => calls.push('nested')));
  journal.whenSynced(() => rethrow(new Error('listener')));
  journal.whenSynced(() => calls.push('third'));
  expect(() => rig.timers.run()).toThrow('listener');
  rig.timers.run();
  expect(calls).toEqual(['idle', 'third', 'nested']);
});

test.each([
  ['rewrite', true],
  ['compact', false],
])('%s reads its records bit by bit; later writes wait: %s', (method, waits) => {
  const rig = new Rig();
  const journal = rig.open();
  let read = 0;
  let readWhenAcknowledged = 0;
  function* records() {
    for (; read < 1000; read++) yield new Uint8Array(100);
  }
  journal[method](records());
  journal.append(bytes('after'));
  journal.whenSynced(() => (readWhenAcknowledged = read));
  // Slow writes, so that the snapshot takes longer than a sync.
  rig.files.after = (delayMs, callback) => rig.timers.after(delayMs + 1, callback);
  rig.timers.run(10);
  expect(read).toBeLessThan(30);
  rig.timers.run();
  expect(readWhenAcknowledged).toBeGreaterThan(0);
  expect(readWhenAcknowledged === 1000).toBe(waits);
  expect(replayed(rig.restart()).indexOf('after')).toBe(1000);
});

test('the size follows the state, across restarts', () => {
  const rig = new Rig();
  let journal = rig.open();
  let rewrites = 0;
  for (let index = 0; index < 1000; index++) {
    journal.append(bytes('change'));
    if (journal.overgrown) {
      rewrites++;
      journal.rewrite([new Uint8Array(3000)]);
      expect(journal.overgrown).toBe(false);
    }
    rig.timers.run();
    if (index % 7 === 0) journal = rig.restart();
    expect(rig.files.read('journal').length).toBeLessThan(7000);
  }
  expect(rewrites).toBeLessThan(15);
});

test.each(['create', 'write', 'sync', 'rename', 'syncFolder'])('a failed %s stops everything', (operation) => {
  const rig = new Rig();
  const journal = rig.open();
  const acknowledge = vi.fn();
  rig.files[operation] = (...parameters) => rig.timers.after(0, () => parameters.at(-1)(new Error('EIO')));
  journal.compact([]);
  journal.append(bytes('beside'));
  journal.rewrite(many(3));
  journal.whenSynced(acknowledge);
  rig.timers.run();
  const write = vi.spyOn(rig.files, 'write');
  const finished = vi.fn();
  journal.append(bytes('later'));
  journal.whenSynced(acknowledge);
  journal.finish(finished);
  rig.timers.run();
  expect(rig.failures).toMatchObject([{ code: 'DISK', message: expect.stringContaining('EIO') }]);
  expect([write, acknowledge, finished].map((spy) => spy.mock.calls.length)).toEqual([0, 0, 1]);
});

test('records that throw fail the journal, and leave the old log', () => {
  const rig = new Rig();
  const journal = rig.open();
  journal.append(bytes('old'));
  journal.rewrite({ [Symbol.iterator]: () => rethrow(new Error('no snapshot')) });
  rig.timers.run();
  expect(rig.failures).toHaveLength(1);
  expect(replayed(rig.restart())).toEqual(['old']);
});

test('a simulated disk repeats itself, is locked while open, and silences a crashed journal', () => {
  const live = (seed) => {
    const timers = new Timers();
    const disk = new SimulatedDisk(seeded(seed));
    const options = { ...owner, after: timers.after, onFailure: rethrow };
    const journal = disk.open(options);
    expect(() => disk.open(options)).toThrow('in use');
    journal.append(bytes('kept'));
    timers.run();
    journal.append(bytes('torn'));
    journal.whenSynced(() => expect.unreachable());
    timers.run(3);
    disk.crash();
    expect(() => disk.open({ ...options, name: 'b' })).toThrow('belongs to "a"');
    const next = disk.open(options);
    journal.append(bytes('late'));
    timers.run();
    expect(next.id).toBe(journal.id);
    return { id: next.id, now: timers.now, records: replayed(next).join(), again: replayed(next) };
  };
  const lives = Array.from({ length: 30 }, (_, seed) => live(seed));
  expect(live(3)).toEqual({ ...lives[3], again: [] });
  expect(new Set(lives.map(({ id }) => id)).size).toBe(30);
  expect(new Set(lives.map(({ records }) => records))).toEqual(new Set(['kept', 'kept,torn']));
});
