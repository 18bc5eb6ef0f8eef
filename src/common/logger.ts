import type { Logger, LogMethod } from '../../protocols/log.ts';
import { withBuiltins } from './builtins.ts';
import { loadPino } from './load-pino.cjs';
import { invalid } from './options.ts';

export type { Logger };

/** One of a logger's methods. */
export type Level = keyof Logger;

/** The methods that a logger must have. */
export const METHODS: readonly Level[] = ['debug', 'info', 'warn', 'error'];
const LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'];

type Levelled = Logger & { isLevelEnabled?(level: Level): boolean };

/** The user's logger, or else the default. If the user's throws, that is an unhandled rejection, and our work goes on. */
export function loggerFor(given: Levelled | undefined, levelSetting: string | undefined): Levelled {
  if (!given) return defaultLogger(levelSetting);
  const method =
    (name: Level): LogMethod =>
    async (fields, message) =>
      given[name](fields, message);
  return loggerOf(method, (name) => given.isLevelEnabled?.(name) ?? true);
}

/** Logs to stderr. pino costs 9 MB and most processes never log, so it is loaded with the first line. */
function defaultLogger(levelSetting: string | undefined): Logger {
  const level = levelSetting?.trim().toLowerCase() || 'warn';
  if (!LEVELS.includes(level)) {
    throw invalid(`COTERIE_LOG_LEVEL takes one of ${LEVELS.join(', ')}`);
  }
  let logger: Logger | undefined;
  const isLevelEnabled = (name: Level) => LEVELS.indexOf(name) >= LEVELS.indexOf(level);
  const method = (name: Level): LogMethod => {
    if (!isLevelEnabled(name)) return () => {};
    return (fields, message) => {
      logger ??= withBuiltins(loadPino).pino({ name: 'coterie', level }, process.stderr);
      logger[name](fields, message);
    };
  };
  return loggerOf(method, isLevelEnabled);
}

function loggerOf(method: (name: Level) => LogMethod, isLevelEnabled: (name: Level) => boolean): Levelled {
  return { debug: method('debug'), info: method('info'), warn: method('warn'), error: method('error'), isLevelEnabled };
}

/** The levels at which a logger writes: all of them, unless it has pino's `isLevelEnabled`. */
export function levelsOf(logger: Levelled): Level[] {
  return METHODS.filter((level) => logger.isLevelEnabled?.(level) ?? true);
}
