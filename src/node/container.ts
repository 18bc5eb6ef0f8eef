import { readFileSync } from 'node:fs';

/** Command lines that only start one program and wait for it: an init for containers, a package manager, `sh -c`. */
const LAUNCHER =
  /^(\S*\/)?(tini\S*|(docker|podman|dumb)-init|catatonit|np[mx]|(ba|da|a)?sh -c|node \S*\/(yarn|pnpm)[.\w]*)( |$)/;

/**
 * Whether this is what a container was started for: process 1, or below it with only launchers between. What a
 * developer starts is below a shell, a test runner or `docker exec`.
 */
export function isContainerMain(pid = process.pid, proc = '/proc'): boolean {
  if (pid === 1) return true;
  try {
    const parent = Number(/^PPid:\s*(\d+)/m.exec(readFileSync(`${proc}/${pid}/status`, 'utf8'))?.[1]);
    const command = readFileSync(`${proc}/${parent}/cmdline`, 'utf8').replaceAll('\0', ' ');
    return LAUNCHER.test(command) && isContainerMain(parent, proc);
  } catch {
    // This is not Linux, or the parent is outside the container.
    return false;
  }
}
