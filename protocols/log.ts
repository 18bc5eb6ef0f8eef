import type { Clock } from './host.ts';

export type LogMethod = (fields: object, message: string) => void;

/** The part of pino that Coterie uses. */
export type Logger = Record<'debug' | 'info' | 'warn' | 'error', LogMethod>;

const WARNING_INTERVAL_MS = 60_000;

/** For trouble that others can cause at any rate. Each message must be one of a fixed few. */
export function rareWarnings(logger: Logger, clock: Clock): LogMethod {
  const warnedAt = new Map<string, number>();
  return (fields, message) => {
    const now = clock.now();
    if (now < (warnedAt.get(message) ?? -Infinity) + WARNING_INTERVAL_MS) return;
    warnedAt.set(message, now);
    logger.warn(fields, message);
  };
}
