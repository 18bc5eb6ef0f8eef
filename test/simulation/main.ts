import { Command, Option } from 'commander';
import { runBatch, whole } from './batch.ts';
import { SETTINGS } from './deployment.ts';
import { EXTRAS } from './extras/index.ts';
import { randomRun, replayCommand } from './random-run.ts';

const command = new Command('npm run simulate --')
  .description('Runs clusters under random faults, on virtual time, and checks every guarantee.')
  .argument('[seeds]', 'how many seeds to run', whole)
  .option('--seeds <count>', 'the same', whole)
  .option('--from <seed>', 'the first seed', whole, 1)
  .option('--seed <seed>', 'run this seed alone', whole)
  .addOption(new Option('--setting <name>', 'one quorum setting; by default they take turns').choices(SETTINGS))
  .addOption(new Option('--extra <name>', 'run this service wherever it fits').choices(Object.keys(EXTRAS)))
  .option('--seconds <count>', 'stop after this much CPU time', whole)
  .option('--verbose', 'print each fault and each view')
  .parse();
const { seed, from, setting, extra, seconds, verbose, seeds = command.processedArgs[0] ?? 1000 } = command.opts();
const [first, count] = seed === undefined ? [from, seeds] : [seed, 1];

async function* verdicts() {
  const options = { setting, extra, log: verbose ? console.log : undefined };
  for (let seed = first; seed < first + count; seed++) {
    yield { broken: await randomRun(seed, options), replay: replayCommand(seed, options) };
  }
}

await runBatch(verdicts(), seconds);
