import { usageError } from '../../../common/errors.ts';

const CREDENTIALS = ['COTERIE_SECRET', 'COTERIE_DOMAIN_TOKEN', 'COTERIE_DATABASE_URL'];
/** This is the program's own, unless `--database` falls back on it. */
const GENERAL_URL = 'DATABASE_URL';

/** Reads one `--pass-env`, and adds its names to those of earlier ones. */
export function readPassed(text: string, earlier: string[] = []): string[] {
  const names = text.toUpperCase().match(/[^\s,]+/g) ?? [];
  const withheld = [...CREDENTIALS, GENERAL_URL];
  if (names.length > 0 && names.every((name) => withheld.includes(name))) return [...earlier, ...names];
  throw usageError(`--pass-env takes ${withheld.join(', ')}, not "${text}". The program has all other variables`);
}

/** The wrapper's environment, without the credentials that the program was not asked to get. */
export function programEnvironment(
  env: NodeJS.ProcessEnv,
  { database, passEnv = [] }: { database?: boolean; passEnv?: string[] },
): NodeJS.ProcessEnv {
  const withheld = database && !env.COTERIE_DATABASE_URL?.trim() ? [...CREDENTIALS, GENERAL_URL] : CREDENTIALS;
  return Object.fromEntries(Object.entries(env).filter(([name]) => passEnv.includes(name) || !withheld.includes(name)));
}
