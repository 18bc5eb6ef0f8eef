import { isMissingSchema } from './failures.ts';

/**
 * Runs `create`, and makes the schema first if that is missing too. It is for when something has been found missing,
 * as even IF NOT EXISTS takes a right to create. `oneAtATime` takes a lock, without which making a table is not atomic.
 */
export async function createMissing(
  transact: (statements: string[]) => Promise<unknown>,
  { schema, oneAtATime, create }: { schema: string; oneAtATime: string; create: string[] },
): Promise<void> {
  try {
    await transact([oneAtATime, ...create]);
  } catch (error) {
    if (!isMissingSchema(error)) throw error;
    await transact([oneAtATime, `CREATE SCHEMA IF NOT EXISTS ${schema}`, ...create]);
  }
}
