import type { Command } from 'commander';
import { wholeNumber } from '../../../client/words.ts';
import { usageError } from '../../../common/errors.ts';
import { A_NAME, readName } from '../../../common/names.ts';
import { type Flags, joiningCommand } from '../../flags.ts';
import { programEnvironment, readPassed } from './environment.ts';

const DEFAULT_GRACE_MS = 5000;

export interface RunFlags extends Flags {
  graceMs?: number;
  once?: boolean;
  cron?: string;
  timezone?: string;
  database?: boolean;
  table?: string;
  leaseMs?: number;
  passEnv?: string[];
}

export function addRun(program: Command): void {
  joiningCommand(program, 'run <name> <command...>', {
    summary: 'Keep a program running on exactly one host',
    details: 'Run the same line on each host. The program finds its fencing token in COTERIE_TOKEN.',
    examples: [
      'coterie run worker --cluster orders -- ./worker.sh',
      "coterie run backup --cluster orders --cron '0 3 * * *' --timezone UTC -- ./backup.sh",
      'coterie run --once migrate --cluster orders -- ./migrate.sh',
      'COTERIE_DATABASE_URL=postgres://db/shop coterie run worker --database -- ./worker.sh',
    ],
  })
    .usage('<name> [options] -- <command...>')
    .option(
      '--grace-ms <ms>',
      `how long the program has to stop before it is killed (default: ${DEFAULT_GRACE_MS})`,
      (text) => wholeNumber(text, '--grace-ms', 0),
    )
    .option(
      '--pass-env <names>',
      'give the program COTERIE_SECRET or the database URL, which it does not inherit',
      readPassed,
    )
    .option('--once', 'wait for the lock of this name, run the program under it, and exit with its code')
    .option('--cron <pattern>', 'run it once in the cluster for each tick')
    .option('--timezone <zone>', 'the time zone of --cron')
    .option('--database', 'use a lock in PostgreSQL (COTERIE_DATABASE_URL), and no cluster')
    .option('--table <name>', 'the table of --database')
    .option('--lease-ms <ms>', 'the longest outage that --database rides out', (text) =>
      wholeNumber(text, '--lease-ms', 100, 3_600_000),
    )
    .action(run);
}

async function run(given: string, command: string[], flags: RunFlags): Promise<void> {
  const name = readName(given);
  const [file, ...args] = command;
  if (name === undefined) throw usageError(`run takes ${A_NAME}`);
  // Without the dashes, the program's flags would be taken for ours.
  if (!file || process.argv.at(-command.length - 1) !== '--') {
    throw usageError('Put -- before the program: coterie run NAME [options] -- COMMAND');
  }
  checkFlags(flags);
  if (process.platform === 'win32') throw usageError('run needs process groups, which Windows does not have');

  const { Wrapper } = await import('./wrapper.ts');
  const { graceMs = DEFAULT_GRACE_MS, json = false } = flags;
  const env = programEnvironment(process.env, flags);
  const wrapper = new Wrapper(name, { file, args, env, graceMs }, json);
  if (flags.database) await (await import('./with-database.ts')).runWithDatabase(wrapper, { ...flags, graceMs });
  else await (await import('./in-cluster.ts')).runInCluster(wrapper, flags);
}

function checkFlags({ once, cron, timezone, database, table, leaseMs }: RunFlags): void {
  if (database && cron !== undefined) {
    throw usageError('--cron needs a cluster. Leave out --database, and the cluster meets in COTERIE_DATABASE_URL');
  }
  if (once && cron !== undefined) throw usageError('--once does not go with --cron');
  if (timezone !== undefined && cron === undefined) throw usageError('--timezone goes only with --cron');
  if (!database && (table ?? leaseMs) !== undefined) throw usageError('--table and --lease-ms go only with --database');
}
