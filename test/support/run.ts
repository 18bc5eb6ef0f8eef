// For tests of `coterie run`: a program that is hard to stop, and that notices if an earlier run has left anything.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { temporaryFolder } from './processes.ts';

/**
 * Every process of a run inherits a lock on one file, so the kernel says whether two runs overlap. All ignore SIGTERM.
 * Beside a plain child are some that keep one tie each: the limit, the environment, the parent, the session.
 */
const STUBBORN = `
  exec 9>"$0"
  flock -n 9 || { echo overlap; exit 99; }
  trap '' TERM
  sleep 300 & a=$!
  b=$(setsid env -i sleep 300 >/dev/null & echo $!)
  ulimit -S -m unlimited
  c=$(setsid sleep 300 >/dev/null & echo $!)
  setsid env -i sleep 300 & d=$!
  e=$(env -i sleep 300 >/dev/null & echo $!)
  echo "$COTERIE_TOKEN $PPID $$ $a $b $c $d $e"
  wait`;

export const stubbornProgram = () => ['sh', '-c', STUBBORN, join(temporaryFolder(), 'lock')];

/** Waits for a wrapper to start the stubborn program for the `index`th time. */
export async function started({ lines }: { lines: string[] }, index = 0) {
  await expect.poll(() => lines[index]).toBeDefined();
  expect(lines[index]).not.toBe('overlap');
  const [token, guard, ...pids] = lines[index].split(' ').map(Number);
  expect(pids).toHaveLength(6);
  // A guard that a failed test left paused cleans up once it runs.
  onTestFinished(() => void (stateOf(guard) === 'T' && process.kill(guard, 'SIGCONT')));
  return { token, guard, pids };
}

/** As `ps` shows it; undefined if there is no such process. */
export function stateOf(pid: number) {
  try {
    return readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1)[0];
  } catch {
    return undefined;
  }
}

export const living = (pids: number[]) => pids.filter((pid) => !['Z', 'X', undefined].includes(stateOf(pid)));
