import { readFileSync, writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import { Command, InvalidArgumentError } from 'commander';
import { chart } from './chart.ts';
import { fetchJGroups } from './jgroups.ts';
import { run } from './run.ts';
import { scenarios } from './scenarios.ts';
import { systems } from './systems.ts';
import { tables } from './tables.ts';
import type { Options, Result, SystemResult } from './types.ts';

const someOf = (choices: string[]) => (text: string) => {
  const names = text.toLowerCase().match(/[^\s,]+/g) ?? [];
  if (names.length > 0 && names.every((name) => choices.includes(name))) return [...new Set(names)];
  throw new InvalidArgumentError(`It takes some of: ${[...new Set(choices)].join(', ')}.`);
};

const between = (least: number, most: number) => (text: string) => {
  if (/^\s*\d+\s*$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new InvalidArgumentError(`It takes a whole number from ${least} to ${most}.`);
};

const program = new Command('npm run bench --')
  .description('Measures Coterie with real processes. The method is in docs/benchmarks.md.')
  .option('--quick', 'three trials and short waits: shows that everything runs')
  .option('--peers', 'also measure JGroups and node-discover; implies --hosts')
  .option('--hosts', 'give each member a network namespace, in place of loopback (Linux)')
  .option('--rows <list>', 'only these rows or groups', someOf(scenarios.flatMap(({ id, group }) => [id, group])))
  .option('--systems <list>', 'only these systems', someOf(Object.keys(systems)))
  .option('--list', 'show the rows, their groups and their systems')
  .option('--trials <count>', 'trials for each row and system; slow ones never get more than 3', between(1, 10_000))
  .option('--warm-up-ms <ms>', 'load before the first trial of a load row', between(0, 600_000))
  .option(
    '--datagram-bytes <bytes>',
    'datagram size of all systems in the load rows, with --hosts',
    between(1200, 65_000),
    60_000,
  )
  .option('--soak-seconds <seconds>', 'length of the soak row', between(1, 86_400), 600)
  .option('--database <url>', 'a PostgreSQL database for the rows on it; with --hosts, through a Unix socket')
  .option('--profile <folder>', 'write a CPU profile of each Coterie member that is not killed')
  .option('--verbose', 'show what the members log')
  .option('--json', 'print the result as JSON, in place of the tables')
  .option('--save <file>', 'also write the JSON to a file, after each row')
  .option('--chart <file>', 'also write the SVG chart')
  .option('--from <file>', 'measure nothing, and use a saved result')
  .option('--fetch', 'download JGroups and jgroups-raft with Maven and compile its driver')
  .parse();

function progress(text: string): void {
  if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${text}`);
}

function log(text: string): void {
  progress('');
  console.error(text);
}

function load(file: string): Result {
  const result = JSON.parse(readFileSync(file, 'utf8'));
  if (!result?.machine || !Array.isArray(result.rows)) throw new Error(`${file} is not a result from --save`);
  return result;
}

function list() {
  for (const { id, group, systems } of scenarios) {
    console.log(id.padEnd(24) + group.padEnd(10) + Object.keys(systems).join(', '));
  }
}

async function bench(options: Options): Promise<void> {
  const json = (result: Result) => JSON.stringify(result, null, 2);
  const save = (result: Result) => options.save && writeFileSync(options.save, `${json(result)}\n`);
  const result = options.from ? load(options.from) : await run(options, { progress, log, save });
  console.log(options.json ? json(result) : tables(result));
  save(result);
  if (options.chart) writeFileSync(options.chart, chart(result));
  // A missed target is a finding, and so is a peer's occasional failure. Only a run that did not work is an error.
  const broken = ({ system, trials, failures }: SystemResult) =>
    trials === 0 || (failures.length > 0 && !systems[system]?.peer);
  if (!options.from && result.rows.some((row) => row.results.some(broken))) process.exitCode = 1;
}

// Unlike death by signal, an exit runs the handlers that end the members.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}

try {
  const options = program.opts<Options>();
  if (options.fetch) fetchJGroups();
  else if (options.list) list();
  else await bench(options);
} catch (error) {
  program.error(`error: ${(error as Error).message}`);
}
