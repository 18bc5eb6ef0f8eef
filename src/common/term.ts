/** One unbroken right to act alone. A term that has ended never resumes. */
export interface Term {
  /** Larger than the token of every earlier term, so a resource can refuse a holder that has been replaced. */
  readonly token: number;
  /** Fires when the right to act ends. */
  readonly signal: AbortSignal;
}
