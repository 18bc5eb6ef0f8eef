/// <reference types="node" preserve="true" />
/// <reference lib="esnext.disposable" preserve="true" />
export type { DomainConfig, Json } from './config/config.ts';
export { readConfigFile } from './config/config-file.ts';
export type { Cause, RevisionSummary } from './config/history.ts';
export type { Content } from './content/content-store.ts';
export type { ContentSource } from './content/upload.ts';
export type { DomainFinding, NoMasterReason, WarningReason } from './findings.ts';
export { type DomainEvents, DomainHost } from './host.ts';
export type { UpdateOptions } from './master/master-term.ts';
export type { DomainOptions, HttpOptions } from './options.ts';
export type { DomainStatus, HostSummary } from './status.ts';
