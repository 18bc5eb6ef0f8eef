// All output goes through here, since names and error messages come from other processes.

/** What would move the cursor, break the line, or reorder the text around it. */
const UNSAFE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

export function safe(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Writes each as one line. */
export function print(...lines: string[]): void {
  process.stdout.write(lines.map((line) => `${safe(line)}\n`).join(''));
}

export function warn(...lines: string[]): void {
  process.stderr.write(lines.map((line) => `${safe(line)}\n`).join(''));
}

/** With `--json`, the value on one line; without, its lines. What `safe` writes is valid in JSON too. */
export function show<T>({ json }: { json?: boolean }, value: T, describe: (value: T) => string[]): void {
  print(...(json ? [JSON.stringify(value)] : describe(value)));
}

export type Cell = string | number | null | undefined;

/** Lines with aligned columns. */
export function table(rows: readonly (readonly Cell[])[]): string[] {
  const cells = rows.map((row) => row.map((cell) => safe(String(cell ?? '-'))));
  const widths = cells[0]?.map((_, column) => cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths?.[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

export const listed = (names: readonly string[]) => names.join(', ') || undefined;

/** The line under a list that was cut short, if it was. */
export function andMore(shown: readonly unknown[], total: number): string[] {
  return total > shown.length ? [`and ${total - shown.length} more`] : [];
}
