// How the boundary's messages travel between two threads.

import type { Delivery, Notice, Setup } from '../channel/boundary.ts';
import type { Config } from '../channel/config.ts';
import type { ClockReading } from '../common/clock.ts';
import { CoterieError, type ErrorCode } from '../common/errors.ts';
import type { Level } from '../common/logger.ts';
import type { CallEvent } from './calls.ts';
import type { ToStack } from './node-stack.ts';
import type { Parcel } from './parcel.ts';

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
