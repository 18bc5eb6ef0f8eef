// A listening Unix socket is the kernel's word that a process lives, paused or not.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { open, rm, symlink } from 'node:fs/promises';
import { connect, createServer } from 'node:net';
import { hasCode } from '../common/errors.ts';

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
  const path = `/tmp/coterie-${randomUUID()}`;
  await symlink(folder, path);
  return { path, release: () => rm(path, { force: true }) };
}
