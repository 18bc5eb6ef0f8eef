import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { refuseMangled } from '../channel/fields.ts';
import { CoterieError, usageError } from '../common/errors.ts';
import { loadEnvFiles } from './env-file.ts';
import { exitCodeOf } from './exit.ts';
import { safe, show, warn } from './output.ts';

/** In the order of the help. Each gives the function that describes its command. */
const COMMANDS = new Map<string, () => Promise<(program: Command) => void>>([
  ['status', async () => (await import('./commands/status.ts')).addStatus],
  ['watch', async () => (await import('./commands/watch.ts')).addWatch],
  ['singleton', async () => (await import('./commands/singleton.ts')).addSingleton],
  ['cron', async () => (await import('./commands/cron.ts')).addCron],
  ['counter', async () => (await import('./commands/counter.ts')).addCounter],
  ['locks', async () => (await import('./commands/locks.ts')).addLocks],
  ['maps', async () => (await import('./commands/maps.ts')).addMaps],
  ['processor', async () => (await import('./commands/processor.ts')).addProcessor],
  ['drain', async () => (await import('./commands/drain.ts')).addDrain],
  ['voters', async () => (await import('./commands/voters.ts')).addVoters],
  ['state', async () => (await import('./commands/state.ts')).addState],
  ['backup', async () => (await import('./commands/backup.ts')).addBackup],
  ['console', async () => (await import('./commands/console.ts')).addConsole],
  ['domain', async () => (await import('./commands/domain/command.ts')).addDomain],
  ['doctor', async () => (await import('./commands/doctor/command.ts')).addDoctor],
  ['run', async () => (await import('./commands/run/command.ts')).addRun],
  ['secret', async () => (await import('./commands/secret.ts')).addSecret],
  ['force-primary', async () => (await import('./commands/force-primary.ts')).addForcePrimary],
]);

/** Runs the command that these words name, prints its errors, and sets `process.exitCode`. */
export async function runCommand(words: readonly string[]): Promise<void> {
  // Read apart from the other flags, as it also counts when those are at fault. After `--` the words are a program's.
  const json = words.find((word) => word === '--json' || word === '--') === '--json';
  const fail = (error: CoterieError) => {
    process.exitCode = exitCodeOf(error);
    show({ json }, { error: { code: error.code, message: error.message } }, () => []);
  };
  try {
    await (await programFor(words[0] ?? '')).parseAsync(words, { from: 'user' });
  } catch (error) {
    if (error instanceof CommanderError) {
      // Commander has printed the message, or the help that was asked for.
      if (error.exitCode !== 0) fail(usageError(error.message.replace(/^error: /, '')));
    } else if (error instanceof CoterieError) {
      warn(`coterie: ${error.message}`);
      fail(error);
    } else throw error;
  }
}

/** Loading is most of a command's time, so only the one that is named is loaded. For any other word, all are. */
async function programFor(name: string): Promise<Command> {
  const program = new Command('coterie')
    .description('Look at a Coterie cluster, and act on it')
    .version(createRequire(import.meta.url)('coterie/package.json').version)
    .exitOverride()
    .hook('preAction', (_, command) => loadEnvFiles(command.opts().envFile ?? []))
    .hook('preAction', () => refuseMangled(process.env))
    .configureOutput({ outputError: (text, write) => write(text.split('\n').map(safe).join('\n')) })
    .addHelpText('after', '\nExit codes: 0 fine, 1 failed or found a problem, 2 bad usage, 3 no leader, 4 no answer.')
    .addHelpText('after', 'For the flags and examples of one command: coterie COMMAND --help');
  const named = COMMANDS.get(name);
  const loaders = named ? [named] : [...COMMANDS.values()];
  for (const add of await Promise.all(loaders.map((load) => load()))) add(program);
  return program;
}
