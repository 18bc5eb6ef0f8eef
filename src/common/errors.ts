/** Stable: programs may switch on these. docs/errors.md says what each means. */
export type ErrorCode =
  | 'ABORTED'
  | 'CLOSED'
  | 'CONFLICT'
  | 'DATABASE'
  | 'DISK'
  | 'DIVERGED'
  | 'DOMAIN_REFUSED'
  | 'INTERNAL'
  | 'INVALID_ARGUMENT'
  | 'INVALID_CONFIG'
  | 'INVALID_OPTION'
  | 'JOIN_REFUSED'
  | 'KUBERNETES'
  | 'LEASE_LOST'
  | 'LOCK_LOST'
  | 'MEMBER_LEFT'
  | 'MISSING_DEPENDENCY'
  | 'NETWORK'
  | 'NOT_APPLIED'
  | 'NOT_CONNECTED'
  | 'NOT_MASTER'
  | 'NOT_PRIMARY'
  | 'NOT_RUNNING'
  | 'NO_ANSWER'
  | 'NO_CONTENT'
  | 'NO_HANDLER'
  | 'NO_QUORUM_SETTING'
  | 'OUTCOME_UNKNOWN'
  | 'OUT_OF_RANGE'
  | 'QUEUE_FULL'
  | 'REGISTRY_FULL'
  | 'STEPPED_DOWN'
  | 'STORE'
  | 'TIMEOUT'
  | 'TOO_FEW_REPLIES'
  | 'TOO_LARGE'
  | 'UNAUTHORIZED';

/** An error of Coterie's own. Tell one from another by `code`. */
export class CoterieError extends Error {
  /** The class's name, also in a minified bundle. */
  override readonly name = 'CoterieError';
  /** What went wrong. Unlike the message, it is stable. */
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  // Under Jest, Node's own errors come from another realm, and are no instances of Error.
  return typeof error === 'object' && error !== null && 'code' in error && codes.includes(String(error.code));
}

export function usageError(message: string): CoterieError {
  return new CoterieError('INVALID_ARGUMENT', message);
}
