// What the built-in stores have in common.

import { types } from 'node:util';
import { CoterieError, usageError } from '../../common/errors.ts';
import { refuseUnknown } from '../../common/options.ts';
import { type WaitOptions, waitOf } from '../../common/wait.ts';
import { clip } from '../remote-error.ts';
import type { ConsumeOptions, PutOptions } from './store.ts';

/** How long `put`, `discard` and `redrive` wait by default. */
const STORE_TIMEOUT_MS = 30_000;
/** The most that AMQP carries in an id, a content type or a header's name. */
const MAX_NAME_BYTES = 255;
/** Headers and a dead letter's reason must fit beside the message in a registry value, and in one frame of AMQP. */
const MAX_HEADER_BYTES = 16_384;
const MAX_REASON_LENGTH = 1000;
/** RabbitMQ routes by the first two, and counts in the next two. */
const RESERVED_HEADER = /^(CC|BCC|x-delivery-count|x-acquired-count|x-coterie-.*|__proto__)$/;

/** The header in which a dead letter has its reason. */
export const REASON_HEADER = 'x-coterie-reason';

/** Checks the options of a call, which may have `others` too, and gives it a store's default time limit. */
export function storeWait(options: WaitOptions, ...others: string[]): WaitOptions {
  const { signal, timeoutMs = STORE_TIMEOUT_MS } = waitOf(options, ...others);
  return { signal, timeoutMs };
}

/** Refuses options that `consume` does not have. */
export function checkConsume(options: ConsumeOptions): void {
  refuseUnknown('consume()', options, ['exclusive', 'signal'], 'INVALID_ARGUMENT');
}

/** Checks the arguments of `put`, and gives how it waits. */
export function checkPut(payload: unknown, options: PutOptions): WaitOptions {
  const wait = storeWait(options, 'id', 'headers', 'contentType');
  const { id, headers, contentType } = options;
  if (id !== undefined) checkName('id', id);
  if (headers !== undefined) checkHeaders(headers);
  if (contentType !== undefined) {
    checkName('contentType', contentType);
    if (!types.isUint8Array(payload)) throw usageError('With a contentType, the payload is a Buffer of that type');
  }
  return wait;
}

/** Refuses a text that AMQP would not carry as it is. */
export function checkName(what: string, text: string): void {
  if (typeof text !== 'string' || !text || !text.isWellFormed() || Buffer.byteLength(text) > MAX_NAME_BYTES) {
    throw usageError(`${what} takes a string of 1 to ${MAX_NAME_BYTES} bytes`);
  }
}

function checkHeaders(headers: object): void {
  if (Object.prototype.toString.call(headers) !== '[object Object]') throw usageError('headers takes a plain object');
  for (const [name, value] of Object.entries(headers)) {
    checkName("A header's name", name);
    if (RESERVED_HEADER.test(name)) throw usageError(`The header ${name} is reserved`);
    const isNumber = typeof value === 'number' && Math.abs(value) <= Number.MAX_SAFE_INTEGER && !Object.is(value, -0);
    if (isNumber || typeof value === 'boolean' || (typeof value === 'string' && value.isWellFormed())) continue;
    throw usageError(`The header ${name} takes a string, a boolean, or a number within the safe integers`);
  }
  const bytes = headerBytes(headers);
  if (bytes > MAX_HEADER_BYTES) {
    throw new CoterieError('TOO_LARGE', `The headers have ${bytes} bytes; the limit is ${MAX_HEADER_BYTES}`);
  }
}

/** About what headers take, for limits. */
export function headerBytes(headers: object | undefined): number {
  const asText = (_: string, value: unknown) => (typeof value === 'bigint' ? String(value) : value);
  return headers ? Buffer.byteLength(JSON.stringify(headers, asText)) : 0;
}

/** A dead letter's reason, cut to fit. */
export const shortReason = (reason: string) => clip(String(reason), MAX_REASON_LENGTH);
