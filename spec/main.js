// Runs Spin on the model: every bound must pass, and every mutation must fail.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { BOUNDS, MUTATIONS } from './runs.js';

const DEFAULTS = { HOSTS: 3, ENDS: 0, RESTART: 0, RENEW: 0, WRITE: 0, LAG: 0, GAPS: 0, WITHOUT: 0 };

const { quick, without, only } = new Command('npm run model --')
  .description('Checks the model of the agreement with Spin, which must be installed, as must gcc.')
  .option('--quick', 'the small bounds, and every mutation')
  .addOption(
    new Option('--without <rule>', 'take out one rule, and print the run that breaks').choices(Object.keys(MUTATIONS)),
  )
  .addOption(new Option('--only <part>', 'the bounds alone, or the mutations').choices(['bounds', 'mutations']))
  .parse()
  .opts();

/** Resolves to the number of states, and to the steps of a run that breaks an invariant, if there is one. */
function check(parameters, optimize) {
  const cwd = mkdtempSync(join(tmpdir(), 'coterie-model-'));
  const run = (program, ...args) => execFileSync(program, args, { cwd, encoding: 'utf8' });
  try {
    cpSync(new URL('.', import.meta.url), cwd, { recursive: true });
    run(
      'spin',
      ...Object.entries({ ...DEFAULTS, ...parameters }).map(([key, value]) => `-D${key}=${value}`),
      '-a',
      'coterie.pml',
    );
    run('gcc', optimize, '-w', '-DSAFETY', '-DNOREDUCE', '-DNOFAIR', '-DMEMLIM=12000', '-o', 'pan', 'pan.c');
    const output = run('./pan', '-E', '-n', '-m10000', '-w22');
    const states = Number(/([\d.e+]+) states, stored/.exec(output)?.[1]);
    if (output.includes('pan:1: assertion violated')) {
      return { states, steps: run('./pan', '-r', '-S').match(/^(record|process|the|host) .*/gm) };
    }
    if (!output.includes('errors: 0') || /not completed|too small|out of memory/.test(output)) throw new Error(output);
    return { states };
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

function report(good, what, { states, steps }, showSteps) {
  console.log(
    `${good ? 'ok  ' : 'FAIL'} ${what}: ${steps ? 'a violation' : 'no violation'} in ${states.toLocaleString('en')} states`,
  );
  if (steps && showSteps) console.log(`${steps.join('\n')}\n`);
  if (!good) process.exitCode = 1;
}

for (const { quick: small, ...bound } of without || only === 'mutations' ? [] : BOUNDS) {
  if (quick && !small) continue;
  const result = check(bound, '-O2');
  const what = Object.entries(bound).map(([key, value]) => `${key}=${value}`);
  report(!result.steps, what.join(' '), result, true);
}

for (const [rule, bound] of only === 'bounds' ? [] : Object.entries(MUTATIONS)) {
  if (without && rule !== without) continue;
  const result = check({ ...bound, WITHOUT: rule }, bound.BALLOTS > 2 ? '-O2' : '-O0');
  report(result.steps !== undefined, `without ${rule}`, result, without);
}
