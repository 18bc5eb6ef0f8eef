// JSON.parse rounds long numbers and drops the first of two equal keys in silence, and it names no line. So the
// tokens are checked first.

import type { Node, ParseError } from 'jsonc-parser';
import { MAX_DEPTH, MAX_VALUES, tooLarge } from './config.ts';
import { loadParser } from './load-parsers.cjs';
import { alteredNumber, EMPTY, FOREIGN_COMMENT, lineAt, mistakeIn, type Parsed, type Refuse } from './syntax.ts';

const DIALECT = { allowTrailingComma: true, disallowComments: true };
const BACKSLASH = 'A backslash begins an escape that JSON does not have. Write each one twice, as in "C:\\\\apps"';

/** By the parser's names for its errors. */
const PROBLEMS: Record<string, string> = {
  InvalidSymbol: 'Text and keys go in double quotes, and the only bare words are true, false and null',
  InvalidNumberFormat: 'A number is malformed',
  UnexpectedEndOfNumber: 'A number is malformed',
  PropertyNameExpected: 'A key in double quotes is missing',
  ValueExpected: 'A value is missing',
  ColonExpected: 'A colon is missing',
  CommaExpected: 'A comma is missing, or a number has a leading zero',
  CloseBraceExpected: 'A } is missing',
  CloseBracketExpected: 'A ] is missing',
  EndOfFileExpected: 'More follows the end of the configuration',
  InvalidCommentToken: FOREIGN_COMMENT,
  UnexpectedEndOfComment: FOREIGN_COMMENT,
  UnexpectedEndOfString: 'A closing quote is missing, or has a backslash before it',
  InvalidUnicode: BACKSLASH,
  InvalidEscapeCharacter: BACKSLASH,
  InvalidCharacter: 'Text has a tab or another control character. Write it as an escape, such as \\t',
};

/** Reads JSON, which may have trailing commas. It refuses whatever the value would not hold as it was written. */
export function parseJson(text: string, refuse: Refuse): Parsed {
  if (text.trim() === '') throw refuse(0, EMPTY);
  const commas = checkTokens(text, refuse);
  const strict = [-1, ...commas].map((comma, index) => text.slice(comma + 1, commas[index])).join('');
  const offsetOf = (path: readonly string[]) => path.reduce(childOf, loadParser().parseTree(text, [], DIALECT))?.offset;
  return { value: JSON.parse(strict), offsetOf };
}

/** Throws at the first problem. Gives the offsets of the trailing commas. */
function checkTokens(text: string, refuse: Refuse): number[] {
  const { visit, printParseErrorCode } = loadParser();
  /** The keys so far of each object or list that is open. */
  const open: Set<string>[] = [];
  const trailingCommas: number[] = [];
  /** Where the last comma was, until a value follows it. */
  let comma: number | undefined;
  let values = 0;
  const count = () => {
    comma = undefined;
    if (++values > MAX_VALUES) throw tooLarge();
  };
  const begin = (offset: number) => {
    count();
    // The exact limit is checked on the configuration, which may be only a part of this text.
    if (open.push(new Set()) > 2 * MAX_DEPTH) throw refuse(offset, `This is nested more than ${MAX_DEPTH} deep`);
  };
  const end = () => {
    if (comma !== undefined) trailingCommas.push(comma);
    comma = undefined;
    open.pop();
  };
  const onSeparator = (character: string, offset: number) => {
    if (character === ',') comma = offset;
  };
  const onObjectProperty = (key: string, offset: number) => {
    if (open.at(-1)?.has(key)) throw refuse(offset, `The key ${JSON.stringify(key)} comes twice`);
    open.at(-1)?.add(key);
  };
  const onLiteralValue = (value: unknown, offset: number, length: number) => {
    count();
    // Infinity is refused later, with all else that JSON cannot hold.
    if (typeof value !== 'number' || !Number.isFinite(value)) return;
    const [typed, kept] = [text.slice(offset, offset + length), `${value}`];
    if (typed !== kept && digitsOf(typed) !== digitsOf(kept)) throw refuse(offset, alteredNumber(typed, value));
  };
  const onError = (code: ParseError['error'], offset: number) => {
    const name = printParseErrorCode(code);
    const mistake = name === 'InvalidSymbol' ? mistakeIn(lineAt(text, offset).line) : undefined;
    throw refuse(offset, `This is not valid JSON: ${mistake ?? PROBLEMS[name] ?? name}`);
  };
  const nesting = { onObjectBegin: begin, onArrayBegin: begin, onObjectEnd: end, onArrayEnd: end };
  visit(text, { ...nesting, onObjectProperty, onSeparator, onLiteralValue, onError }, DIALECT);
  return trailingCommas;
}

/** The significant digits of a number, which are the same for 1.50, 15e-1 and 1.5, and differ once it is rounded. */
function digitsOf(number: string): string {
  return /[1-9](?:\d*[1-9])?/.exec(number.replace(/e.*|\./gi, ''))?.[0] ?? '';
}

function childOf(node: Node | undefined, key: string): Node | undefined {
  if (node?.type === 'array') return node.children?.[Number(key)];
  return node?.children?.find((property) => property.children?.[0]?.value === key)?.children?.[1];
}
