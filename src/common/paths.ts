import { homedir } from 'node:os';

/** A shell does this, but an env file or a service manager does not. */
export function expandHome(path: string): string {
  return path.replace(/^~(?=$|[/\\])/, () => homedir());
}
