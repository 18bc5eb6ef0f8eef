export { RabbitStore, type RabbitStoreOptions } from './store.ts';
