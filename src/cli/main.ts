#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command, CommanderError } from 'commander';
import { refuseMangled } from '../channel/fields.ts';
import { CoterieError, hasCode, usageError } from '../common/errors.ts';
import { addBackup } from './commands/backup.ts';
import { addConsole } from './commands/console.ts';
import { addCounter } from './commands/counter.ts';
import { addCron } from './commands/cron.ts';
import { addDoctor } from './commands/doctor/command.ts';
import { addDomain } from './commands/domain/command.ts';
import { addDrain } from './commands/drain.ts';
import { addForcePrimary } from './commands/force-primary.ts';
import { addLocks } from './commands/locks.ts';
import { addMaps } from './commands/maps.ts';
import { addProcessor } from './commands/processor.ts';
import { addRun } from './commands/run/command.ts';
import { addSecret } from './commands/secret.ts';
import { addSingleton } from './commands/singleton.ts';
import { addState } from './commands/state.ts';
import { addStatus } from './commands/status.ts';
import { addVoters } from './commands/voters.ts';
import { addWatch } from './commands/watch.ts';
import { loadEnvFiles } from './env-file.ts';
import { exitCodeOf } from './exit.ts';
import { safe, show, warn } from './output.ts';

const program = new Command('coterie')
  .description('Look at a Coterie cluster, and act on it')
  .version(createRequire(import.meta.url)('coterie/package.json').version)
  .exitOverride()
  .hook('preAction', (_, command) => loadEnvFiles(command.opts().envFile ?? []))
  .hook('preAction', () => refuseMangled(process.env))
  .configureOutput({ outputError: (text, write) => write(text.split('\n').map(safe).join('\n')) })
  .addHelpText('after', '\nExit codes: 0 fine, 1 failed or found a problem, 2 bad usage, 3 no leader, 4 no answer.')
  .addHelpText('after', 'For the flags and examples of one command: coterie COMMAND --help');

// Each of these only describes its command. What is heavy, it imports when the command runs.
addStatus(program);
addWatch(program);
addSingleton(program);
addCron(program);
addCounter(program);
addLocks(program);
addMaps(program);
addProcessor(program);
addDrain(program);
addVoters(program);
addState(program);
addBackup(program);
addConsole(program);
addDomain(program);
addDoctor(program);
addRun(program);
addSecret(program);
addForcePrimary(program);

// Read apart from the other flags, as it also counts when those are at fault. After `--` the words are a program's.
const json = process.argv.find((word) => word === '--json' || word === '--') === '--json';

// As in `coterie watch | head -1`.
process.stdout.on('error', (error) => {
  if (!hasCode(error, 'EPIPE')) throw error;
  process.exit();
});

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    // Commander has printed the message, or the help that was asked for.
    if (error.exitCode !== 0) fail(usageError(error.message.replace(/^error: /, '')));
  } else if (error instanceof CoterieError) {
    warn(`coterie: ${error.message}`);
    fail(error);
  } else throw error;
}

function fail(error: CoterieError): void {
  process.exitCode = exitCodeOf(error);
  show({ json }, { error: { code: error.code, message: error.message } }, () => []);
}
