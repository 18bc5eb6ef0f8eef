export type { DomainConfig, Json } from './config.ts';
export { readConfigFile } from './config-file.ts';
export type { Content } from './content-store.ts';
export { type DomainEvents, DomainHost } from './host.ts';
export type { DomainOptions, HttpOptions } from './options.ts';
export type { UpdateOptions } from './reign.ts';
export type { DomainStatus, HostSummary } from './status.ts';
export type { ContentSource } from './upload.ts';
