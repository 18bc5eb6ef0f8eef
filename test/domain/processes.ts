// A domain of real processes.
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { ownCluster, startNode, temporaryFolder } from '../support/processes.ts';
import { TOKEN } from './real.ts';

export function processDomain() {
  const env = { ...ownCluster(), COTERIE_FAILURE_TIMEOUT_MS: '30000', COTERIE_DOMAIN_TOKEN: TOKEN };
  const folder = temporaryFolder();
  const script = fileURLToPath(new URL('host.js', import.meta.url));
  const start = (name: string, options) => {
    const channel = { name, voters: ['a', 'b', 'c'], dataDir: join(folder, name) };
    const node = startNode([script, JSON.stringify(channel), JSON.stringify(options)], env);
    /** Waits for the host to be ready. */
    const report = async () => {
      await expect.poll(() => node.lines.length).toBeGreaterThan(0);
      const before = node.lines.length;
      node.child.stdin.write('\n');
      await expect.poll(() => node.lines.length).toBeGreaterThan(before);
      return JSON.parse(node.lines.at(-1));
    };
    return { ...node, name, report };
  };
  return { env, folder, start };
}
