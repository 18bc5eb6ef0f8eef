import type { Topic } from '../../channel/topics.ts';
import type { ErrorCode } from '../../common/errors.ts';
import type { Thrown } from '../remote-error.ts';
import type { AnyChannel } from '../service.ts';

/** A task first reserves a place, and is sent under the same id once that is granted. */
export type Request =
  | [kind: 'call', id: number, method: string, argument: unknown]
  | [kind: 'reserve', id: number, method: string]
  | [kind: 'task', id: number, argument: unknown, taskId: string, attempt: number]
  | [kind: 'cancel', id: number];

/** `busy` and `granted` answer a reservation. Each of the others ends its request. */
export type Response =
  | [kind: 'value', id: number, value: unknown]
  | [kind: 'threw', id: number, error: Thrown]
  | [kind: 'refused', id: number, code: ErrorCode, message: string]
  | [kind: 'busy' | 'granted', id: number];

export interface Link {
  readonly name: string;
  readonly requests: Topic<Request>;
  readonly responses: Topic<Response>;
}

export function openLink(channel: AnyChannel, name: string, prefix: string): Link {
  return { name, requests: channel.topic(`${prefix}?`), responses: channel.topic(`${prefix}!`) };
}
