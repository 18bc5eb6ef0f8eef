// A listening Unix socket is a lock that the kernel keeps: it takes connections while its process lives, paused or
// not, from any namespace that sees the file. Taking over a dead socket's name cannot be done atomically, so each
// starter has a name of its own. It shows its claim first and looks for others second: of two, one sees the other.
import { createHash, randomBytes } from 'node:crypto';
import { constants, link, mkdir, open, readdir, realpath, rm } from 'node:fs/promises';
import { join, parse } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasCode } from '../common/errors.ts';
import { isListening, listen, type Release, shortAlias } from '../common/unix-socket.ts';
import { folderError } from './errors.ts';

const PAUSE_MS = 10;
/** Only a starter that is paused in mid-claim makes another wait for all of these. */
const ROUNDS = 500;
/** macOS's flag for a `flock` that is taken with the open. Node passes it on, but has no name for it. */
const O_EXLOCK = 0x20;

export async function lockFolder(path: string): Promise<Release> {
  const lockOnUnix = process.platform === 'darwin' ? lockOnMac : lockBySocket;
  const release = await (process.platform === 'win32' ? lockByPipe(path) : lockOnUnix(join(path, 'lock')));
  if (!release)
    throw folderError(
      path,
      'is in use by another member. Stop it, or give each voter a folder of its own. A script beside a voter needs the option guest',
    );
  return release;
}

async function lockBySocket(folder: string): Promise<Release | undefined> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const token = randomBytes(8).toString('hex');
  const alias = await shortAlias(folder);
  let stopListening: Release | undefined;
  const release = async () => {
    await stopListening?.();
    await alias.release();
    await Promise.all(['held', 'claim'].map((kind) => rm(join(folder, `${token}.${kind}`), { force: true })));
  };
  let won = false;
  try {
    stopListening = await listen(join(alias.path, `${token}.socket`));
    won = await contend(alias.path, token);
    return won ? release : undefined;
  } finally {
    if (!won) await release();
  }
}

async function contend(folder: string, token: string): Promise<boolean> {
  const own = (kind: string) => join(folder, `${token}.${kind}`);
  let claiming = false;
  for (let round = 0; round < ROUNDS; round++) {
    const others = (await readdir(folder)).filter((name) => !name.startsWith(token));
    const alive = await Promise.all(others.map((name) => isListening(join(folder, name))));
    const living = others.filter((_, index) => alive[index]);
    if (living.some((name) => name.endsWith('.held'))) return false;

    const rivals = living.filter((name) => name.endsWith('.claim'));
    if (claiming && rivals.length === 0) {
      await link(own('socket'), own('held'));
      // A claim that was gone for a moment may be back, so only the names of dead starters go.
      const dead = others.filter((name) => !living.includes(`${parse(name).name}.socket`));
      await Promise.all(dead.map((name) => rm(join(folder, name), { force: true })));
      return true;
    }

    // The lowest token keeps its claim, so that one of the starters gets through.
    const lowest = rivals.every((name) => name > token);
    if (lowest === claiming) await sleep(PAUSE_MS);
    else if (claiming) await rm(own('claim'));
    else if (!(await tryLink(own('socket'), own('claim')))) return false;
    claiming = lowest;
  }
  return false;
}

/** False if a winner swept the socket away in the instant before it listened. */
async function tryLink(socket: string, name: string): Promise<boolean> {
  try {
    await link(socket, name);
    return true;
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return false;
    throw error;
  }
}

/** macOS refuses a call to a paused process that has too many waiting, as if it were dead. So a `flock` is taken too. */
async function lockOnMac(folder: string): Promise<Release | undefined> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  const handle = await open(folder, constants.O_RDONLY | constants.O_NONBLOCK | O_EXLOCK).catch((error) => {
    if (!hasCode(error, 'EAGAIN')) throw error;
  });
  if (!handle) return undefined;
  let release: Release | undefined;
  try {
    release = await lockBySocket(folder);
    return release && (async () => release?.().finally(() => handle.close()));
  } finally {
    if (!release) await handle.close();
  }
}

/** A named pipe goes with its process, so on Windows one name for each folder will do. */
async function lockByPipe(path: string): Promise<Release | undefined> {
  const hash = createHash('sha256').update(await realpath(path));
  try {
    return await listen(`\\\\.\\pipe\\coterie-${hash.digest('hex')}`);
  } catch (error) {
    if (hasCode(error, 'EADDRINUSE')) return undefined;
    throw error;
  }
}
