import type { Peer } from './view.ts';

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
  /** True once the log is so much larger than its last rewrite that compacting would pay. */
  readonly overgrown: boolean;
  recall(name: string): Uint8Array | undefined;
  note(name: string, value: Uint8Array): void;
  /** The records found at start. They are handed out once. */
  replay(): Iterable<Uint8Array>;
  append(record: Uint8Array): void;
  /** Replaces all earlier records in one atomic step, and keeps the notes. `records` is read bit by bit, later. */
  rewrite(records: Iterable<Uint8Array>): void;
  /** As `rewrite`, for records that mean the same as those they replace. It holds up no later write. */
  compact(records: Iterable<Uint8Array>): void;
  /** Calls back, in order, once every earlier write is durable; at once if it already is. Never after a failure. */
  whenSynced(callback: () => void): void;
}

/** One sender's key under one secret. The header is authenticated, and ends with the nonce. */
export interface Cipher {
  seal(header: Uint8Array, body: Uint8Array): Uint8Array[];
  open(header: Uint8Array, sealed: Uint8Array): Uint8Array | undefined;
}

export interface Keyring {
  /** Four bytes that tell another cluster's packets from those with a wrong secret. */
  readonly clusterTag: number;
  /** One cipher for each secret. The first seals. */
  ciphersOf(senderId: string): Cipher[];
}

export interface Peers {
  readonly addresses: readonly string[];
  /** True when the kernel vouches that exactly these processes are alive. */
  readonly certain: boolean;
}

export interface ExitWatcher {
  /** How long to put off looking for proof, at the first sign of an exit. */
  delayMs(): number;
  /** Only on proof that the process has ended. */
  onExit(): void;
}

/** All that the stack needs from the world. Node provides one, and the simulator another. */
export interface Host {
  readonly clock: Clock;
  readonly keyring: Keyring;
  readonly journal: Journal | undefined;
  /** In [0, 1). */
  random(): number;
  /** Runs `job` when the code that is running now has finished, so that what it sends can share packets. */
  defer(job: () => void): void;
  send(address: string, packet: Uint8Array[]): void;
  multicast(packet: Uint8Array[]): void;
  watchExit(member: Peer, watcher: ExitWatcher): Cancel;
  /** Where members may be. */
  findPeers(callback: (peers: Peers) => void): void;
  /** The address of every running member, looked up after this call; undefined when that cannot be told. */
  callRoll(callback: (addresses: readonly string[] | undefined) => void): void;
}
