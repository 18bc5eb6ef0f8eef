import { createRequire } from 'node:module';
import type { Logger, LogMethod } from '../../protocols/log.ts';
import { invalid } from './options.ts';

export type { Logger };

const LEVELS = ['trace', 'debug', 'info', 'warn', 'error', 'fatal', 'silent'];

/** Logs to stderr. pino costs 9 MB and most processes never log, so it is loaded with the first line. */
export function defaultLogger(levelSetting: string | undefined): Logger {
  const level = levelSetting?.trim().toLowerCase() || 'warn';
  if (!LEVELS.includes(level)) {
    throw invalid(`COTERIE_LOG_LEVEL takes one of ${LEVELS.join(', ')}`);
  }
  let logger: Logger | undefined;
  const method = (name: keyof Logger): LogMethod => {
    if (LEVELS.indexOf(name) < LEVELS.indexOf(level)) return () => {};
    return (fields, message) => {
      if (!logger) {
        const { pino }: typeof import('pino') = createRequire(import.meta.url)('pino');
        logger = pino({ name: 'coterie', level }, process.stderr);
      }
      logger[name](fields, message);
    };
  };
  return { debug: method('debug'), info: method('info'), warn: method('warn'), error: method('error') };
}
