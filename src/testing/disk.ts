import type { Journal } from '../../protocols/host.ts';
import type { CoterieError } from '../common/errors.ts';
import type { Logger } from '../common/logger.ts';
import { asDiskError, folderError, reportSetAside } from '../disk/errors.ts';
import { run } from '../disk/files.ts';
import { DiskJournal } from '../disk/journal.ts';
import { type Folder, LOG, type Owner, openLog } from '../disk/log.ts';
import { type After, SECTOR_BYTES, SimulatedFiles } from './simulated-files.ts';

/** Small, so that a short run has rewrites, and each takes several turns. */
export const SIMULATED_SIZES = { sectorBytes: SECTOR_BYTES, chunkBytes: 256, slackBytes: 1024 };

export interface SimulatedJournalOptions extends Owner {
  /** The timer of the process that opens the journal. */
  after: After;
  logger: Logger;
  onFailure(error: CoterieError): void;
}

const atOnce: After = (_delayMs, callback) => callback();

/** A voter's data folder on virtual time. It runs the same journal as a real one. */
export class SimulatedDisk {
  /** The journal's, and those that services keep beside it. */
  readonly files: SimulatedFiles;
  readonly #folder: Folder;
  #journal: DiskJournal | undefined;

  constructor(random: () => number) {
    this.files = new SimulatedFiles(random, atOnce);
    this.#folder = { path: 'simulated', files: this.files, random, ...SIMULATED_SIZES };
  }

  /** The disk is then locked until `crash`. */
  open(options: SimulatedJournalOptions): Journal {
    const { path } = this.#folder;
    const folder = { ...this.#folder, onSetAside: (name: string) => reportSetAside(options.logger, path, name) };
    if (this.#journal) throw folderError(folder.path, 'is in use by another member');
    let failure: unknown;
    this.files.after = atOnce;
    run(
      openLog(folder, this.files.read(LOG), options),
      { stopped: () => false, fail: (error) => (failure = error) },
      (log) => (this.#journal = new DiskJournal(folder, log, options.onFailure)),
    );
    if (!this.#journal) throw asDiskError(folder.path, failure);
    this.files.after = (delayMs, callback) => options.after(delayMs, callback);
    return this.#journal;
  }

  /** Cuts the power: unsynced writes are lost or torn, and the open journal does nothing more. */
  crash(): void {
    this.#journal?.stop();
    this.#journal = undefined;
    this.files.crash();
  }
}
