import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { run } from '../../src/disk/files.ts';
import { DiskJournal } from '../../src/disk/journal.ts';
import { LOG, openLog } from '../../src/disk/log.ts';
import { openJournal } from '../../src/disk/open.ts';
import { SIMULATED_SIZES } from '../../src/testing/disk.ts';
import { SimulatedFiles } from '../../src/testing/simulated-files.ts';

export const owner = { cluster: 'shop', name: 'a' };
export const bytes = (text) => new TextEncoder().encode(text);
export const text = (value) => value && new TextDecoder().decode(value);
export const replayed = (journal) => Array.from(journal.replay(), text);
export const synced = (journal) => new Promise((resolve) => journal.whenSynced(resolve));

export function rethrow(error) {
  throw error;
}

export function seeded(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1);
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
}

export class Timers {
  now = 0;
  #queue = [];

  after = (delayMs, callback) => {
    this.#queue.push({ at: this.now + delayMs, callback });
    this.#queue.sort((a, b) => a.at - b.at);
  };

  run(count = 100_000) {
    for (let fired = 0; fired < count && this.#queue.length > 0; fired++) {
      const { at, callback } = this.#queue.shift();
      this.now = at;
      callback();
    }
  }
}

/** A journal whose files a test can reach. Opening takes virtual time too. */
export class Rig {
  timers = new Timers();
  failures = [];
  journal;

  constructor(random = seeded(0)) {
    this.files = new SimulatedFiles(random, this.timers.after);
    this.folder = { path: 'rig', files: this.files, random, ...SIMULATED_SIZES };
  }

  open(steps) {
    this.journal = undefined;
    run(openLog(this.folder, this.files.read(LOG), owner), { stopped: () => false, fail: rethrow }, (log) => {
      this.journal = new DiskJournal(this.folder, log, (error) => this.failures.push(error));
    });
    this.timers.run(steps);
    return this.journal;
  }

  restart(steps) {
    this.files.crash();
    this.timers.run();
    return this.open(steps);
  }
}

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'coterie-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function open(dataDir, options) {
  const journal = await openJournal({ dataDir, ...owner, onFailure: rethrow, ...options });
  onTestFinished(() => journal.close());
  return journal;
}
