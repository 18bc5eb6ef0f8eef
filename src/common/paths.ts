import { homedir } from 'node:os';
import { invalid } from './options.ts';

/** A shell does this, but an env file or a service manager does not. `setting` is what gave the path. */
export function expandHome(path: string, setting = 'it'): string {
  return path.replace(/^~(?=$|[/\\])/, () => {
    const home = userHome();
    if (home) return home;
    throw invalid(`This user has no home folder, so ${path} cannot be found. Set ${setting} to an absolute path`);
  });
}

/** A container may run under a user id that has neither HOME nor an entry in passwd. */
function userHome(): string | undefined {
  try {
    return homedir();
  } catch {
    return undefined;
  }
}
