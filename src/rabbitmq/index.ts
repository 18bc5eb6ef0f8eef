/// <reference types="node" preserve="true" />
/// <reference lib="esnext.disposable" preserve="true" />
export { RabbitStore, type RabbitStoreOptions } from './store.ts';
