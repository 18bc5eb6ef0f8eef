import type pg from 'pg';
import { CoterieError } from '../common/errors.ts';

export type Driver = typeof pg;

/** Loads the optional package. `neededBy` names the feature, for the message when it is not installed. */
export async function loadDriver(neededBy: string): Promise<Driver> {
  try {
    return (await import('pg')).default;
  } catch (cause) {
    const message = `${neededBy} needs the package "pg". Install it with: npm install pg`;
    throw new CoterieError('MISSING_DEPENDENCY', message, { cause });
  }
}
