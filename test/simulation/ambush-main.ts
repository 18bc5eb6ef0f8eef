import { Command, InvalidArgumentError, Option } from 'commander';
import { attempt, everyAmbush, planNamed, SIZES, sampledAmbushes, schedules } from './ambush-set.ts';
import { runBatch, whole } from './batch.ts';
import { SETTINGS } from './deployment.ts';
import { SHAPES } from './shapes.ts';

function share(text: string) {
  const [index, count] = text.split('/').map(whole);
  if (!(index >= 1 && index <= count)) throw new InvalidArgumentError('It takes a share such as 2/8.');
  return [index - 1, count];
}

const command = new Command('npm run ambush --')
  .description('Strikes each member at each step of each ballot, on virtual time, and checks every guarantee.')
  .addOption(new Option('--settings <names...>', 'only these quorum settings').choices(SETTINGS))
  .addOption(new Option('--sizes <counts...>', 'only clusters of these sizes').choices(SIZES.map(String)))
  .addOption(new Option('--shapes <names...>', 'only these shapes of split').choices(Object.keys(SHAPES)))
  .option('--shard <share>', 'one share of the schedules, such as 2/8, to spread them over cores', share)
  .option('--sample <count>', 'this many strikes at random, in place of all', whole)
  .option('--pairs <count>', 'with --sample: how many second strikes follow each', whole, 1)
  .option('--seed <seed>', 'picks the sample, and the delay of each packet', whole, 1)
  .option('--seconds <count>', 'stop after this much CPU time', whole)
  .option('--count', 'only count the single strikes')
  .option('--replay <name>', 'run one ambush, and print each step and each view')
  .parse();
const { settings, sizes, shapes, shard = [0, 1], sample, pairs, seed, seconds, count, replay } = command.opts();
const plans = schedules({ settings, sizes: sizes?.map(Number), shapes, seed }).filter(
  (_, index) => index % shard[1] === shard[0],
);

if (replay) await runBatch([await attempt(planNamed(replay), { log: console.log })]);
else if (count) {
  let strikes = 0;
  for (const plan of plans) strikes += (await attempt(plan)).next.length;
  console.log(`${strikes} single strikes in ${plans.length} schedules`);
} else await runBatch(sample ? sampledAmbushes(plans, { count: sample, pairs, seed }) : everyAmbush(plans), seconds);
