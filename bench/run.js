// From the command's options to a result.
import { mkdtempSync, rmSync } from 'node:fs';
import os from 'node:os';
import { join } from 'node:path';
import { whyNoHosts } from '../test/support/hosts.js';
import { compileDriver, JGROUPS_VERSION, javaVersion } from './jgroups.js';
import { measure } from './measure.js';
import { scenarios } from './scenarios.js';
import { systems } from './systems.js';
import { judge } from './targets.js';

// On two cores, three JVMs under load take some 15 s to compile their way to full speed.
const FULL = { warmUpMs: 2000, javaWarmUpMs: 18_000, idleMs: 8000 };
const QUICK = { warmUpMs: 200, javaWarmUpMs: 200, idleMs: 500, trials: 3 };

const groupBy = (items, field) =>
  [...new Set(items.map((item) => item[field]))].map((value) => items.filter((item) => item[field] === value));

const canShareCluster = (a, b) =>
  a.group === 'load' && b.group === 'load' && a.system === b.system && a.service === b.service && !a.profile;

/** Returns the settings of the run, its batches with a plan for each row and system, and what cannot run here. */
export function planRun(options) {
  const pace = options.quick ? QUICK : FULL;
  const names = options.systems ?? Object.keys(systems).filter((name) => options.peers || !systems[name].peer);
  const named = ({ id, group }) => options.rows.includes(id) || options.rows.includes(group);
  const wanted = scenarios.filter(options.rows ? named : (row) => !row.onRequest && (row.quick || !options.quick));
  const settings = {
    onHosts:
      Boolean(options.hosts) ||
      names.some((name) => systems[name].peer) ||
      wanted.some(({ id, needs }) => needs === 'hosts' && options.rows?.includes(id)),
    warmUpMs: options.warmUpMs ?? pace.warmUpMs,
    javaWarmUpMs: options.warmUpMs ?? pace.javaWarmUpMs,
    idleMs: pace.idleMs,
    soakMs: options.soakSeconds * 1000,
  };
  const available = { hosts: settings.onHosts, linux: process.platform === 'linux' };
  const skipped = wanted.filter(({ needs }) => needs && !available[needs]);

  const plan = (scenario, system) => {
    const own = { ...scenario, ...scenario.systems[system] };
    const trials = options.trials ?? pace.trials ?? own.trials;
    return {
      ...own,
      ...settings,
      system,
      warmUpMs: systems[system].java ? settings.javaWarmUpMs : settings.warmUpMs,
      // Rows that take long by design never get more trials than they ask for.
      trials: own.trials <= 3 ? Math.min(own.trials, trials) : trials,
      datagramBytes: own.sameDatagrams && settings.onHosts ? options.datagramBytes : undefined,
      profile: system === 'coterie' && options.profile && join(options.profile, scenario.id),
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

export async function run(options, { progress, log }) {
  const { settings, work, skipped } = planRun(options);
  const obstacle = settings.onHosts && whyNoHosts();
  if (obstacle) throw new Error(obstacle);
  const usesJava = work.flat().some(({ system }) => systems[system].java);
  if (usesJava) compileDriver();
  for (const { id, needs } of skipped) log(`Skipping ${id}, which needs ${needs === 'hosts' ? '--hosts' : 'Linux'}`);

  const home = mkdtempSync(join(os.tmpdir(), 'coterie-'));
  process.on('exit', () => rmSync(home, { recursive: true, force: true }));

  const rows = [];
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
    for (const [{ id, group, title, unit, higherIsBetter = false, targets }] of groupBy(plans, 'id')) {
      const own = results.filter((_, position) => plans[position].id === id);
      rows.push({ id, group, title, unit, higherIsBetter, results: own, targets });
    }
  }

  return {
    date: new Date().toISOString(),
    machine: {
      cpu: os.cpus()[0]?.model,
      cores: os.availableParallelism(),
      system: `${os.type()} ${os.release()} ${os.machine()}`,
      node: process.versions.node,
      jgroups: usesJava ? `JGroups ${JGROUPS_VERSION} on ${javaVersion()}` : undefined,
    },
    settings,
    rows: rows.map((row) => ({ ...row, targets: row.targets.flatMap((target) => judge(target, row, rows) ?? []) })),
  };
}
