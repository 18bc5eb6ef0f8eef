// A result as Markdown, padded so that it also reads well in a terminal.
import { best } from './statistics.js';
import { systems } from './systems.js';

const GROUPS = {
  failover: 'Failover',
  load: 'Under load',
  idle: 'Idle',
  growth: 'Growth',
  soak: 'Soak',
  floors: 'Floors',
};
export const COLUMNS = [...new Set(Object.values(systems).map(({ column }) => column))];

const number = (value) =>
  value.toLocaleString('en', value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
export const quantity = (value, unit) => number(value) + (/^[/%×]/.test(unit) ? unit : ` ${unit}`);

const systemsIn = (column) => Object.keys(systems).filter((name) => systems[name].column === column);
export const bestIn = (row, column) => best(row, systemsIn(column));

function table(header, lines) {
  const widths = header.map((_, index) => Math.max(...[header, ...lines].map((cells) => cells[index].length)));
  const format = (cells) => `| ${cells.map((cell, index) => cell.padEnd(widths[index])).join(' | ')} |`;
  return [header, widths.map((width) => '-'.repeat(width)), ...lines].map(format).join('\n');
}

function cell(row, column) {
  const tried = row.results.filter(({ system }) => systemsIn(column).includes(system));
  const result = bestIn(row, column);
  if (!result) return tried.length > 0 ? 'failed' : '';
  const notes = [result.trials];
  if (result.failures.length > 0) notes.push(`${result.failures.length} failed`);
  if (systemsIn(column).indexOf(result.system) > 0) notes.push(result.system.replace('jgroups-', ''));
  return `${quantity(result.median, row.unit)}, ${number(result.p99)} (${notes.join(', ')})`;
}

function figures(heading, rows) {
  const columns = COLUMNS.filter((column) => rows.some((row) => cell(row, column)));
  const lines = rows.map((row) => [row.title, ...columns.map((column) => cell(row, column))]);
  return lines.length > 0 && table([heading, ...columns], lines);
}

function targets(rows) {
  const lines = rows.flatMap((row) =>
    row.targets.map(({ atMost, atLeast, against, statistic, ratio, verdict }) => [
      statistic ? `${row.title} (${statistic})` : row.title,
      `${atMost ? 'at most' : 'at least'} ${number(atMost ?? atLeast)} × ${against}`,
      ratio === undefined ? '' : number(ratio),
      verdict,
    ]),
  );
  return lines.length > 0 && table(['Target', 'Coterie aims for', 'Ratio', 'Verdict'], lines);
}

export function tables({ machine, settings, rows }) {
  const software = [machine.system, `Node ${machine.node}`, machine.jgroups].filter(Boolean).join(', ');
  const network = settings.onHosts ? 'one network namespace for each member' : 'loopback';
  const inGroup = (name) => rows.filter(({ group }) => group === name);
  const parts = [
    `${machine.cores} cores (${machine.cpu}), ${software}; ${network}.\nEach cell: median, p99 (trials).`,
    ...Object.entries(GROUPS).map(([name, heading]) => figures(heading, inGroup(name))),
    targets(rows),
  ];
  return parts.filter(Boolean).join('\n\n');
}
