// A listening Unix socket is the kernel's word that a process lives, paused or not.

import { once } from 'node:events';
import { readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { open, rm, symlink } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { basename } from 'node:path';
import { hasCode } from './errors.ts';
import { newId } from './ids.ts';

export type Release = () => Promise<void>;

export async function isListening(path: string): Promise<boolean> {
  const socket = connect(path);
  try {
    await once(socket, 'connect');
    return true;
  } catch (error) {
    if (hasCode(error, 'ECONNREFUSED', 'ENOENT', 'ENOTSOCK')) return false;
    // The backlog of a paused process fills up, and a reset proves no death.
    if (hasCode(error, 'EAGAIN', 'ECONNRESET')) return true;
    throw error;
  } finally {
    socket.destroy();
  }
}

export async function listen(path: string): Promise<Release> {
  const server = createServer((socket) => socket.destroy()).unref();
  // Without `exclusive`, the primary of a `node:cluster` worker would own the socket.
  await once(server.listen({ path, exclusive: true }), 'listening');
  // A connection that cannot be accepted does not stop the socket from listening.
  server.on('error', () => {});
  return () => new Promise((resolve) => server.close(() => resolve()));
}

/** The path of a socket has room for about 100 bytes. */
export async function shortAlias(folder: string): Promise<{ path: string; release: Release }> {
  if (process.platform === 'linux') {
    const handle = await open(folder, 'r');
    return { path: `/proc/self/fd/${handle.fd}`, release: () => handle.close() };
  }
  const path = `/tmp/coterie-${newId()}`;
  await symlink(folder, path);
  return { path, release: () => rm(path, { force: true }) };
}

/** On Linux: the sockets of this network namespace that were made with such a name, also if their files are gone. */
export function socketsNamed(prefix: string): { name: string; inode: string }[] {
  return readFileSync('/proc/self/net/unix', 'utf8')
    .split('\n')
    .flatMap((line) => {
      const [inode = '', path = ''] = line.split(/ +/).slice(6);
      const name = basename(path);
      return name.startsWith(prefix) ? [{ name, inode }] : [];
    });
}

/** On Linux: whether a process of this user holds the socket. Other users can make one of any name. */
export function holdsSocket(pid: number, inode: string): boolean {
  const descriptors = `/proc/${pid}/fd`;
  const own = unlessGone(() => statSync(`/proc/${pid}`).uid) === process.geteuid?.();
  const numbers = (own && unlessGone(() => readdirSync(descriptors))) || [];
  return numbers.some((number) => unlessGone(() => readlinkSync(`${descriptors}/${number}`)) === `socket:[${inode}]`);
}

function unlessGone<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ESRCH')) return undefined;
    throw error;
  }
}
