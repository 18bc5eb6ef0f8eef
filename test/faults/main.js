import { loadavg } from 'node:os';
import { Command, Option } from 'commander';
import { whyNoHosts } from '../support/hosts.js';
import { ARBITERS } from './arbiters.js';
import { SETTINGS } from './cluster.js';
import { FAULTS } from './faults.js';
import { positive } from './flags.js';
import { faultsFor, runRound } from './round.js';
import { SABOTAGE } from './sabotage.js';

const FAULTS_PER_ROUND = 50;

const command = new Command('npm run test:faults --')
  .description('Deals faults to clusters of real processes, and checks every guarantee. The settings run side by side.')
  .option('--faults <count>', 'how many faults for each setting', positive, 20)
  .option('--seed <seed>', 'the seed of the first round', positive, 1)
  .addOption(new Option('--settings <names...>', 'the quorum settings').choices(SETTINGS).default(SETTINGS))
  .addOption(new Option('--only <kinds...>', 'the kinds of fault').choices(Object.keys(FAULTS)))
  .option('--timeout-ms <ms>', "the members' failureTimeoutMs", positive, 1000)
  .addOption(
    new Option('--sabotage <what>', 'break the members, to see the campaign fail').choices(Object.keys(SABOTAGE)),
  )
  .parse();
const options = command.opts();
const kindsFor = (setting) => faultsFor(setting).filter((kind) => options.only?.includes(kind) ?? true);
const settings = options.settings.filter((setting) => kindsFor(setting).length > 0);
const obstacle = settings.length === 0 ? 'None of these faults goes with these settings' : whyNoHosts();
if (obstacle) command.error(obstacle);

const rounds = (await Promise.all(settings.map(campaign))).flat();
const dealt = rounds.flatMap((round) => round.dealt);
const tally = Object.keys(FAULTS).map((kind) => `${dealt.filter((other) => other === kind).length} ${kind}`);
const failed = rounds.filter(({ broken }) => broken > 0).length;
console.table(Object.fromEntries(settings.map((setting) => [setting, totalsOf(setting)])));
console.log(`${dealt.length} faults: ${tally.join(', ')}\n${rounds.length - failed} rounds passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;

async function campaign(setting) {
  const arbiter = await ARBITERS[setting]?.();
  return runRounds(setting, arbiter).finally(() => arbiter?.close());
}

async function runRounds(setting, arbiter) {
  const results = [];
  for (let seed = options.seed, left = options.faults; left > 0; seed++, left -= FAULTS_PER_ROUND) {
    const faults = Math.min(left, FAULTS_PER_ROUND);
    const round = await runRound({ ...options, setting, arbiter, seed, faults, only: kindsFor(setting) });
    const { dealt, history, broken, evidence, recoveriesMs } = round;
    const outcome = broken.length > 0 ? 'FAILED' : 'passed';
    console.log(`${setting}, seed ${seed}: ${outcome} after ${dealt.length} faults, at load ${loadavg()[0]}`);
    if (broken.length > 0) console.log(`  ${broken.join('\n  ')}\n  Evidence: ${evidence}`);
    results.push({
      setting,
      dealt,
      broken: broken.length,
      views: history.members.flatMap(({ events }) => events.filter(({ type }) => type === 'view')).length,
      terms: history.terms.length,
      operations: history.operations.length,
      recoveriesMs,
    });
  }
  return results;
}

function totalsOf(setting) {
  const own = rounds.filter((round) => round.setting === setting);
  const sum = (key) => own.reduce((total, round) => total + round[key], 0);
  return {
    faults: own.flatMap((round) => round.dealt).length,
    'views installed': sum('views'),
    terms: sum('terms'),
    operations: sum('operations'),
    'slowest recovery, ms': Math.round(Math.max(0, ...own.flatMap((round) => round.recoveriesMs))),
    violations: sum('broken'),
  };
}
