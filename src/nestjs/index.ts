/// <reference types="node" preserve="true" />
/// <reference lib="esnext.disposable" preserve="true" />
export { ClusterJobs } from './jobs.ts';
export { CoterieModule, type CoterieModuleAsyncOptions, type CoterieModuleOptions } from './module.ts';
