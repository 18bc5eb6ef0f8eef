import { Inexact } from '../../../common/place.ts';

/** In valid JSON: a string, a number, or a mark that changes the place. */
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*|[[\]{},]/g;
/** Any decimal of this many digits survives a double. */
const SAFE_DIGITS = 15;
/** The most that `toExponential` gives. */
const MAX_DIGITS = 101;

/** An open array or object. `keys` is what an object has had, and `step` is undefined while a key is due. */
interface Level {
  step: string | number | undefined;
  readonly keys?: Set<string>;
}

/**
 * Parses JSON exactly: an integer that a number cannot hold becomes a BigInt. Throws `Inexact` for a decimal that
 * would be rounded, and for a key that would hide an earlier one.
 */
export function readJson(text: string): unknown {
  const root = [JSON.parse(text)];
  // JSON.parse does not show the text of a value in Node 20, so a second pass does.
  let level: Level = { step: 0 };
  const levels = [level];
  const steps = () => levels.map(({ step }) => step as string | number);
  const largeIntegers: [path: (string | number)[], value: bigint][] = [];
  for (const [token] of text.matchAll(TOKEN)) {
    if (token === '[' || token === '{') {
      level = token === '[' ? { step: 0 } : { step: undefined, keys: new Set() };
      levels.push(level);
    } else if (token === ']' || token === '}') {
      levels.pop();
      level = levels.at(-1) as Level;
    } else if (token === ',') {
      level.step = level.keys ? undefined : Number(level.step) + 1;
    } else if (level.keys && level.step === undefined) {
      const key: string = JSON.parse(token);
      level.step = key;
      if (level.keys.has(key)) throw new Inexact('is given twice', ...steps().slice(1));
      level.keys.add(key);
    } else if (/^-?\d+$/.test(token)) {
      if (!Number.isSafeInteger(Number(token))) largeIntegers.push([steps(), BigInt(token)]);
    } else if (!token.startsWith('"') && !fitsDouble(token)) {
      throw new Inexact(`is ${token.slice(0, 50)}, which a number would hold as ${Number(token)}`, ...steps().slice(1));
    }
  }
  for (const [path, value] of largeIntegers) {
    const parent = path.slice(0, -1).reduce((outer, step) => Reflect.get(outer, step), root);
    Reflect.set(parent, path.at(-1) as string | number, value);
  }
  return root[0];
}

/** Whether the nearest double gives these digits back. That admits 0.10000000000000001, which is how C prints 0.1. */
function fitsDouble(literal: string): boolean {
  if (literal.length <= SAFE_DIGITS && !/e/i.test(literal)) return true;
  const value = Number(literal);
  const digits = significantDigits(literal);
  if (digits === '') return true;
  if (!Number.isFinite(value) || digits.length > MAX_DIGITS) return false;
  return [String(value), value.toExponential(digits.length - 1)].some((text) => significantDigits(text) === digits);
}

const significantDigits = (literal: string) => /[1-9](?:\d*[1-9])?/.exec(literal.replace(/e.*|\./gi, ''))?.[0] ?? '';
