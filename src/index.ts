export { CoterieError, type ErrorCode } from './errors.ts';
export type { ConsumeOptions, Delivery, MessageStore, PutOptions } from './services/processor/store.ts';
