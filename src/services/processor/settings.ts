import { inspect } from 'node:util';
import { CoterieError, type ErrorCode } from '../../common/errors.ts';
import { A_NAME, readName } from '../../common/names.ts';
import { isWhole, refuseUnknown } from '../../common/options.ts';

const MAX_TASKS = 256;
const DAY_MS = 86_400_000;

/** What holds for a processor in the whole cluster. */
export interface ProcessorSettings {
  /** How many messages are handled at once, in all. Only 1, the default, keeps them in order. */
  readonly tasks: number;
  /** 4 by default. It may be `Infinity`. */
  readonly maxAttempts: number;
  /** 1,000 by default. */
  readonly retryDelayMs: number;
  /** How long one attempt may take before it counts as failed. `Infinity` by default. */
  readonly timeoutMs: number;
  /** Whether a message that has had its attempts is moved aside. By default it stays, and the processor stops. */
  readonly deadLetter: boolean;
  /** Only members with this role run tasks. By default any member with a handler does. */
  readonly role: string | undefined;
}

/** The settings that a member's code gives. */
export type Stated = { [K in keyof ProcessorSettings]?: ProcessorSettings[K] | undefined };

/** What holds where neither the code nor an operator says otherwise. */
export const DEFAULTS: ProcessorSettings = {
  tasks: 1,
  maxAttempts: 4,
  retryDelayMs: 1000,
  timeoutMs: Infinity,
  deadLetter: false,
  role: undefined,
};

const between = (least: number, most: number) => (value: unknown) => (isWhole(value, least, most) ? value : undefined);

const RULES: Record<keyof ProcessorSettings, { takes: string; read(value: unknown): unknown }> = {
  tasks: { takes: `a whole number from 1 to ${MAX_TASKS}`, read: between(1, MAX_TASKS) },
  maxAttempts: {
    takes: 'a whole number, 1 or more, or Infinity',
    read: (value) => (value === Infinity ? value : between(1, Infinity)(value)),
  },
  retryDelayMs: { takes: `a whole number from 0 to ${DAY_MS}`, read: between(0, DAY_MS) },
  timeoutMs: {
    takes: `a whole number from 1 to ${DAY_MS}, or Infinity`,
    read: (value) => (value === Infinity ? value : between(1, DAY_MS)(value)),
  },
  deadLetter: { takes: 'true or false', read: (value) => (typeof value === 'boolean' ? value : undefined) },
  role: { takes: A_NAME, read: readName },
};

/** One setting, checked. A bad one is refused with `code`. */
export function readSetting(name: keyof ProcessorSettings, value: unknown, code: ErrorCode): unknown {
  const read = RULES[name].read(value);
  if (read === undefined) throw new CoterieError(code, `${name} takes ${RULES[name].takes}, not ${inspect(value)}`);
  return read;
}

/** Only the settings that are given, checked. */
export function readStated(options: Stated): Stated {
  refuseUnknown('A processor', options, ['store', 'handler', ...Object.keys(RULES)]);
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  return Object.fromEntries(
    given.map(([name, value]) => [name, readSetting(name as keyof ProcessorSettings, value, 'INVALID_OPTION')]),
  );
}
