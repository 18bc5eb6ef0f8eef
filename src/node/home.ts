import { randomBytes } from 'node:crypto';
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { basename, isAbsolute, join, resolve } from 'node:path';
import { CoterieError, hasCode } from '../common/errors.ts';
import { invalid } from '../common/options.ts';
import { expandHome } from '../common/paths.ts';

/** The user's own folder. It is not a temporary one, as those differ between a shell, cron and a service. */
export function homeFolder(): string {
  const path = expandHome(process.env.COTERIE_HOME?.trim() || '~/.coterie', 'COTERIE_HOME');
  // Members that start in different folders would not see each other, and would each lead.
  if (!isAbsolute(path)) throw invalid(`COTERIE_HOME takes an absolute path, not ${JSON.stringify(path)}`);
  return resolve(path);
}

/** How the name of a test's home folder begins. */
export const THROWAWAY_PREFIX = 'coterie-test-home-';

/** Tests that run side by side are meant to be separate clusters. Jest and Vitest set `NODE_ENV`. */
export function isThrowaway(home: string): boolean {
  return basename(home).startsWith(THROWAWAY_PREFIX) || process.env.NODE_ENV === 'test';
}

export function newSecret(): string {
  return randomBytes(32).toString('base64url');
}

/** The secret of channels on loopback that are given none. Only this user can read it. */
export function localSecret(home: string): string {
  const path = join(home, 'secret');
  if (!existsSync(path)) create(home, path);
  const { mode, uid } = statSync(path);
  if (process.getuid && uid !== process.getuid()) {
    throw invalid(`${path} belongs to another user (${uid}). Run all members on this host as that user`);
  }
  if (process.getuid && (mode & 0o077) !== 0) {
    throw invalid(`${path} is open to other users. Delete it, and a private one is made`);
  }
  const secret = readFileSync(path, 'utf8').trim();
  if (secret.length >= 16) return secret;
  throw invalid(`${path} must hold at least 16 characters. Delete it, and a new one is made`);
}

/** A link appears whole or not at all, so processes that start together all read the first one's secret. */
function create(home: string, path: string): void {
  const draft = `${path}.${randomBytes(8).toString('hex')}`;
  mkdirSync(home, { recursive: true, mode: 0o700 });
  writeFileSync(draft, `${newSecret()}\n`, { mode: 0o600, flush: true });
  try {
    linkSync(draft, path);
  } catch (error) {
    if (!hasCode(error, 'EEXIST')) throw error;
  } finally {
    rmSync(draft);
  }
}

export async function inHome<T>(step: (home: string) => T | Promise<T>): Promise<T> {
  const home = homeFolder();
  try {
    return await step(home);
  } catch (cause) {
    if (cause instanceof CoterieError) throw cause;
    const message = `On loopback Coterie needs the folder ${home}, or another that COTERIE_HOME names: ${(cause as Error).message}`;
    throw new CoterieError('DISK', message, { cause });
  }
}
