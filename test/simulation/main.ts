import { Command, Option } from 'commander';
import { runBatch, showOne, whole, withBatchFlags } from './batch.ts';
import { SETTINGS } from './deployment.ts';
import { EXTRAS } from './extras/index.ts';
import { randomRun, replayCommand } from './random-run.ts';

const command = withBatchFlags(new Command('npm run simulate --'))
  .description('Runs clusters under random faults, on virtual time, and checks every guarantee.')
  .argument('[seeds]', 'how many seeds to run', whole)
  .option('--seeds <count>', 'the same', whole)
  .option('--from <seed>', 'the first seed', whole, 1)
  .option('--to <seed>', 'the last seed, in place of a count', whole)
  .option('--seed <seed>', 'run this seed alone', whole)
  .addOption(new Option('--setting <name>', 'one quorum setting; by default they take turns').choices(SETTINGS))
  .addOption(new Option('--extra <name>', 'run this service wherever it fits').choices(Object.keys(EXTRAS)))
  .option('--verbose', 'print each fault and each view')
  .parse();
const { seed, from, to, setting, extra, jobs, seconds, verbose, seeds = command.processedArgs[0] } = command.opts();
const options = { setting, extra, log: verbose ? console.log : undefined };

async function verdictsOn(seed: number) {
  return [{ broken: await randomRun(seed, options), replay: replayCommand(seed, options) }];
}

if (seed === undefined) {
  await runBatch({ noun: 'seeds', from, last: to ?? from + (seeds ?? 1000) - 1, jobs, seconds, verdictsOn });
} else showOne((await verdictsOn(seed))[0]);
