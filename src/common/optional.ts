import { createRequire } from 'node:module';
import { CoterieError } from './errors.ts';

/** Loads an optional peer dependency. `neededBy` names the feature, for the message when it is not installed. */
export function loadOptional<Module>(name: string, neededBy: string): Module {
  const require = createRequire(import.meta.url);
  try {
    require.resolve(name);
  } catch (cause) {
    const message = `${neededBy} needs the package "${name}". Install it with: npm install ${name}`;
    throw new CoterieError('MISSING_DEPENDENCY', message, { cause });
  }
  return require(name);
}
