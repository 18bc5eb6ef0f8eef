// How the boundary's messages travel between two threads.

import { Buffer } from 'node:buffer';
import { Packr } from 'msgpackr';
import type { Delivery, Notice, Setup } from '../channel/boundary.ts';
import type { Config } from '../channel/config.ts';
import type { ClockReading } from '../common/clock.ts';
import { CoterieError, type ErrorCode } from '../common/errors.ts';
import type { Level } from '../common/logger.ts';
import type { CallEvent } from './calls.ts';
import type { ToStack } from './node-stack.ts';

/** To the cluster thread. `link` tells apart the channels of a process. */
export type ToThread =
  | { type: 'clock'; reading: ClockReading }
  | { type: 'open'; link: number; setup: PlainSetup; levels: readonly Level[]; environment: NodeJS.ProcessEnv }
  | { type: 'commands'; link: number; commands: Parcel<ToStack> }
  | { type: 'levels'; link: number; levels: readonly Level[] }
  /** Something else in the process wants the thread to end. */
  | { type: 'stop' };

/** From the cluster thread. */
export type FromThread =
  | { type: 'ready' }
  | { type: 'batch'; link: number; notices: readonly Notice[]; deliveries: Parcel<Delivery> }
  | { type: 'call'; link: number; event: CallEvent }
  | { type: 'log'; link: number; level: Level; fields: object; message: string }
  /** Its stacks have failed, and it takes no more. */
  | { type: 'broken' };

type PlainSetup = Omit<Setup, 'config'> & { readonly config: Omit<Config, 'logger' | 'layers'> };

/**
 * A list of messages. The frequent ones are packed into one buffer: structured cloning is slower, and would copy all
 * the memory behind each small view. The others stand in `cloned`, and in the buffer by their index.
 */
export interface Parcel<T> {
  readonly packed: ArrayBuffer;
  readonly cloned: readonly T[];
}

/** All that tells one sent or delivered message from another, beside its body. */
interface Head {
  type: string;
  topic?: number;
  from?: string;
  to?: string | undefined;
  multicast?: boolean;
}

/** A message, and the bodies of those after it that have the same head. Packing each head would cost more than a body. */
type Run<T> = [first: T, ...bodies: Uint8Array[]];
type Item<T> = T | Run<T> | number;

const PACKED = new Set('message send send-total submit applied staged listed taken handed reply'.split(' '));
/** A larger body is copied once and moved, where packing would copy it twice. */
const MAX_PACKED_BODY_BYTES = 64 * 1024;

const packr = new Packr({ useRecords: false });

/** Adds the memory that can be moved, and need not be copied, to `transfer`. */
export function pack<T extends Head & { body?: Uint8Array }>(messages: T[], transfer: ArrayBuffer[]): Parcel<T> {
  const cloned: T[] = [];
  const moved = (bytes: Uint8Array) => {
    const copy = new Uint8Array(bytes);
    transfer.push(copy.buffer);
    return copy;
  };
  const items: Item<T>[] = [];
  let run: Run<T> | undefined;
  for (const message of messages) {
    const { type, body } = message;
    const large = body !== undefined && body.length > MAX_PACKED_BODY_BYTES;
    if (body && !large && run && hasSameHead(run[0], message)) {
      run.push(body);
      continue;
    }
    run = body && !large && (type === 'message' || type === 'send') ? [message] : undefined;
    if (large) items.push(cloned.push({ ...message, body: moved(body) }) - 1);
    else items.push(run ?? (PACKED.has(type) ? message : cloned.push(message) - 1));
  }
  return { packed: moved(packr.pack(items)).buffer, cloned };
}

/** Bytes in the result are views into the parcel. */
export function unpack<T extends Head>({ packed, cloned }: Parcel<T>): T[] {
  const messages: T[] = [];
  for (const item of packr.unpack(Buffer.from(packed)) as Item<T>[]) {
    if (!Array.isArray(item)) {
      messages.push(typeof item === 'number' ? (cloned[item] as T) : item);
      continue;
    }
    const { type, from, to, topic, multicast } = item[0];
    messages.push(item[0]);
    for (let index = 1; index < item.length; index++) {
      const body = item[index];
      messages.push(
        (type === 'send' ? { type, to, topic, body } : { type, from, topic, body, multicast }) as unknown as T,
      );
    }
  }
  return messages;
}

function hasSameHead(a: Head, b: Head): boolean {
  return a.type === b.type && a.topic === b.topic && a.from === b.from && a.to === b.to && a.multicast === b.multicast;
}

/** Cloning keeps neither the class of an error nor its code. So the errors among these fields go as plain objects. */
export function flattenErrors<T extends object>(fields: T): T {
  return mapErrors(fields, flatten);
}

/** Undoes `flattenErrors`. */
export function reviveErrors<T extends object>(fields: T): T {
  return mapErrors(fields, revive);
}

function mapErrors<T extends object>(fields: T, map: (error: unknown) => unknown): T {
  const mapped = { ...fields } as Record<string, unknown>;
  for (const key of ['err', 'error']) if (mapped[key]) mapped[key] = map(mapped[key]);
  return mapped as T;
}

const MAX_CAUSES = 8;

function flatten(error: unknown, depth = 0): unknown {
  if (!(error instanceof Error) || depth > MAX_CAUSES) return String(error);
  const { name, message, stack, cause } = error;
  const details = Object.entries(error).filter(([, value]) => Object(value) !== value);
  return { ...Object.fromEntries(details), name, message, stack, cause: cause && flatten(cause, depth + 1) };
}

function revive(flat: unknown): unknown {
  if (typeof flat !== 'object') return flat;
  const { message, cause, ...details } = flat as Error & { code: ErrorCode };
  const options = cause ? { cause: revive(cause) } : undefined;
  const ours = details.name === 'CoterieError';
  return Object.assign(ours ? new CoterieError(details.code, message, options) : new Error(message, options), details);
}
