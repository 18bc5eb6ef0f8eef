// What the built-in stores have in common.

import { CoterieError } from '../../common/errors.ts';
import { refuseUnknown } from '../../common/options.ts';
import { type WaitOptions, waitOf } from '../../common/wait.ts';
import { clip } from '../remote-error.ts';
import type { ConsumeOptions } from './store.ts';

/** How long `put` and `discard` wait by default. */
const STORE_TIMEOUT_MS = 30_000;
/** The most that AMQP carries. */
const MAX_ID_BYTES = 255;
/** A dead letter's reason must fit beside the message in a registry value, and in one frame of AMQP headers. */
const MAX_REASON_LENGTH = 1000;

export function storeWait(options: WaitOptions, ...others: string[]): WaitOptions {
  const { signal, timeoutMs = STORE_TIMEOUT_MS } = waitOf(options, ...others);
  return { signal, timeoutMs };
}

export function checkConsume(options: ConsumeOptions): void {
  refuseUnknown('consume()', options, ['exclusive', 'signal'], 'INVALID_ARGUMENT');
}

export function checkId(id: string): void {
  if (typeof id !== 'string' || !id || Buffer.byteLength(id) > MAX_ID_BYTES) {
    throw new CoterieError('INVALID_ARGUMENT', `id takes a string of 1 to ${MAX_ID_BYTES} bytes`);
  }
}

export const shortReason = (reason: string) => clip(String(reason), MAX_REASON_LENGTH);
