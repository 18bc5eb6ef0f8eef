import { Command, Option } from 'commander';
import { attempt, planNamed, SIZES, sampledAmbush, schedules, singlesOf } from './ambush-set.ts';
import { positive, runBatch, showOne, whole, withBatchFlags } from './batch.ts';
import { SETTINGS } from './deployment.ts';
import { SHAPES } from './shapes.ts';

/**
 * A lot is every 31st strike of one schedule, and lots go round the schedules. So a batch that stops early has tried
 * all schedules, steps and deeds alike. It is a prime, so that it falls in step with none of those.
 */
const LOTS_PER_SCHEDULE = 31;

const command = withBatchFlags(new Command('npm run ambush --'))
  .description('Strikes each member at each step of each ballot, on virtual time, and checks every guarantee.')
  .addOption(new Option('--settings <names...>', 'only these quorum settings').choices(SETTINGS))
  .addOption(new Option('--sizes <counts...>', 'only clusters of these sizes').choices(SIZES.map(String)))
  .addOption(new Option('--shapes <names...>', 'only these shapes of split').choices(Object.keys(SHAPES)))
  .option('--from <number>', 'the first lot, or with --sample the first draw', positive, 1)
  .option('--to <number>', 'the last', positive)
  .option('--sample <count>', 'this many strikes at random, in place of all', positive)
  .option('--pairs <count>', 'with --sample: how many second strikes follow each', whole, 1)
  .option('--seed <seed>', 'picks the sample, and the delay of each packet', whole, 1)
  .option('--count', 'only count the single strikes')
  .option('--replay <name>', 'run one ambush, and print each step and each view')
  .parse();
const { settings, sizes, shapes, from, to, sample, pairs, seed, jobs, seconds, count, replay } = command.opts();
const plans = schedules({ settings, sizes: sizes?.map(Number), shapes, seed });

async function verdictsOnLot(lot: number) {
  const [plan, round] = [plans[(lot - 1) % plans.length], Math.floor((lot - 1) / plans.length)];
  const verdicts = round === 0 ? [await attempt(plan)] : [];
  const singles = verdicts[0]?.next() ?? (await singlesOf(plan));
  for (let at = round; at < singles.length; at += LOTS_PER_SCHEDULE) verdicts.push(await attempt(singles[at]));
  return verdicts;
}

if (replay) showOne(await attempt(planNamed(replay), { log: console.log }));
else if (count) {
  let strikes = 0;
  for (const plan of plans) strikes += (await singlesOf(plan)).length;
  console.log(`${strikes} single strikes in ${plans.length} schedules and ${plans.length * LOTS_PER_SCHEDULE} lots`);
} else if (sample) {
  const verdictsOn = (draw: number) => sampledAmbush(plans, { draw, pairs, seed });
  await runBatch({ noun: 'draws', from, last: to ?? from + sample - 1, jobs, seconds, verdictsOn });
} else {
  const last = Math.min(to ?? Infinity, plans.length * LOTS_PER_SCHEDULE);
  await runBatch({ noun: 'lots', from, last, jobs, seconds, verdictsOn: verdictsOnLot });
}
