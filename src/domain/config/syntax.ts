// What the readers of JSON and YAML share.
import type { CoterieError } from '../../common/errors.ts';

/** Makes the error for a problem at an offset in the text. */
export type Refuse = (offset: number | undefined, problem: string) => CoterieError;

/** A file's value, not yet checked to be a configuration. */
export interface Parsed {
  readonly value: unknown;
  /** Where in the text the part with this path begins. */
  offsetOf(path: readonly string[]): number | undefined;
}

/** For a file with no value at all. */
export const EMPTY = 'There is no configuration here. An empty one is written {}';
/** For a line that was pasted from a web page. */
export const NO_BREAK_SPACE = 'The line has a no-break space where a plain one belongs';
/** For a line with a comment in the style of C. */
export const FOREIGN_COMMENT = 'The line has a comment. JSON has none, and those of YAML begin with #';

const COMMON_MISTAKES: [RegExp, string][] = [
  [/^\s*```/, 'The line is a code fence, left from pasting'],
  [/(^|\s)\/[/*]/, FOREIGN_COMMENT],
  [/(^ *|[:,-] *)\u00a0/, NO_BREAK_SPACE],
  [/(^\s*|[:,{[]\s*)[“”„]/, 'The line has curly quotes where straight ones belong'],
];

/** Names a mistake that the parsers describe poorly, by the look of the line at fault. */
export function mistakeIn(line: string): string | undefined {
  return COMMON_MISTAKES.find(([pattern]) => pattern.test(line))?.[1];
}

/** The line that has this offset, with its number. Lines end in line feeds. */
export function lineAt(text: string, offset: number): { number: number; line: string } {
  const number = text.slice(0, offset).split('\n').length;
  return { number, line: text.split('\n', number)[number - 1] ?? '' };
}

/** For a number that would not come back as it was typed. */
export function alteredNumber(typed: string, value: number): string {
  return `As a number, ${typed} would become ${value}. Put it in quotes to keep it as text, or write ${value} if that is meant`;
}
