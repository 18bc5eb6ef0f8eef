// Real processes for tests. Those that a test starts are killed when it ends.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { onTestFinished } from 'vitest';

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'coterie-'));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/** The environment of a cluster that no other test shares. */
export function ownCluster() {
  return { COTERIE_HOME: temporaryFolder(), COTERIE_CLUSTER: `test-${randomUUID()}` };
}

/** Runs Node with these arguments. `lines` and `errors` fill with its output, and `exited` gives its code or signal. */
export function startNode(args: string[], env: Record<string, string | undefined> = {}, options = {}) {
  const child = spawn(process.execPath, args, { env: { ...process.env, ...env }, ...options });
  const [lines, errors]: string[][] = [[], []];
  createInterface(child.stdout).on('line', (line) => lines.push(line));
  createInterface(child.stderr).on('line', (line) => errors.push(line));
  const exited = new Promise((resolve) => child.once('close', (code, signal) => resolve(code ?? signal)));
  onTestFinished(() => void child.kill('SIGKILL'));
  return { child, lines, errors, exited };
}
