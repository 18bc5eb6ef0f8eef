// From the command's options to a result.
import { mkdtempSync, rmSync } from 'node:fs';
import os from 'node:os';
import { join } from 'node:path';
import { whyNoHosts } from '../test/support/hosts.js';
import { compileDriver, JGROUPS_VERSION, javaVersion } from './jgroups.ts';
import { measure } from './measure.ts';
import { scenarios } from './scenarios.ts';
import { systems } from './systems.ts';
import { judge } from './targets.ts';
import type { Options, Plan, Result, Row, Scenario, Target } from './types.ts';

// On two cores, three JVMs under load take some 15 s to compile their way to full speed. Node gets as long.
// Coterie has rehearsed its failover after 3 s, and V8 has given back the memory of the start after 10 s.
const FULL = { warmUpMs: 18_000, idleMs: 12_000, settleMs: 3000, trials: undefined };
const QUICK = { warmUpMs: 200, idleMs: 500, settleMs: 0, trials: 3 };
const NEEDS = { hosts: '--hosts', linux: 'Linux', database: '--database' };

const groupBy = (plans: Plan[], field: 'id' | 'batch') =>
  [...new Set(plans.map((plan) => plan[field]))].map((value) => plans.filter((plan) => plan[field] === value));

const SHARED = ['group', 'system', 'service', 'state', 'size', 'multicast', 'datagramBytes', 'prepare'] as const;
const canShareCluster = (a: Plan, b: Plan) =>
  a.warmUp && b.warmUp && !a.profile && SHARED.every((key) => a[key] === b[key]);

const isPeer = (name: string) => systems[name]?.peer;

/** Returns the settings of the run, its batches with a plan for each row and system, and what cannot run here. */
export function planRun(options: Options) {
  const pace = options.quick ? QUICK : FULL;
  const names = options.systems ?? Object.keys(systems).filter((name) => options.peers || !isPeer(name));
  const named = ({ id, group, onRequest }: Scenario) =>
    options.rows?.includes(id) || (!onRequest && options.rows?.includes(group));
  const wanted = scenarios.filter(options.rows ? named : (row) => !row.onRequest && (row.quick || !options.quick));
  const settings = {
    onHosts:
      Boolean(options.hosts) ||
      names.some(isPeer) ||
      wanted.some(({ id, needs }) => needs === 'hosts' && options.rows?.includes(id)),
    warmUpMs: options.warmUpMs ?? pace.warmUpMs,
    idleMs: pace.idleMs,
    settleMs: pace.settleMs,
    soakMs: options.soakSeconds * 1000,
  };
  const available = { hosts: settings.onHosts, linux: process.platform === 'linux', database: options.database };
  const skipped = wanted.filter(({ needs }) => needs && !available[needs]);

  const plan = (scenario: Scenario, system: string): Plan => {
    const own = { ...scenario, ...scenario.systems[system] };
    const trials = options.trials ?? pace.trials ?? own.trials;
    return {
      ...own,
      ...settings,
      system,
      database: options.database,
      // Rows that take long by design never get more trials than they ask for.
      trials: own.trials <= 3 ? Math.min(own.trials, trials) : trials,
      datagramBytes:
        own.sameDatagrams === true
          ? settings.onHosts
            ? options.datagramBytes
            : undefined
          : own.sameDatagrams || undefined,
      profile: system.startsWith('coterie') && options.profile ? join(options.profile, scenario.id, system) : undefined,
      verbose: options.verbose,
    };
  };
  const plans = wanted
    .filter((scenario) => !skipped.includes(scenario))
    .flatMap((scenario) => names.filter((name) => name in scenario.systems).map((name) => plan(scenario, name)));
  if (plans.length === 0) throw new Error('None of these rows runs on these systems here: see --list');
  const work = groupBy(plans, 'batch');
  for (const [index, batch] of work.entries()) {
    for (const one of batch) one.keepWarm = work[index + 1]?.some((next) => canShareCluster(one, next));
  }
  return { settings: { ...settings, datagramBytes: options.datagramBytes }, work, skipped };
}

export async function run(
  options: Options,
  { progress, log, save }: Record<'progress' | 'log', (text: string) => void> & { save(soFar: Result): void },
): Promise<Result> {
  const { settings, work, skipped } = planRun(options);
  const obstacle = settings.onHosts && whyNoHosts();
  if (obstacle) throw new Error(obstacle);
  const usesJava = work.flat().some(({ system }) => systems[system]?.java);
  if (usesJava) compileDriver();
  for (const { id, needs } of skipped) log(`Skipping ${id}, which needs ${needs && NEEDS[needs]}`);

  const home = mkdtempSync(join(os.tmpdir(), 'coterie-'));
  process.on('exit', () => rmSync(home, { recursive: true, force: true }));

  const rows: Row<Target>[] = [];
  const machine = describeMachine(usesJava);
  const result = (): Result => ({
    date: new Date().toISOString(),
    machine,
    settings,
    rows: rows.map((row) => ({ ...row, targets: row.targets.flatMap((target) => judge(target, row, rows) ?? []) })),
  });
  for (const [index, plans] of work.entries()) {
    const step = `[${index + 1}/${work.length}] ${[...new Set(plans.map(({ id }) => id))].join(', ')}`;
    const startedAt = performance.now();
    const results = await measure(
      plans.map((plan) => ({ ...plan, home })),
      (text) => progress(`${step}: ${text}`),
    );
    log(`${step}: ${Math.round((performance.now() - startedAt) / 1000)} s`);
    for (const { system, failures } of results) {
      if (failures.length > 0) log(`A trial of ${system} failed: ${failures[0]}`);
    }
    for (const [first] of groupBy(plans, 'id')) {
      const { id, group, title, unit, higherIsBetter = false, targets } = first as Plan;
      const own = results.filter((_, position) => plans[position]?.id === id);
      rows.push({ id, group, title, unit, higherIsBetter, results: own, targets });
    }
    save(result());
  }
  return result();
}

function describeMachine(usesJava: boolean): Result['machine'] {
  return {
    cpu: os.cpus()[0]?.model,
    cores: os.availableParallelism(),
    system: `${os.type()} ${os.release()} ${os.machine()}`,
    node: process.versions.node,
    jgroups: usesJava ? `JGroups ${JGROUPS_VERSION} on ${javaVersion()}` : undefined,
  };
}
