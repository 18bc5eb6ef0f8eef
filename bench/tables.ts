// A result as Markdown, padded so that it also reads well in a terminal.
import { best } from './statistics.ts';
import { systems } from './systems.ts';
import type { Result, Row } from './types.ts';

const GROUPS = {
  failover: 'Failover',
  load: 'Under load',
  lasting: 'Lasting state',
  idle: 'Idle',
  growth: 'Growth',
  soak: 'Soak',
  floors: 'Floors',
};
export const COLUMNS = [...new Set(Object.values(systems).map(({ column }) => column))];

const number = (value: number) =>
  value.toLocaleString('en', value < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
export const quantity = (value: number, unit: string) => number(value) + (/^[/%×]/.test(unit) ? unit : ` ${unit}`);

const systemsIn = (column: string) => Object.keys(systems).filter((name) => systems[name]?.column === column);
export const bestIn = (row: Row, column: string) => best(row, systemsIn(column));

function table(header: string[], lines: string[][]): string {
  const widths = header.map((_, index) => Math.max(...[header, ...lines].map((cells) => cells[index]?.length ?? 0)));
  const format = (cells: string[]) => `| ${cells.map((cell, index) => cell.padEnd(widths[index] ?? 0)).join(' | ')} |`;
  return [header, widths.map((width) => '-'.repeat(width)), ...lines].map(format).join('\n');
}

function cell(row: Row, column: string): string {
  const tried = row.results.filter(({ system }) => systemsIn(column).includes(system));
  const result = bestIn(row, column);
  if (result?.median === undefined || result.p99 === undefined) return tried.length > 0 ? 'failed' : '';
  const notes = [String(result.trials)];
  if (result.failures.length > 0) notes.push(`${result.failures.length} failed`);
  if (systemsIn(column).indexOf(result.system) > 0) notes.push(result.system.replace('jgroups-', ''));
  return `${quantity(result.median, row.unit)}, ${number(result.p99)} (${notes.join(', ')})`;
}

function figures(heading: string, rows: Row[]) {
  const columns = COLUMNS.filter((column) => rows.some((row) => cell(row, column)));
  const lines = rows.map((row) => [row.title, ...columns.map((column) => cell(row, column))]);
  return lines.length > 0 && table([heading, ...columns], lines);
}

function targets(rows: Row[]) {
  const lines = rows.flatMap((row) =>
    row.targets.map(({ of, atMost, atLeast = 0, against, statistic, ratio, verdict }) => [
      [row.title, of && systems[of]?.column, statistic].filter(Boolean).join('; '),
      `${atMost ? 'at most' : 'at least'} ${number(atMost ?? atLeast)} × ${against}`,
      ratio === undefined ? '' : number(ratio),
      verdict,
    ]),
  );
  return lines.length > 0 && table(['Target', 'Coterie aims for', 'Ratio', 'Verdict'], lines);
}

export function tables({ machine, settings, rows }: Result): string {
  const software = [machine.system, `Node ${machine.node}`, machine.jgroups].filter(Boolean).join(', ');
  const network = settings.onHosts ? 'one network namespace for each member' : 'loopback';
  const inGroup = (name: string) => rows.filter(({ group }) => group === name);
  const parts = [
    `${machine.cores} cores (${machine.cpu}), ${software}; ${network}.\nEach cell: median, p99 (trials).`,
    ...Object.entries(GROUPS).map(([name, heading]) => figures(heading, inGroup(name))),
    targets(rows),
  ];
  return parts.filter(Boolean).join('\n\n');
}
