import type { CronSummary } from '../operator/cron.ts';
import type { ProcessorReport } from '../operator/inventory.ts';
import type { QueueReport } from '../operator/locks.ts';
import type { ShardsReport } from '../operator/shards.ts';
import type { Sample, Series } from './series.ts';
import type { Snapshot } from './snapshot.ts';

/** Makes gauges with one series for each service of a kind. A value that is not known has no series. */
function gaugesOf<T extends { name: string }>(listOf: (snapshot: Snapshot) => readonly T[]) {
  return (help: string, read: (service: T, selfId: string) => number | undefined): Series => ({
    help,
    labels: ['name'],
    read: (snapshot) =>
      listOf(snapshot).flatMap((service): Sample[] => {
        const value = read(service, snapshot.channel.self.id);
        return value === undefined ? [] : [[value, { name: service.name }]];
      }),
  });
}

const ofCron = gaugesOf<CronSummary>(({ report }) => report.crons);
const ofShards = gaugesOf<ShardsReport>(({ report }) => report.shards);
const ofProcessor = gaugesOf<ProcessorReport>(({ report }) => report.processors);
const ofMap = gaugesOf(({ maps }) => maps);
const ofQueue = (help: string, read: (queue: QueueReport) => number): Series => ({
  help,
  labels: ['kind', 'name'],
  read: ({ held }) => held.map((queue) => [read(queue), { kind: queue.kind, name: queue.name }]),
});
const seconds = (time: string | undefined) => (time === undefined ? undefined : Date.parse(time) / 1000);

/** Of the services, as this member's copy of the registry shows them. */
export const SERVICE_GAUGES: Record<string, Series> = {
  coterie_holder: {
    help: '1 for each singleton, election, cron job, lock and semaphore that this member holds',
    labels: ['kind', 'name'],
    read: ({ report, held }) => [
      ...report.singletons.map(
        ({ kind, name, primaryProviderId }): Sample => [
          Number(primaryProviderId === report.answeredBy.id),
          { kind, name },
        ],
      ),
      ...held.map(({ kind, name }): Sample => [1, { kind, name }]),
    ],
  },
  coterie_providers: {
    help: 'Members in this view that provide a singleton, election, cron job or set of shards',
    labels: ['kind', 'name'],
    read: ({ report }) => [
      ...report.singletons.map(({ kind, name, providers }): Sample => [providers.length, { kind, name }]),
      ...report.shards.map(({ name, providers }): Sample => [providers.length, { kind: 'shards', name }]),
    ],
  },
  coterie_cron_running: ofCron('1 while a run is under way', ({ running }) => Number(running !== undefined)),
  coterie_cron_last_success_timestamp_seconds: ofCron('When the last run that succeeded began', (job) =>
    seconds(job.lastSuccessAt),
  ),
  coterie_cron_next_run_timestamp_seconds: ofCron('When the next run is due', ({ nextRun }) => seconds(nextRun)),
  coterie_shards_held: ofShards('Shards that this member owns', ({ providers }, selfId) =>
    providers.reduce((sum, { memberId, shards }) => sum + (memberId === selfId ? shards : 0), 0),
  ),
  coterie_shards_unowned: ofShards('Shards that have no owner', ({ count, owned }) => count - owned),
  coterie_permits_held: ofQueue('Permits in use, of a lock or semaphore that this member holds', ({ held }) => held),
  coterie_waiters: ofQueue('Callers that wait for a lock or semaphore that this member holds', (one) => one.waiting),
  coterie_map_entries: ofMap('Entries in a replicated map', ({ entries }) => entries),
  coterie_processor_tasks: ofProcessor(
    'Tasks that run on this member',
    ({ workers }, selfId) => workers.find(({ id }) => id === selfId)?.tasks ?? 0,
  ),
  coterie_processor_waiting_messages: ofProcessor('Messages that wait in the store', ({ depth }) => depth),
  coterie_processor_dead_letters: ofProcessor('Dead letters in the store', ({ deadLetters }) => deadLetters),
};
