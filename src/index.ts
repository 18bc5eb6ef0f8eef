export { CoterieError, type ErrorCode } from './errors.ts';
