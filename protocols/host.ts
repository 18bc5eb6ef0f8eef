export type Cancel = () => void;

export interface Clock {
  /** Monotonic milliseconds. They go on through a pause and through suspend. */
  now(): number;
  /** Milliseconds since 1970. They may be wrong, and may jump. */
  wallMs(): number;
  after(delayMs: number, callback: () => void): Cancel;
}

/**
 * A voter's disk: a few named notes, of which the latest counts, and a log of records. Writes become durable in
 * the order in which they were made, so a crash leaves a prefix of them.
 */
export interface Journal {
  /** Random, and made with the data folder. */
  readonly id: string;
  /** True once the log is so much larger than its last rewrite that another would pay. */
  readonly overgrown: boolean;
  recall(name: string): Uint8Array | undefined;
  note(name: string, value: Uint8Array): void;
  /** The records found at start. They are handed out once. */
  replay(): Iterable<Uint8Array>;
  append(record: Uint8Array): void;
  /** Replaces all earlier records in one atomic step, and keeps the notes. `records` is read bit by bit, later. */
  rewrite(records: Iterable<Uint8Array>): void;
  /** Calls back, in order, once every earlier write is durable; at once if it already is. Never after a failure. */
  whenSynced(callback: () => void): void;
}
