import type { Counters } from '../../protocols/counters.ts';
import { locksOf, singletonsOf, someOf } from '../operator/inventory.ts';
import type { AnyChannel } from '../services/service.ts';

type Sample = readonly [value: number, labels: Record<string, string>];

export interface Series {
  readonly help: string;
  /** Beside `cluster` and `member`. */
  readonly labels?: readonly string[];
  read(channel: AnyChannel): number | Sample[];
}

export const GAUGES: Record<string, Series> = {
  coterie_members: { help: "Members in this member's view", read: ({ view }) => view.members.length },
  coterie_view_id: { help: "The id of this member's view", read: ({ view }) => view.id },
  coterie_primary: { help: '1 while this member may act', read: ({ lease }) => Number(lease !== undefined) },
  coterie_coordinator: {
    help: '1 while this member is the coordinator of its view',
    read: ({ view, self }) => Number(view.coordinator.id === self.id),
  },
  coterie_holder: {
    help: '1 for each singleton, election, cron job and lock that this member holds',
    labels: ['kind', 'name'],
    read(channel) {
      const { id } = channel.self;
      const locks = someOf(locksOf(channel).filter(({ holderId }) => holderId === id)).items;
      return [
        ...singletonsOf(channel).map(
          ({ kind, name, primaryProviderId }): Sample => [Number(primaryProviderId === id), { kind, name }],
        ),
        ...locks.map(({ name }): Sample => [1, { kind: 'lock', name }]),
      ];
    },
  },
  coterie_providers: {
    help: 'Members in this view that provide a singleton, election or cron job',
    labels: ['kind', 'name'],
    read: (channel) => singletonsOf(channel).map(({ kind, name, providers }) => [providers.length, { kind, name }]),
  },
};

const counting = (key: Exclude<keyof Counters, 'dropped'>, help: string): Series => ({
  help,
  read: (channel) => channel.status().counters[key],
});

export const COUNTERS: Record<string, Series> = {
  coterie_view_changes_total: counting('viewChanges', 'Views that this member has installed'),
  coterie_packets_sent_total: counting('packetsSent', 'Datagrams sent'),
  coterie_packets_received_total: counting('packetsReceived', 'Datagrams received and opened'),
  coterie_retransmissions_total: counting('retransmissions', 'Segments sent again'),
  coterie_stalls_total: counting('stalls', 'Times that the event loop stalled, or the process was paused'),
  coterie_packets_dropped_total: {
    help: 'Datagrams that could not be used',
    labels: ['reason'],
    read: (channel) => Object.entries(channel.status().counters.dropped).map(([reason, count]) => [count, { reason }]),
  },
};
