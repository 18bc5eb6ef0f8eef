import type { AnyChannel } from '../services/service.ts';
import type { OperatorCall } from './operator.ts';
import { reportOn } from './report.ts';

export type Request = (channel: AnyChannel, input: never, call: OperatorCall) => unknown;

/** What every member answers. */
export const requests = {
  status: (channel) => reportOn(channel),
} satisfies Record<string, Request>;
