// Configurations as text: the files that people write, and what `coterie domain get` prints.
import { isUtf8 } from 'node:buffer';
import { readFileSync, statSync } from 'node:fs';
import { CoterieError } from '../../common/errors.ts';
import { isWhole } from '../../common/options.ts';
import { type DomainConfig, encodeConfig, isObject, MAX_CONFIG_BYTES } from './config.ts';
import { parseJson } from './json.ts';
import { lineAt, type Refuse } from './syntax.ts';
import { parseYaml, toYaml } from './yaml.ts';

/** Comments, indentation and escapes make a file larger than its JSON. */
export const MAX_FILE_BYTES = 4 * MAX_CONFIG_BYTES;

/** The comment with which `get` begins its YAML. */
const REVISION_LINE = /^# *revision +(\d{1,15}) *$/im;

/** A configuration with its revision, as `coterie domain get --json` prints it. */
export interface ConfigExport {
  readonly revision: number;
  readonly config: DomainConfig;
  /** The name of a host, if this is that host's own copy and no master has vouched for it. */
  readonly copyOf?: string;
}

/** What a file holds. */
export interface ConfigFile {
  /** The configuration, as JSON. */
  readonly text: string;
  /** If `get` printed the file: the revision that it was made from. */
  readonly revision: number | undefined;
}

/** Reads a configuration from a JSON or YAML file, which `coterie domain get` may have printed. An error names the line. */
export function readConfigFile(path: string): DomainConfig {
  return JSON.parse(parseConfigFile(loadFile(path), path).text);
}

/** The bytes of a configuration file. */
export function loadFile(path: string): Uint8Array {
  try {
    if (statSync(path).size <= MAX_FILE_BYTES) return readFileSync(path);
  } catch (cause) {
    throw new CoterieError('INVALID_CONFIG', `${path} cannot be read: ${(cause as Error).message}`, { cause });
  }
  throw new CoterieError('TOO_LARGE', `${path} is larger than the ${MAX_FILE_BYTES} bytes that such a file may take`);
}

/** The end of `name` says whether the file is JSON or YAML. If it says neither, the text does. */
export function parseConfigFile(bytes: Uint8Array, name: string): ConfigFile {
  const source = new Source(bytes, name);
  const header = REVISION_LINE.exec(source.text);
  // No JSON begins with a comment, so this is the YAML of `get`, whatever name it was saved under.
  const isYaml = header?.index === 0 || /\.ya?ml$/i.test(name);
  const { value, encode } = source.parse(!isYaml && (/\.json$/i.test(name) || source.looksLikeJson));
  if (header) return { text: encode(value), revision: Number(header[1]) };
  if (isExport(value)) return { text: encode(value.config, 'config'), revision: value.revision };
  return { text: encode(value), revision: undefined };
}

/** The body of a request is the bare configuration. Gives it as JSON. */
export function parseConfigBody(bytes: Uint8Array, maxYamlBytes: number): string {
  const source = new Source(bytes, 'The request');
  if (!source.looksLikeJson && bytes.length > maxYamlBytes) {
    throw source.refuse(0, `Over ${maxYamlBytes} bytes it must be JSON. \`coterie domain apply\` takes any file`);
  }
  const { value, encode } = source.parse(source.looksLikeJson);
  return encode(value);
}

/** The lines of a YAML file from which `parseConfigFile` reads this configuration and its revision. */
export function printExport({ revision, config, copyOf }: ConfigExport): string[] {
  const mark = copyOf === undefined ? [] : [`# This is the copy of ${copyOf}. The domain may have a later revision.`];
  const yaml = toYaml(config);
  // Indentation can make YAML too large to be read back. JSON is YAML too, and has none.
  const body = Buffer.byteLength(yaml) < MAX_FILE_BYTES / 2 ? yaml.split('\n') : [JSON.stringify(config)];
  return [`# revision ${revision}`, ...mark, ...body];
}

function isExport(value: unknown): value is ConfigExport {
  if (!isObject(value)) return false;
  const { revision, config, copyOf = '', ...others } = value;
  return isWhole(revision, 0) && isObject(config) && typeof copyOf === 'string' && Object.keys(others).length === 0;
}

/** A text whose errors name their line. */
class Source {
  readonly text: string;
  readonly #name: string;

  constructor(bytes: Uint8Array, name: string) {
    this.text = new TextDecoder().decode(bytes).replace(/\r\n?/g, '\n');
    this.#name = name;
    if (!isUtf8(bytes) || this.text.includes('\0')) {
      throw this.refuse(this.text.search(/[\uFFFD\0]/), 'This is not UTF-8. Save it as UTF-8');
    }
  }

  /** As YAML, a mistake in JSON such as `tru` or a comment would pass for text. */
  get looksLikeJson(): boolean {
    return /^\s*(\/[/*]\s|\{\s*["“/}])/.test(this.text);
  }

  readonly refuse: Refuse = (offset, problem) => new CoterieError('INVALID_CONFIG', this.#placeOf(offset) + problem);

  /** `encode` checks that the value, or its part at `root`, is a configuration, and gives it as JSON. */
  parse(json: boolean) {
    const { value, offsetOf } = (json ? parseJson : parseYaml)(this.text, this.refuse);
    const encode = (config: unknown, ...root: string[]) =>
      encodeConfig(config, (path) => this.#placeOf(offsetOf([...root, ...path])));
    return { value, encode };
  }

  #placeOf(offset = 0): string {
    return `${this.#name}, line ${lineAt(this.text, offset).number}: `;
  }
}
