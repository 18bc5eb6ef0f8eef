import type { ErrorCode } from '../common/errors.ts';

// One request to a connection: the member says `ready`, the operator asks, and `result` or `error` ends it.

export interface Question {
  readonly request: string;
  readonly input: unknown;
}

export type Reply =
  | { readonly type: 'ready' }
  /** Tells a member that is still at work from one that is paused. */
  | { readonly type: 'alive' }
  /** In place of `alive`, while the member's application does not take its turn. */
  | { readonly type: 'blocked' }
  | { readonly type: 'item'; readonly item: unknown }
  | { readonly type: 'result'; readonly result: unknown }
  | { readonly type: 'error'; readonly code: ErrorCode; readonly message: string };

export const ALIVE_EVERY_MS = 250;
