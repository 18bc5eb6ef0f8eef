import { Cron as Croner } from 'croner';
import { invalid } from '../../common/options.ts';
import { readPattern, refusal } from './pattern.ts';

/** The first scheduled time after this one, both in milliseconds since 1970. Infinity if there is none. */
export type Schedule = (afterMs: number) => number;

/** A fixed distance from UTC, as in `+05:30` or `UTC-3`. */
const OFFSET = /^(?:UTC|GMT)?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?$/i;

const MAX_REMEMBERED = 1000;

/** Parsing and time zones cost a good part of a millisecond, and thousands of jobs mostly have a few between them. */
const schedules = new Map<string, Schedule>();
const zones = new Map<string, string>();
const ownZones = new Map<string, string | undefined>();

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
  let latest: { zone: string | undefined; schedule: Schedule } | undefined;
  const scheduleIn = (zone: string | undefined) => {
    if (latest && latest.zone === zone) return latest.schedule;
    latest = { zone, schedule: remembered(schedules, `${zone} ${fields}`, () => parse(fields, quartz, zone)) };
    return latest.schedule;
  };
  try {
    scheduleIn(timezone ?? ownTimezone());
  } catch (cause) {
    throw refusal(pattern, (cause as Error).message, cause);
  }
  return { pattern: fields, timezone, in: scheduleIn };
}

function parse(fields: string, quartz: boolean, timezone: string | undefined): Schedule {
  const croner = new Croner(fields, {
    ...zoneOptions(timezone),
    // By croner's default, `30 2,14 * * *` would repeat 2:30 when the clocks go back, and skip it when they go forward.
    fixedTimeRule: 'no-wildcard',
    // For steps from a start, as in `0/5`.
    sloppyRanges: true,
    alternativeWeekdays: quartz,
  });
  if (croner.getOnce()) throw new Error('it is a date');
  // No tick lies between these two, so the second answers for every time in between.
  let [from, tick] = [0, 0];
  const schedule = (afterMs: number) => {
    if (afterMs < from || afterMs >= tick)
      [from, tick] = [afterMs, croner.nextRun(new Date(afterMs))?.getTime() ?? Infinity];
    return tick;
  };
  if (schedule(0) === Infinity) throw new Error('no day matches it');
  return schedule;
}

function remembered<T>(cache: Map<string, T>, key: string, make: () => T): T {
  if (cache.size >= MAX_REMEMBERED) cache.clear();
  if (!cache.has(key)) cache.set(key, make());
  return cache.get(key) as T;
}

/** The name of the process's time zone. Undefined if it has none, as when `TZ` holds a POSIX rule. */
export function ownTimezone(): string | undefined {
  return remembered(ownZones, `${process.env.TZ}`, () => {
    const { timeZone } = new Intl.DateTimeFormat().resolvedOptions();
    return timeZone === 'Etc/Unknown' ? undefined : timeZone;
  });
}

function zoneOptions(timezone: string | undefined) {
  if (timezone === undefined) return {};
  const [, sign, hours, minutes = 0] = OFFSET.exec(timezone) ?? [];
  return sign ? { utcOffset: Number(`${sign}1`) * (60 * Number(hours) + Number(minutes)) } : { timezone };
}

function readTimezone(given: string): string {
  try {
    const timeZone = given.trim();
    if (OFFSET.test(timeZone)) return timeZone;
    return remembered(zones, timeZone, () => new Intl.DateTimeFormat('en', { timeZone }).resolvedOptions().timeZone);
  } catch {
    throw invalid(`A job's timezone takes a name such as Europe/Paris or UTC, not ${JSON.stringify(given)}`);
  }
}
