// What the built-in stores have in common.
import { CoterieError } from '../../common/errors.ts';

/** How long `put` and `discard` wait by default. */
export const STORE_TIMEOUT_MS = 30_000;
/** The most that AMQP carries. */
const MAX_ID_BYTES = 255;
/** A dead letter's reason must fit beside the message in a registry value, and in one frame of AMQP headers. */
const MAX_REASON_LENGTH = 1000;

export function checkId(id: string): void {
  if (typeof id !== 'string' || !id || Buffer.byteLength(id) > MAX_ID_BYTES) {
    throw new CoterieError('INVALID_ARGUMENT', `id takes a string of 1 to ${MAX_ID_BYTES} bytes`);
  }
}

export const shortReason = (reason: string) => String(reason).slice(0, MAX_REASON_LENGTH);
