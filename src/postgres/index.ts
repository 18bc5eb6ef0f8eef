export { DatabaseLock } from './lock.ts';
export type { DatabaseLockOptions } from './options.ts';
