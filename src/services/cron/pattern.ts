// Patterns as people bring them from crontabs, Kubernetes, Spring, Quartz and AWS. croner does the parsing. This only
// takes off a time zone, and catches the patterns that croner would read differently from where they were written.
import { CoterieError } from '../../common/errors.ts';

const WEEKDAYS = ['SUN', 'MON', 'TUE', 'WED', 'THU', 'FRI', 'SAT'];
/** A day by its number. A number after `#` or `/` counts weeks or steps. */
const DAY_NUMBER = /(?<![#/\d])\d+/g;

/** A pattern, taken apart. */
export interface Pattern {
  /** What croner is given. */
  readonly fields: string;
  /** From a `CRON_TZ=` or `TZ=` prefix. */
  readonly timezone: string | undefined;
  /** Whether it is in Quartz's form, with no day by number. A range such as `FRI-MON` may then wrap round the week. */
  readonly quartz: boolean;
}

/** The error for a pattern that will not do. */
export function refusal(pattern: string, why: string, cause?: unknown): CoterieError {
  const message = `The cron pattern ${JSON.stringify(pattern)} is refused: ${why}`;
  return new CoterieError('INVALID_ARGUMENT', message, { cause });
}

/** Throws, with the form to write, if the pattern means something else in Quartz or AWS. */
export function readPattern(pattern: string): Pattern {
  if (typeof pattern !== 'string') throw new CoterieError('INVALID_ARGUMENT', 'A cron pattern is a string');
  const [, prefix = '', timezone, rest = ''] = /^\s*((?:CRON_)?TZ=["']?([^\s"']*)["']?\s+)?(.*)$/is.exec(pattern) ?? [];
  const wrapped = /^cron\((.*)\)$/is.exec(rest.trim())?.[1];
  const fields = (wrapped ?? rest).trim().split(/\s+/);
  const form = (parts: readonly string[], zone = prefix) => JSON.stringify(`${zone.trim()} ${parts.join(' ')}`.trim());

  // Quartz and AWS have a `?` for one of the two kinds of day, so its place shows which field comes first.
  const [, , third, , fifth = '', sixth = ''] = fields;
  if (fields.length === 6 && (wrapped !== undefined || third === '?' || fifth === '?' || /\d{4}/.test(sixth))) {
    const days = [...fields.slice(0, 4), named(fifth, 1)];
    const year = sixth === '*' ? [] : [sixth];
    // Only Quartz's form has a year, or a range of days that may wrap round the week.
    const plain = year.length === 0 && !wraps(named(fifth, 1));
    const ours = plain ? days.map((field) => field.replace('?', '*')) : ['0', ...days, ...year];
    const why = 'it is in the form of AWS, from minutes to year, and here six fields begin with the seconds';
    throw refusal(pattern, `${why}. Write ${form(ours, prefix || 'CRON_TZ=UTC')}`);
  }
  const marked = fields.length >= 6 && (fields[3] === '?' || sixth === '?');
  const numbers = sixth.match(DAY_NUMBER)?.map(Number) ?? [];
  // Quartz has no day 0, so a pattern that has one is not from there.
  if (marked && numbers.length > 0 && numbers.every((day) => day >= 1 && day <= 7)) {
    const [quartz, unix] = [1, 0].map((sunday) => form(fields.with(5, named(sixth, sunday))));
    const why = 'Quartz counts the days of the week from Sunday as 1, and cron and Spring from Monday as 1';
    throw refusal(pattern, `${why}. Write ${quartz} if it is from Quartz, or else ${unix}`);
  }
  return { fields: fields.join(' '), timezone, quartz: marked && numbers.length === 0 };
}

function wraps(weekdays: string): boolean {
  const ranges = [...weekdays.toUpperCase().matchAll(/([A-Z]{3})-([A-Z]{3})/g)];
  return ranges.some(([, from = '', to = '']) => WEEKDAYS.indexOf(from) > WEEKDAYS.indexOf(to));
}

/** A field of weekdays with names for its numbers, given the number of Sunday. */
function named(field: string, sunday: number): string {
  return field
    .replace(DAY_NUMBER, (day) => WEEKDAYS[(Number(day) - sunday) % 7] ?? day)
    .replace(/(?<=[A-Z]{3})L$/i, '#L');
}
