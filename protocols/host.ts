import type { Peer } from './view.ts';

export type Cancel = () => void;

/** Time and timers: real, or the simulator's. */
export interface Clock {
  /** Monotonic milliseconds. They go on through a pause and through suspend. */
  now(): number;
  /** Milliseconds since 1970. They may be wrong, and may jump. */
  wallMs(): number;
  /** Calls back once, after this delay, unless the function that it returns is called first. */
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
  /** As `rewrite`, but first sets the earlier records aside for good, and tells the operator where. */
  supersede(records: Iterable<Uint8Array>): void;
  /** As `rewrite`, for records that mean the same as those they replace. It holds up no later write. */
  compact(records: Iterable<Uint8Array>): void;
  /** Calls back, in order, once every earlier write is durable; at once if it already is. Never after a failure. */
  whenSynced(callback: () => void): void;
}

/** How a call to an arbiter or a storage ended. Every call ends, and after an error a write may still take effect. */
export type Reply<T> = (error: Error | null, result: T) => void;

/** What an arbiter holds: the lease of one founding. */
export interface Claim {
  /** Absent once the founding has given the lease up. */
  readonly founding?: string | undefined;
  /** The next founding begins above this. */
  readonly stamp: number;
  /** The lease has lapsed once its revision has stayed the same for this long, on the reader's own clock. */
  readonly waitMs: number;
  /** Where the founding's oldest members are. */
  readonly addresses: readonly string[];
}

/** One linearizable register outside the cluster. It needs no clock. */
export interface Arbiter {
  /** The same for all members that use this register. */
  readonly id: string;
  /** Undefined if nothing has been written. No revision is ever used twice. */
  read(reply: Reply<{ readonly revision: string; readonly claim: Claim } | undefined>): void;
  /** Writes only if the register is at this revision. The result is the new revision, or undefined if it was not. */
  swap(revision: string | undefined, claim: Claim, reply: Reply<string | undefined>): void;
}

/** What a storage knows of each record. */
export interface RecordHead {
  /** Counts the records from 1. */
  readonly seq: number;
  /** The founding that wrote it. */
  readonly founding: string;
  /** The records up to this one hold the lasting entries as they were at this version. */
  readonly version: number;
  /** No token above this has been given out. */
  readonly ceiling: number;
  /** A measure of the records since the last snapshot. */
  readonly backlogBytes: number;
  /** The record holds the whole state, so the storage drops those before it. */
  readonly snapshot: boolean;
}

/** A log outside the cluster that keeps the lasting entries. An append is atomic, and durable before its reply. */
export interface Storage {
  /** That of the last record. */
  head(reply: Reply<RecordHead | undefined>): void;
  /**
   * Appends only if the last record has the number and the founding of `last`. False may also mean that it did, and
   * that another record has followed. `parts` is read bit by bit.
   */
  append(last: RecordHead | undefined, head: RecordHead, parts: Iterable<Uint8Array>, reply: Reply<boolean>): void;
  /** The parts of the last snapshot and of all later records, in order. */
  load(reply: Reply<readonly Uint8Array[]>): void;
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
  /** At the first sign of an exit. The host looks for proof when `prove` is called, which may be at once. */
  onSign(prove: () => void): void;
  /** Only on proof that the process has ended. */
  onExit(): void;
}

/** A sealed connection that carries frames one way. */
export interface Connection {
  send(frames: Uint8Array): void;
  /** No callback follows. */
  close(): void;
}

/** Connections to the members' TCP ports, for bulk data. How one ends says nothing about the member. */
export interface Connections {
  /** `onOpen` comes once large packets have got through to that very member. Neither callback comes within the call. */
  open(member: Peer, listener: { onOpen(): void; onClose(): void }): Connection;
  /** Names who takes the frames that others send. */
  accept(receive: (senderId: string, frames: Uint8Array) => void): void;
}

/** All that the stack needs from the world. Node provides one, and the simulator another. */
export interface Host {
  readonly clock: Clock;
  readonly keyring: Keyring;
  readonly journal: Journal | undefined;
  readonly arbiter: Arbiter | undefined;
  /** Only with an arbiter. */
  readonly storage: Storage | undefined;
  /** Without them, everything goes in datagrams. */
  readonly connections?: Connections | undefined;
  /** In [0, 1). */
  random(): number;
  /**
   * Runs `job` when the code that is running now has finished, so that what it sends can share packets. A `prompt` one
   * need not wait for the event loop.
   */
  defer(job: () => void, prompt?: boolean): void;
  send(address: string, packet: Uint8Array[]): void;
  /** With `readers`, only those at these addresses need it. The list is the same object until it changes. */
  multicast(packet: Uint8Array[], readers?: readonly string[]): void;
  watchExit(member: Peer, watcher: ExitWatcher): Cancel;
  /** Where members may be. */
  findPeers(callback: (peers: Peers) => void): void;
  /** Where members should be, looked up after this call: every process of this host, or what the seeds resolve to. */
  callRoll(callback: (addresses: readonly string[] | undefined) => void): void;
}
