import { isUtf8 } from 'node:buffer';
import { readFileSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Alias, Document } from 'yaml';
import { CoterieError } from '../../common/errors.ts';
import { type DomainConfig, encodeConfig, MAX_CONFIG_BYTES } from './config.ts';

/** Comments and indentation make a file larger than its JSON. */
export const MAX_FILE_BYTES = 4 * MAX_CONFIG_BYTES;

type Refuse = (offset: number | undefined, problem: string) => CoterieError;

const NO_BREAK_SPACE = 'The line has a no-break space where a plain one belongs';

/** What the parsers describe poorly, by the look of the line at fault. */
const COMMON_MISTAKES: [RegExp, string][] = [
  [/^\s*```/, 'The line is a code fence, left from pasting'],
  [/(^|\s)\/[/*]/, 'The line has a comment. JSON has none, and those of YAML begin with #'],
  [/(^ *|[:,-] *)\u00a0/, NO_BREAK_SPACE],
  [/^\s*[\w.-]+:\w/, 'A space must follow the colon'],
];

/** Reads a configuration from a JSON or YAML file. An error names the line. */
export function readConfigFile(path: string): DomainConfig {
  return JSON.parse(parseConfig(loadFile(path), path));
}

export function loadFile(path: string): Uint8Array {
  try {
    if (statSync(path).size <= MAX_FILE_BYTES) return readFileSync(path);
  } catch (cause) {
    throw new CoterieError('INVALID_CONFIG', `${path} cannot be read: ${(cause as Error).message}`, { cause });
  }
  throw new CoterieError('TOO_LARGE', `${path} is larger than the ${MAX_FILE_BYTES} bytes that such a file may take`);
}

/** Gives the configuration as JSON. JSON is a part of YAML, so one parser, which knows about lines, reads both. */
export function parseConfig(bytes: Uint8Array, name: string): string {
  const text = new TextDecoder().decode(bytes).replace(/\r\n?/g, '\n');
  const at = (offset = 0) => `${name}, line ${lineAt(text, offset)}: `;
  const refuse: Refuse = (offset, problem) => new CoterieError('INVALID_CONFIG', at(offset) + problem);
  if (!isUtf8(bytes) || text.includes('\0')) {
    throw refuse(text.search(/[\uFFFD\0]/), 'This is not UTF-8. Save it as UTF-8');
  }

  // As YAML, a slip in JSON such as `tru` would pass for a string.
  const json = /\.json$/i.test(name) || (!/\.ya?ml$/i.test(name) && /^\s*\{\s*"/.test(text));
  const document = documentIn(text, json, refuse);
  checkNodes(document, refuse);
  return encodeConfig(valueIn(document, refuse), (path) => {
    const node = document.getIn(path, true);
    return at((loadYaml().isNode(node) ? node : document).range?.[0]);
  });
}

function documentIn(text: string, json: boolean, refuse: Refuse): Document.Parsed {
  const yaml = loadYaml();
  const [document, second] = yaml
    .parseAllDocuments(text, { schema: json ? 'json' : 'core', merge: true, uniqueKeys: false, prettyErrors: false })
    .filter(({ contents, errors }) => errors.length > 0 || !yaml.isScalar(contents) || contents.source !== '');
  if (!document) throw refuse(0, 'There is no configuration here. An empty one is written {}');
  const [fault] = [...document.errors, ...document.warnings].sort((a, b) => a.pos[0] - b.pos[0]);
  if (fault) {
    const [offset, problem] = (json && jsonFaultIn(text)) || [fault.pos[0], fault.message];
    const line = text.split('\n')[lineAt(text, offset) - 1] ?? '';
    const cause = COMMON_MISTAKES.find(([pattern]) => pattern.test(line))?.[1] ?? problem;
    throw refuse(offset, `This is not valid ${json ? 'JSON' : 'YAML'}: ${cause}`);
  }
  if (second) throw refuse(second.range[0], 'A second document begins, and a configuration is one');
  return document;
}

/** Refuses what the parser takes, but would not read as it was meant. */
function checkNodes(document: Document, refuse: Refuse): void {
  const yaml = loadYaml();
  yaml.visit(document, {
    Map(_, map) {
      const seen = new Set<string>();
      for (const { key, value } of map.items) {
        if (!yaml.isScalar(key)) throw refuse((yaml.isNode(key) ? key : map).range?.[0], 'A key must be plain text');
        if (typeof key.value === 'symbol') continue;
        // A key such as 1.10 or 007 stays as it was typed.
        key.value = key.source;
        const word = JSON.stringify(key.value);
        // Indented with these, a key would silently land at another level.
        if (key.type === 'PLAIN' && key.source?.startsWith('\u00a0')) throw refuse(key.range?.[0], NO_BREAK_SPACE);
        if (seen.has(word)) throw refuse(key.range?.[0], `The key ${word} comes twice`);
        if (value === null && map.flow) throw refuse(key.range?.[0], `The key ${word} has no value`);
        seen.add(word);
      }
    },
    Scalar(_, { value, source = '', range }) {
      if (typeof value !== 'number') return;
      const inexact = /^[-+]?\d+$/.test(source) && !Number.isSafeInteger(value);
      if (inexact || /^[-+]?0\d/.test(source)) {
        throw refuse(range?.[0], `As a number, ${source} would lose digits. Put it in quotes to keep it as text`);
      }
    },
  });
}

function valueIn(document: Document, refuse: Refuse): unknown {
  try {
    return document.toJS({ maxAliasCount: 10_000 });
  } catch (error) {
    // Only aliases fail here, and with no place. Name the one that has no anchor, or else the first.
    const { message } = error as Error;
    const aliases: Alias[] = [];
    loadYaml().visit(document, { Alias: (_, alias) => void aliases.push(alias) });
    const culprit = aliases.find(({ source }) => message.endsWith(`: ${source}`)) ?? aliases[0];
    throw refuse(culprit?.range?.[0], message);
  }
}

/** In the words of JSON, which are clearer than those of YAML. They do not always come with a place. */
function jsonFaultIn(text: string): [offset: number, problem: string] | undefined {
  try {
    JSON.parse(text);
    return undefined;
  } catch (error) {
    const [, problem, offset] = /^(.*?)(?: in JSON)? at position (\d+)/.exec((error as Error).message) ?? [];
    return problem === undefined ? undefined : [Number(offset), problem];
  }
}

const lineAt = (text: string, offset: number) => text.slice(0, offset).split('\n').length;
const loadYaml = (): typeof import('yaml') => createRequire(import.meta.url)('yaml');
