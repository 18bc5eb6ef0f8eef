import { Command, InvalidArgumentError, Option } from 'commander';
import { randomRun, replayCommand, SETTINGS } from './run.ts';

function whole(text: string) {
  const number = Number(text.replaceAll(/[_,\s]/g, ''));
  if (!Number.isSafeInteger(number) || number < 0) throw new InvalidArgumentError('It takes a whole number.');
  return number;
}

const command = new Command('npm run simulate --')
  .description('Runs clusters under random faults, on virtual time, and checks every guarantee.')
  .argument('[seeds]', 'how many seeds to run', whole)
  .option('--seeds <count>', 'the same', whole)
  .option('--from <seed>', 'the first seed', whole, 1)
  .option('--seed <seed>', 'run this seed alone', whole)
  .addOption(new Option('--setting <name>', 'one quorum setting; by default they take turns').choices(SETTINGS))
  .option('--verbose', 'print each fault and each view')
  .parse();
const { seed, from, setting, verbose, seeds = command.processedArgs[0] ?? 1000 } = command.opts();
const [first, count] = seed === undefined ? [from, seeds] : [seed, 1];
const MAX_FAILURES = 20;

let [done, failed, shownAt] = [0, 0, 0];
const startedAt = performance.now();
for (; done < count && failed < MAX_FAILURES; done++) {
  const broken = await randomRun(first + done, { setting, log: verbose ? console.log : undefined });
  if (broken.length > 0) {
    failed++;
    console.log(`\nSeed ${first + done}:\n  ${broken.join('\n  ')}\nReplay: ${replayCommand(first + done, setting)}`);
  }
  const seconds = (performance.now() - startedAt) / 1000;
  if (seconds - shownAt < (process.stderr.isTTY ? 0.2 : 10)) continue;
  shownAt = seconds;
  const line = `${done + 1} of ${count} seeds, ${failed} failed, ${Math.round((done + 1) / seconds)} a second`;
  process.stderr.write(process.stderr.isTTY ? `\r${line}` : `${line}\n`);
}
console.log(`\n${done - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
