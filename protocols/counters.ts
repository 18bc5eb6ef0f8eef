export type DropReason = 'malformed' | 'version' | 'cluster' | 'secret' | 'replayed' | 'reflected' | 'misaddressed';

export interface Counters {
  packetsSent: number;
  packetsReceived: number;
  retransmissions: number;
  stalls: number;
  viewChanges: number;
  dropped: Record<DropReason, number>;
}

export function zeroCounters(): Counters {
  const dropped = { malformed: 0, version: 0, cluster: 0, secret: 0, replayed: 0, reflected: 0, misaddressed: 0 };
  return { packetsSent: 0, packetsReceived: 0, retransmissions: 0, stalls: 0, viewChanges: 0, dropped };
}
