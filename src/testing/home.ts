import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { THROWAWAY_PREFIX } from '../node/home.ts';

/** What `temporaryHome()` returns. */
export interface TemporaryHome extends Disposable {
  /** The folder that `COTERIE_HOME` now names. */
  readonly path: string;
  /** Deletes the folder, and puts `COTERIE_HOME` back. Close the channels first. */
  close(): void;
}

const open = new Set<TemporaryHome>();

function closeAll(): void {
  for (const home of open) home.close();
}

/**
 * Gives the real channels of this process, and of those that it starts, an empty home folder. So a test starts with
 * no state, and leaves none in `~/.coterie`. The folder goes when it is closed, or when the process exits.
 */
export function temporaryHome(): TemporaryHome {
  const path = mkdtempSync(join(tmpdir(), THROWAWAY_PREFIX));
  const before = process.env.COTERIE_HOME;
  const close = () => {
    if (!open.delete(home)) return;
    if (open.size === 0) process.off('exit', closeAll);
    if (process.env.COTERIE_HOME === path) {
      if (before === undefined) delete process.env.COTERIE_HOME;
      else process.env.COTERIE_HOME = before;
    }
    rmSync(path, { recursive: true, force: true, maxRetries: 5 });
  };
  const home = { path, close, [Symbol.dispose]: close };
  if (open.size === 0) process.on('exit', closeAll);
  open.add(home);
  process.env.COTERIE_HOME = path;
  return home;
}
