export type DropReason = 'malformed' | 'version' | 'cluster' | 'secret' | 'replayed' | 'reflected' | 'misaddressed';

/** What a member has measured of the network between itself and another. */
export interface PathReport {
  /** The other member. */
  readonly id: string;
  readonly name: string;
  /** The largest datagram that gets there, and the largest that was tried. */
  readonly datagramBytes: number;
  readonly maxDatagramBytes: number;
  readonly roundTripMs: number;
  /** Whether bulk data goes there by TCP at present. */
  readonly tcp: boolean;
}

/** A member's totals since it started, and what it has measured of the network. */
export interface Counters {
  /** Datagrams sent. */
  packetsSent: number;
  /** Datagrams received and opened. */
  packetsReceived: number;
  /** Segments sent again. */
  retransmissions: number;
  /** Times that the event loop stalled, or the process was paused. */
  stalls: number;
  /** Views installed. */
  viewChanges: number;
  /** Datagrams that could not be used, by reason. */
  dropped: Record<DropReason, number>;
  /** Those to the 16 oldest members, and to any other that was sent bulk data. */
  paths: readonly PathReport[];
}

export function zeroCounters(): Counters {
  const dropped = { malformed: 0, version: 0, cluster: 0, secret: 0, replayed: 0, reflected: 0, misaddressed: 0 };
  return { packetsSent: 0, packetsReceived: 0, retransmissions: 0, stalls: 0, viewChanges: 0, dropped, paths: [] };
}
