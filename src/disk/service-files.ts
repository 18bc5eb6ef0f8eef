import { resolve } from 'node:path';
import type { Files } from './files.ts';
import { RealFiles } from './real-files.ts';

const simulated = new WeakMap<object, Files>();

/** The files of a channel's data folder, for a service that keeps some beside the journal. */
export function filesOf(channel: object, dataDir: string): Files {
  return simulated.get(channel) ?? new RealFiles(resolve(dataDir));
}

/** For the simulator, whose virtual time would race past real files. */
export function simulateFilesOf(channel: object, files: Files): void {
  simulated.set(channel, files);
}
