import { randomInt } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { ownCluster, startNode } from '../support/processes.ts';

export const MEMBER = new URL('fixtures/member.js', import.meta.url);
export const SECRET = 'the secret of the tests';
/** For commands that must not give up on a loaded machine. */
export const PATIENT = ['--timeout-ms', '60000'];

/** Real members on loopback, and the command in their environment. That of a packed package always gets a process. */
export function clusterFor(coterie, settings = {}) {
  const env = {
    ...ownCluster(),
    COTERIE_FAILURE_TIMEOUT_MS: '120000',
    COTERIE_BIND: 'loopback',
    COTERIE_MULTICAST: `239.77.${randomInt(256)}.${randomInt(1, 255)}`,
    ...settings,
  };
  const script = coterie.script?.(MEMBER) ?? fileURLToPath(MEMBER);
  const patient = (args) => (args.includes('--timeout-ms') ? args : [...args, ...PATIENT]);
  const run = (...args: string[]) => (coterie.call ?? coterie.run)(patient(args), env);
  const join = async (name: string, options = {}, more = {}) => {
    const member = startNode([script, JSON.stringify({ name, ...options })], { ...env, ...more });
    await expect.poll(() => (member.lines.includes('up') ? 'up' : member.errors.join('\n'))).toBe('up');
    return member;
  };
  return {
    env,
    join,
    run,
    json: async (...args: string[]) => (await run(...args, '--json')).json,
    start: (...args: string[]) => coterie.start(patient(args), env),
    /** One after the other, so that they are in this order. */
    async joinAll(names: Iterable<string>, options = {}) {
      const members = [];
      for (const name of names) members.push(await join(name, options));
      return members;
    },
  };
}

export const names = ({ members }) => members.map(({ name }) => name);

export async function consoleOf(cluster: ReturnType<typeof clusterFor>, ...flags: string[]) {
  const started = cluster.start('console', '--json', ...flags);
  await expect.poll(() => started.lines[0] ?? started.errors.join('\n')).toMatch(/^{"url"/);
  return { ...started, url: JSON.parse(started.lines[0]).url };
}
