import type { Counters } from '../../protocols/counters.ts';
import type { Snapshot } from './snapshot.ts';

/** A value, with the labels that its series lists. Values with the same labels are added up. */
export type Sample = readonly [value: number, labels: Record<string, string>];

/** One metric, and how it is read. */
export interface Series {
  readonly help: string;
  /** Beside `cluster` and `member`. */
  readonly labels?: readonly string[];
  read(snapshot: Snapshot): number | Sample[];
}

/** Of the member, its view, and what is amiss. */
export const GAUGES: Record<string, Series> = {
  coterie_finding: {
    help: 'What is amiss, as `coterie status` tells it: 1 for each finding of this member',
    labels: ['check', 'level', 'kind', 'name'],
    read: ({ report }) => report.findings.map(({ check, level, kind, name }) => [1, { check, level, kind, name }]),
  },
  coterie_healthy: {
    help: '1 while this member has no finding of the level problem',
    read: ({ report }) => Number(report.findings.every(({ level }) => level !== 'problem')),
  },
  coterie_members: { help: "Members in this member's view", read: ({ report }) => report.members.length },
  coterie_view_id: { help: "The id of this member's view", read: ({ report }) => report.view },
  coterie_primary: { help: '1 while this member may act', read: ({ report }) => Number(report.primary) },
  coterie_coordinator: {
    help: '1 while this member is the coordinator of its view',
    read: ({ report }) => Number(report.members[0]?.id === report.answeredBy.id),
  },
  coterie_draining: { help: '1 while this member takes no work', read: ({ channel }) => Number(channel.draining) },
};

const counting = (key: Exclude<keyof Counters, 'dropped' | 'paths'>, help: string): Series => ({
  help,
  read: ({ channel }) => channel.status().counters[key],
});

/** Of the member's own traffic and stalls. */
export const COUNTERS: Record<string, Series> = {
  coterie_view_changes_total: counting('viewChanges', 'Views that this member has installed'),
  coterie_packets_sent_total: counting('packetsSent', 'Datagrams sent'),
  coterie_packets_received_total: counting('packetsReceived', 'Datagrams received and opened'),
  coterie_retransmissions_total: counting('retransmissions', 'Segments sent again'),
  coterie_stalls_total: counting('stalls', 'Times that the event loop stalled, or the process was paused'),
  coterie_packets_dropped_total: {
    help: 'Datagrams that could not be used',
    labels: ['reason'],
    read: ({ channel }) =>
      Object.entries(channel.status().counters.dropped).map(([reason, count]) => [count, { reason }]),
  },
};
