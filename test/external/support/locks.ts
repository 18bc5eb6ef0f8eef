import { once } from 'node:events';
import { expect, onTestFinished } from 'vitest';
import { DatabaseLock } from '../../../src/postgres/index.ts';
import { sql } from './postgres.ts';

/** For tests that wait leases out, and hold however often a busy machine makes a master lose its term. */
export const SHORT_MS = 400;
/** No test could wait this out, so a takeover under it was a handover. */
export const ENDLESS_MS = 3_600_000;

export const ended = async (term) => void (term.signal.aborted || (await once(term.signal, 'abort')));

/** The instances of one test. Each new term is checked: nobody else is master, and the token has risen. */
export function instances(url: string) {
  const locks: DatabaseLock[] = [];
  const faults: string[] = [];
  const warnings: string[] = [];
  const logger = { debug() {}, info() {}, warn: (_, message) => warnings.push(message), error() {} };
  const group = {
    lastToken: 0,
    warnings,
    open(options = {}) {
      const lock = new DatabaseLock({ url, leaseMs: SHORT_MS, name: `node${locks.length + 1}`, logger, ...options });
      locks.push(lock);
      return lock;
    },
    acquire(lock: DatabaseLock, options = {}) {
      const acquired = lock.acquire(options).then((term) => {
        if (locks.some((other) => other !== lock && other.isLeader)) faults.push(`two masters at ${term.token}`);
        if (term.token <= group.lastToken) faults.push(`token ${term.token} after ${group.lastToken}`);
        group.lastToken = term.token;
        return term;
      });
      // A standby that is still waiting when the test ends is rejected.
      acquired.catch(() => {});
      return acquired;
    },
    /** Leaves the lock released, so that an instance with any lease gets it at once. */
    async prime(clusterName = 'default') {
      // On a busy machine a short term may lapse before it is released.
      for (let tries = 0; tries < 20; tries++) {
        const first = group.open({ clusterName });
        await group.acquire(first);
        await first.close();
        const free = await sql(url.trim(), 'SELECT cluster_name FROM coterie_lock WHERE holder IS NULL');
        if (free.some((row) => row.cluster_name === clusterName)) return;
      }
      throw new Error('close() never released the lock');
    },
  };
  onTestFinished(async () => {
    await Promise.all(locks.map((lock) => lock.close()));
    expect(faults).toEqual([]);
  });
  return group;
}
