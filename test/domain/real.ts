// Hosts on real sockets and files, in the test's own process.
import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { DomainHost, type DomainOptions } from '../../src/domain/index.ts';
import { Channel } from '../../src/index.ts';
import { recordingLogger } from '../support/cluster.ts';
import { ownCluster, temporaryFolder } from '../support/processes.ts';

export const TOKEN = 'a-token-for-the-tests';

export function realDomain(voters: string[], { cluster = '', failureTimeoutMs = 30_000 } = {}) {
  const env = ownCluster();
  const folder = temporaryFolder();
  vi.stubEnv('COTERIE_HOME', env.COTERIE_HOME);
  onTestFinished(() => void vi.unstubAllEnvs());
  const start = (name: string, options: DomainOptions = {}) => {
    const logger = recordingLogger();
    const channel = new Channel({ name, voters, dataDir: join(folder, name), failureTimeoutMs, logger });
    const host = new DomainHost(channel, options);
    onTestFinished(() => channel.close());
    channel.connect(cluster || env.COTERIE_CLUSTER).catch(() => {});
    return Object.assign(host, { stopAll: () => channel.close(), logs: logger.lines });
  };
  return { env, folder, start };
}

export async function masterOf<Host extends DomainHost>(hosts: Host[]) {
  await expect.poll(() => hosts.some(({ isMaster }) => isMaster)).toBe(true);
  return hosts.find(({ isMaster }) => isMaster);
}

export async function call(url: string, { headers, ...options }: RequestInit = {}) {
  const response = await fetch(url, { ...options, headers: { authorization: `Bearer ${TOKEN}`, ...headers } });
  const text = await response.text();
  const isJson = response.headers.get('content-type') === 'application/json';
  return { status: response.status, etag: response.headers.get('etag'), body: isJson ? JSON.parse(text) : text };
}
