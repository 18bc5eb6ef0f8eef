import { Cron as Croner } from 'croner';
import { invalid } from '../../common/options.ts';
import { readPattern, refusal } from './pattern.ts';

/** The first scheduled time after this one, both in milliseconds since 1970. Infinity if there is none. */
export type Schedule = (afterMs: number) => number;

/** A fixed distance from UTC, as in `+05:30` or `UTC-3`. */
const OFFSET = /^(?:UTC|GMT)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?$/i;

/** A job's pattern, checked, and the time zone that its code states, if any. */
export interface Timetable {
  /** Without its time zone. */
  readonly pattern: string;
  readonly timezone: string | undefined;
  /** The ticks in a time zone. Undefined stands for the process's own. */
  in(timezone: string | undefined): Schedule;
}

/** Throws if the pattern or the time zone will not do. */
export function readTimetable(pattern: string, option?: string): Timetable {
  const { fields, timezone: prefix, quartz } = readPattern(pattern);
  const [timezone, other] = [prefix, option].filter((zone) => zone !== undefined).map(readTimezone);
  if (other !== undefined && other !== timezone) {
    throw invalid(`The pattern is for the time zone ${timezone}, and the option timezone says ${other}. Give only one`);
  }
  const parse = (zone: string | undefined): Schedule => {
    const croner = new Croner(fields, {
      ...zoneOptions(zone),
      // By croner's default, `30 2,14 * * *` would repeat 2:30 when the clocks go back, and skip it when they go forward.
      fixedTimeRule: 'no-wildcard',
      // For steps from a start, as in `0/5`.
      sloppyRanges: true,
      alternativeWeekdays: quartz,
    });
    if (croner.getOnce()) throw new Error('it is a date');
    return (afterMs) => croner.nextRun(new Date(afterMs))?.getTime() ?? Infinity;
  };
  let latest: { zone: string | undefined; schedule: Schedule };
  try {
    latest = { zone: timezone, schedule: parse(timezone) };
  } catch (cause) {
    throw refusal(pattern, (cause as Error).message, cause);
  }
  if (latest.schedule(0) === Infinity) throw refusal(pattern, 'no day matches it');
  return {
    pattern: fields,
    timezone,
    in(zone) {
      if (zone !== latest.zone) latest = { zone, schedule: parse(zone) };
      return latest.schedule;
    },
  };
}

/** The name of the process's time zone. Undefined if it has none, as when `TZ` holds a POSIX rule. */
export function ownTimezone(): string | undefined {
  const { timeZone } = new Intl.DateTimeFormat().resolvedOptions();
  return timeZone === 'Etc/Unknown' ? undefined : timeZone;
}

function zoneOptions(timezone: string | undefined) {
  if (timezone === undefined) return {};
  const [, sign, hours, minutes = 0] = OFFSET.exec(timezone) ?? [];
  return sign ? { utcOffset: Number(`${sign}1`) * (60 * Number(hours) + Number(minutes)) } : { timezone };
}

function readTimezone(given: string): string {
  try {
    const timeZone = given.trim();
    return OFFSET.test(timeZone) ? timeZone : new Intl.DateTimeFormat('en', { timeZone }).resolvedOptions().timeZone;
  } catch {
    throw invalid(`A job's timezone takes a name such as Europe/Paris or UTC, not ${JSON.stringify(given)}`);
  }
}
