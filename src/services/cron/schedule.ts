import { createRequire } from 'node:module';
import { CoterieError } from '../../common/errors.ts';

/** The first scheduled time after this one, both in milliseconds since 1970. Infinity if there is none. */
export type Schedule = (afterMs: number) => number;

export function readSchedule(pattern: string, timezone: string | undefined): Schedule {
  if (typeof pattern !== 'string') throw new CoterieError('INVALID_ARGUMENT', 'A cron pattern is a string');
  const refuse = (why: string, cause?: unknown) =>
    new CoterieError('INVALID_ARGUMENT', `The cron pattern ${JSON.stringify(pattern)} is refused: ${why}`, { cause });
  const options = timezone === undefined ? {} : { timezone: readTimezone(timezone) };
  const { Cron }: typeof import('croner') = createRequire(import.meta.url)('croner');
  let cron: InstanceType<typeof Cron>;
  try {
    // By croner's default, `30 2,14 * * *` would repeat 2:30 when the clocks go back, and skip it when they go forward.
    cron = new Cron(pattern, { ...options, fixedTimeRule: 'no-wildcard' });
  } catch (cause) {
    throw refuse((cause as Error).message, cause);
  }
  if (cron.getOnce()) throw refuse('it is a date');
  const schedule = (afterMs: number) => cron.nextRun(new Date(afterMs))?.getTime() ?? Infinity;
  if (schedule(0) === Infinity) throw refuse('no day matches it');
  return schedule;
}

function readTimezone(timezone: string): string {
  try {
    return new Intl.DateTimeFormat('en', { timeZone: timezone.trim() }).resolvedOptions().timeZone;
  } catch (cause) {
    const message = `The option timezone takes a name such as Europe/Paris or UTC, not ${JSON.stringify(timezone)}`;
    throw new CoterieError('INVALID_OPTION', message, { cause });
  }
}
