import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { chart } from '../bench/chart.ts';
import { planRun } from '../bench/run.ts';
import { median, p99 } from '../bench/statistics.ts';
import { systems } from '../bench/systems.ts';
import { tables } from '../bench/tables.ts';
import { judge } from '../bench/targets.ts';

const result = (system, median, failures = []) => ({ system, trials: 20, median, p99: median * 2, failures });
const row = (results, more = {}) => ({ id: 'kill', group: 'failover', title: 'Kill', unit: 'ms', results, ...more });
const node = (file, ...args) =>
  spawnSync(process.execPath, ['--import=tsx', fileURLToPath(new URL(`../bench/${file}`, import.meta.url)), ...args], {
    encoding: 'utf8',
  });

test('p99 is the bad end, for times and for rates', () => {
  const samples = Array.from({ length: 200 }, (_, index) => 200 - index);
  expect([median(samples), p99(samples, false), p99(samples, true)]).toEqual([100.5, 198, 3]);
  expect([median([10, 9, 100]), p99([10, 9, 100], false)]).toEqual([10, 100]);
});

test('a target compares with the best of its systems', () => {
  const results = [result('coterie', 30), result('jgroups-nakack2', 20), result('jgroups-nakack4', 60)];
  const systems = ['jgroups-nakack2', 'jgroups-nakack4'];
  expect(judge({ atMost: 1, systems }, row(results))).toMatchObject({ ratio: 1.5, verdict: 'missed' });
  expect(judge({ atMost: 1.5, systems }, row(results))).toMatchObject({ verdict: 'met' });
  const rates = row(results, { higherIsBetter: true });
  expect(judge({ atLeast: 1, systems }, rates)).toMatchObject({ ratio: 0.5, verdict: 'missed' });
});

test('a target is not met by a row with a failed trial, nor against what was not run', () => {
  expect(judge({ atMost: 1, value: 100 }, row([result('coterie', 1, ['stuck'])])).verdict).toBe('failed');
  const alone = row([result('coterie', 1)]);
  expect(judge({ atMost: 1, systems: ['jgroups-tuned'] }, alone, [alone])).toBeUndefined();
  expect(judge({ atMost: 7, row: 'bare-close', systems: ['floor'] }, alone, [alone])).toBeUndefined();
});

test('the tables and the chart show a result', () => {
  const kill = row([result('coterie', 12.34), result('jgroups-tuned', 1500, ['stuck'])]);
  kill.targets = [judge({ atMost: 0.1, against: 'them', systems: ['jgroups-tuned'] }, kill)];
  const saved = { machine: {}, settings: {}, rows: [kill] };
  const text = tables(saved).replace(/ +/g, ' ');
  expect(text).toContain('| Kill | 12.3 ms, 24.7 (20) | 1,500 ms, 3,000 (20, 1 failed) |');
  expect(text).toContain('| Kill | at most 0.1 × them | 0.00823 | met |');
  expect(chart(saved)).toMatch(/>Coterie<.*>12\.3 ms<.*>JGroups tuned<.*>1,500 ms</s);
});

test('a quick run needs no hosts and no peers, and a peer always gets hosts', () => {
  const { settings, work } = planRun({ quick: true });
  expect(settings.onHosts).toBe(false);
  expect(work.flat().filter((plan) => systems[plan.system].peer || plan.needs === 'hosts')).toEqual([]);
  expect(planRun({ systems: ['node-discover'] }).settings.onHosts).toBe(true);
});

test('a peer refuses to start off a test host', () => {
  const { status, stderr } = node('drivers/node-discover.js', 'stray');
  expect(status).toBe(1);
  expect(stderr).toContain('only on a test host');
});

test('an unknown row is refused, with the choices', () => {
  const { status, stderr } = node('main.ts', '--rows', 'kil');
  expect(status).toBe(1);
  expect(stderr).toMatch(/--rows.*some of:.*kill/);
});
