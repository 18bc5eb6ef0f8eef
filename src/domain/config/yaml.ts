import type { Alias, Document, Scalar, YAMLMap } from 'yaml';
import { withBuiltins } from '../../common/builtins.ts';
import type { DomainConfig } from './config.ts';
import { requireYaml } from './load-parsers.cjs';
import {
  alteredNumber,
  EMPTY,
  FOREIGN_COMMENT,
  lineAt,
  mistakeIn,
  NO_BREAK_SPACE,
  type Parsed,
  type Refuse,
} from './syntax.ts';

/** The escapes that YAML has and JSON lacks. Each gives an invisible character, and `"C:\apps\erp"` has two. */
const RARE_ESCAPES = new Set('0aevN_LP');
/** Text that is printed in double quotes, where escapes keep it whole and a terminal safe. */
const NEEDS_ESCAPES = /[^ -~\p{L}\p{N}]|^<<$|^\/\//u;

/** Reads one YAML 1.2 document. It refuses what the parser takes, but would not read as it was meant. */
export function parseYaml(text: string, refuse: Refuse): Parsed {
  const yaml = loadYaml();
  const document = documentIn(text, refuse);
  yaml.visit(document, {
    Map: (_, map) => checkKeys(map, refuse),
    Scalar(_, scalar) {
      const problem = problemWith(scalar, text);
      if (problem) throw refuse(scalar.range?.[0], problem);
    },
  });
  return {
    value: valueIn(document, refuse),
    offsetOf(path) {
      const node = document.getIn(path, true);
      return (yaml.isNode(node) ? node : document).range?.[0];
    },
  };
}

/** As YAML that `parseYaml` reads back exactly. */
export function toYaml(config: DomainConfig): string {
  const yaml = loadYaml();
  const document = new yaml.Document(config);
  yaml.visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string' && NEEDS_ESCAPES.test(node.value)) node.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString({ doubleQuotedAsJSON: true, lineWidth: 0 }).trimEnd();
}

function documentIn(text: string, refuse: Refuse): Document.Parsed {
  const yaml = loadYaml();
  const [document, second] = yaml
    .parseAllDocuments(text, { schema: 'core', merge: true, uniqueKeys: false, prettyErrors: false })
    .filter(({ contents, errors }) => errors.length > 0 || !yaml.isScalar(contents) || contents.source !== '');
  if (!document) throw refuse(0, EMPTY);
  const [fault] = [...document.errors, ...document.warnings].sort((a, b) => a.pos[0] - b.pos[0]);
  if (fault) {
    const { line } = lineAt(text, fault.pos[0]);
    const cause = mistakeIn(line) ?? (/^\s*[\w.-]+:\w/.test(line) ? 'A space must follow the colon' : fault.message);
    throw refuse(fault.pos[0], `This is not valid YAML: ${cause}`);
  }
  if (second) throw refuse(second.range[0], 'A second document begins, and a configuration is one');
  return document;
}

/** Also makes each key text, so that one such as 1.10 or 007 stays as it was typed. */
function checkKeys(map: YAMLMap, refuse: Refuse): void {
  const yaml = loadYaml();
  const seen = new Set<string>();
  for (const { key, value } of map.items) {
    if (!yaml.isScalar(key)) throw refuse((yaml.isNode(key) ? key : map).range?.[0], 'A key must be plain text');
    // The merge key, <<.
    if (typeof key.value === 'symbol') continue;
    const [source, offset] = [key.source ?? '', key.range?.[0]];
    key.value = source;
    // Indented with these, a key would silently land at another level.
    if (key.type === 'PLAIN' && source.startsWith('\u00a0')) throw refuse(offset, NO_BREAK_SPACE);
    if (key.type === 'PLAIN' && /^\/\/\s/.test(source)) throw refuse(offset, FOREIGN_COMMENT);
    if (seen.has(source)) throw refuse(offset, `The key ${JSON.stringify(source)} comes twice`);
    if (value === null && map.flow) throw refuse(offset, `The key ${JSON.stringify(source)} has no value`);
    seen.add(source);
  }
}

function problemWith({ value, source = '', type, anchor, range }: Scalar, text: string): string | undefined {
  const [start = 0, end = 0] = range ?? [];
  if (typeof value === 'number' && Number.isFinite(value) && source !== JSON.stringify(value)) {
    return alteredNumber(source, value);
  }
  if (type === 'QUOTE_DOUBLE') {
    const rare = text
      .slice(start, end)
      .match(/\\./gs)
      ?.find(([, letter = '']) => RARE_ESCAPES.has(letter));
    if (!rare) return undefined;
    const help = 'Use single quotes to keep backslashes, or an escape such as \\u001b if the character is meant';
    return `In double quotes, ${rare} would become an invisible character. ${help}`;
  }
  if (value !== null || source !== '') return undefined;
  // As in `colour: #fff` or `password: &x1`.
  const swallowed = anchor ? `&${anchor}` : /^[ \t]*(#[^\s#]+)/.exec(text.slice(end, end + 80))?.[1];
  return swallowed && `YAML reads ${swallowed} as no value at all. Put it in quotes to keep it as text`;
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

const loadYaml = () => withBuiltins(requireYaml);
