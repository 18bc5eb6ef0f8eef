import { readFileSync } from 'node:fs';
import { parseEnv } from 'node:util';
import { invalid } from '../common/options.ts';

/** Node's parser makes a byte order mark, and the spaces of a blank or indented line, part of the next name. */
const STRAY_SPACE = /^\uFEFF|^[ \t]+(?=\r?$|#|(?:export )?\w+ *=)/gm;
/** A comment, or a variable with its value, which may span lines if it is quoted. */
const ENTRY = /^[ \t]*(?:#|(?:export )?[^\s=]+ *= *(?:"[^"]*"|'[^']*'|`[^`]*`)?).*/gm;

/**
 * Puts the variables of these files in the environment, by the rules of `node --env-file`: a later file wins over an
 * earlier one, and the environment over both. Node sees the flag too, and stops first if a file is missing.
 */
export function loadEnvFiles(paths: readonly string[]): void {
  const variables: Record<string, string> = Object.assign({}, ...paths.map(read));
  for (const [name, value] of Object.entries(variables)) process.env[name] ??= value;
}

function read(path: string): object {
  let text: string;
  try {
    text = readFileSync(path, 'utf8');
  } catch (error) {
    throw invalid(`The file ${path} of --env-file cannot be read: ${(error as NodeJS.ErrnoException).code}`);
  }
  if (text.includes('\0')) throw invalid(`The file ${path} of --env-file is not UTF-8 text`);
  const clean = text.replace(STRAY_SPACE, '');
  // Node would skip such a line, or let it swallow the variable after it. It is not repeated, as it may be a secret.
  if (clean.replace(ENTRY, '').trim() !== '') {
    throw invalid(`The file ${path} of --env-file has a line that is neither NAME=VALUE nor a comment`);
  }
  return parseEnv(clean);
}
