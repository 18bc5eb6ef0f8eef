// What `status --database` and `doctor --database` show: the locks of `DatabaseLock` and `coterie run --database`.
import type { Command } from 'commander';
import { usageError } from '../common/errors.ts';
import { invalid } from '../common/options.ts';
import type { LockReport } from '../postgres/inspect.ts';
import { DEFAULT_TIMEOUT_MS, type Flags } from './flags.ts';
import { table } from './output.ts';

export type LockFlags = Flags & { database?: boolean; table?: string };

const NO_LOCKS = 'No lock has been used in this table';

/** The URL that `--database` stands for. */
export function lockUrl(): string {
  const url = process.env.COTERIE_DATABASE_URL?.trim() || process.env.DATABASE_URL?.trim();
  if (!url) throw invalid('--database takes its URL from COTERIE_DATABASE_URL or DATABASE_URL, and neither is set');
  return url;
}

export function withLockFlags(command: Command): Command {
  return command
    .option('--database', 'look at the locks in PostgreSQL (COTERIE_DATABASE_URL), and at no cluster')
    .option('--table <name>', 'the table of --database');
}

/** Undefined without `--database`. */
export async function readLocks(flags: LockFlags): Promise<LockReport[] | undefined> {
  if (!flags.database && flags.table !== undefined) throw usageError('--table goes only with --database');
  if (!flags.database) return undefined;
  const { inspectLocks } = await import('../postgres/inspect.ts');
  return inspectLocks(lockUrl(), flags.table, flags.timeoutMs ?? DEFAULT_TIMEOUT_MS);
}

export function lockTable(locks: readonly LockReport[]): string[] {
  if (locks.length === 0) return [NO_LOCKS];
  return table([
    ['LOCK', 'STATE', 'HOLDER', 'TOKEN', 'LEASE'],
    ...locks.map(({ clusterName, state, holder, token, leaseMs }) => [
      clusterName,
      state,
      holder,
      token,
      `${leaseMs} ms`,
    ]),
  ]);
}

export function lockFindings(locks: readonly LockReport[]) {
  const check = 'primary';
  if (locks.length === 0)
    return [{ check, level: 'problem', message: NO_LOCKS, help: 'Check the URL and --table.' } as const];
  // Beside one that is held, a free lock may just be out of use.
  const ifFree = locks.some(({ state }) => state === 'held') ? 'warning' : 'problem';
  return locks.map(({ clusterName, state, holder }) => {
    const lock = `The lock ${clusterName}`;
    if (state === 'held') return { check, level: 'ok', message: `${lock} is held by ${holder}` } as const;
    const help = 'Start an instance, if one should be running.';
    if (state === 'free') return { check, level: ifFree, message: `${lock} is free`, help } as const;
    return {
      check,
      level: 'problem',
      message: `${lock} is not renewed by ${holder}, and no standby has it`,
      help,
    } as const;
  });
}
