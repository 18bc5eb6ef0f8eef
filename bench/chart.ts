// The failover rows as an SVG. It has no background, and only middle tones that read on a light or a dark page.
import { bestIn, quantity } from './tables.ts';
import type { Result, Row } from './types.ts';

const ROWS = ['kill', 'elected', 'leave', 'join', 'lead-from-start', 'merge'];
const CHARTED = ['Coterie', 'JGroups tuned', 'JGroups stock', 'node-discover'];
const TEXT = '#737b86';
const OURS = '#1f7fe0';
const THEIRS = '#8c949e';
const PANEL_WIDTH = 420;
const LABEL_WIDTH = 110;
const BAR_WIDTH = 215;
const LINE_HEIGHT = 21;

const escaped = (words: string) => words.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
const text = (x: number, y: number, words: string, attributes = '') =>
  `<text x="${x}" y="${y}" ${attributes}>${escaped(words)}</text>`;

function panel(row: Row): string[] {
  const bars = CHARTED.map((column) => ({ column, value: bestIn(row, column)?.median ?? 0 })).filter(
    ({ value }) => value,
  );
  const longest = Math.max(...bars.map(({ value }) => value));
  const lines = bars.flatMap(({ column, value }, index) => {
    const y = (index + 1) * LINE_HEIGHT;
    const width = Math.max(2, Math.round((value / longest) * BAR_WIDTH));
    const ours = column === 'Coterie';
    const style = ours ? `fill="${OURS}" font-weight="600"` : '';
    return [
      text(0, y, column, style),
      `<rect x="${LABEL_WIDTH}" y="${y - 11}" width="${width}" height="13" rx="1" fill="${ours ? OURS : THEIRS}"/>`,
      text(LABEL_WIDTH + width + 6, y, quantity(value, row.unit), style),
    ];
  });
  return [text(0, 0, row.title, 'font-size="15" font-weight="600"'), ...lines];
}

export function chart({ rows }: Result): string {
  const panels = rows.filter((row) => ROWS.includes(row.id) && row.results.some(({ trials }) => trials > 0));
  if (panels.length === 0) throw new Error(`The chart needs one of these rows: ${ROWS.join(', ')}`);
  const panelHeight = 5.5 * LINE_HEIGHT;
  const width = 2 * PANEL_WIDTH;
  const height = Math.ceil(Math.ceil(panels.length / 2) * panelHeight) + 30;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}"`,
    ` role="img" font-family="system-ui, sans-serif" font-size="13" fill="${TEXT}">`,
    '<title>Median failover times</title>',
    ...panels.flatMap((row, index) => [
      `<g transform="translate(${(index % 2) * PANEL_WIDTH + 4} ${Math.floor(index / 2) * panelHeight + 18})">`,
      ...panel(row),
      '</g>',
    ]),
    text(4, height - 8, 'Medians; shorter is better. Each panel has its own linear scale.'),
    '</svg>\n',
  ].join('\n');
}
