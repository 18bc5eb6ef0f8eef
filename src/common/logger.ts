import type { Logger, LogMethod } from '../../protocols/log.ts';
import { withBuiltins } from './builtins.ts';
import { loadPino } from './load-pino.cjs';
import { invalid } from './options.ts';

export type { Logger };

/** One of a logger's methods. */
export type Level = keyof Logger;

const METHODS: readonly Level[] = ['debug', 'info', 'warn', 'error'];
const LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'];

/** Logs to stderr. pino costs 9 MB and most processes never log, so it is loaded with the first line. */
export function defaultLogger(levelSetting: string | undefined): Logger {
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
  const methods = { debug: method('debug'), info: method('info'), warn: method('warn'), error: method('error') };
  return Object.assign(methods, { isLevelEnabled });
}

/** The levels at which a logger writes: all of them, unless it has pino's `isLevelEnabled`. */
export function levelsOf(logger: Logger & { isLevelEnabled?(level: Level): boolean }): Level[] {
  return METHODS.filter((level) => logger.isLevelEnabled?.(level) ?? true);
}
