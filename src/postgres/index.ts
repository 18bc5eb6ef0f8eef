/// <reference types="node" preserve="true" />
/// <reference lib="esnext.disposable" preserve="true" />
export { DatabaseLock } from './lock.ts';
export type { DatabaseLockOptions } from './options.ts';
