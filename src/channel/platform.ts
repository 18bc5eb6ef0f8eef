import type { Clock, Host } from '../../protocols/host.ts';
import type { CoterieError } from '../common/errors.ts';
import type { Batch, Command, Setup } from './boundary.ts';
import type { Channel } from './channel.ts';
import type { Config } from './config.ts';
import type { Environment } from './options.ts';

/** What an endpoint is opened with. */
export interface Opening extends Setup {
  /** Fires when the channel closes, which may be before the endpoint is open. */
  readonly signal?: AbortSignal;
  receive(packet: Uint8Array, address: string, multicast: boolean): void;
  fail(error: CoterieError): void;
}

/** One member's place on the network. */
export interface Endpoint {
  readonly host: Host;
  readonly address: string;
  readonly multicast: boolean;
  readonly maxDatagramBytes: number;
  readonly windowBytes: number;
  close(): Promise<void>;
}

/** What a channel runs on: Node, or the simulator. */
export interface Platform {
  readonly clock: Clock;
  readonly environment: Environment;
  readonly hostName: string;
  readonly isContainerMain?: () => boolean;
  /** Where a cluster on one host keeps its state. */
  stateFolder?(cluster: string): string;
  /** Milliseconds, for timing short work. It is cheaper than the clock, as it need not count a suspension. */
  stopwatch(): number;
  random(): number;
  newId(): string;
  /** Runs `job` once the event loop has had a turn. */
  defer(job: () => void): void;
  /** A channel has been made, and will probably connect. */
  prepare?(config: Config): void;
  /** Opens a stack, and returns the function that posts to it. The channel is for the operators who call. */
  launch(setup: Setup, receive: (batch: Batch) => void, channel: Channel): (command: Command) => void;
  /** The application may be waiting for this. The simulator lets time pass for it. */
  awaited?(promise: Promise<unknown>): void;
}
