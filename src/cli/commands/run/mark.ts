// A mark is a number that all processes of one run inherit, so that they can be found wherever they go.
import { randomInt } from 'node:crypto';
import { existsSync } from 'node:fs';

const VARIABLE = 'COTERIE_RUN_MARKS';
const SHELL = '/bin/sh';

/** The files in /proc/PID that show it. */
export const MARKED_FILES = ['limits', 'environ'];

/** Sixteen digits, and a whole number of kibibytes. */
export function newMark(): string {
  return `${1024 * randomInt(2 ** 41, 2 ** 43)}`;
}

/** The marks of enclosing runs stay. */
export function markedEnvironment(env: NodeJS.ProcessEnv, mark: string): NodeJS.ProcessEnv {
  return { ...env, [VARIABLE]: `${env[VARIABLE] ?? ''} ${mark}`.trim() };
}

/** Daemons clear or overwrite their environment. So the mark is also the limit on resident memory, which Linux ignores. */
export function markedCommand(file: string, args: string[], mark: string): [file: string, args: string[]] {
  if (process.platform !== 'linux' || !existsSync(SHELL)) return [file, args];
  return [SHELL, ['-c', `ulimit -S -m ${Number(mark) / 1024} 2>/dev/null; exec "$@"`, 'sh', file, ...args]];
}
