/// <reference types="node" preserve="true" />
/// <reference lib="esnext.disposable" preserve="true" />
import type { Histogram, Registry } from 'prom-client';
import { CoterieError } from '../common/errors.ts';
import type { AnyChannel } from '../services/service.ts';
import { loadPromClient } from './load-prom-client.cjs';
import { COUNTERS, GAUGES, type Series } from './series.ts';
import { SERVICE_GAUGES } from './services.ts';
import { snapshotOf } from './snapshot.ts';

/** The options of `registerMetrics`. */
export interface MetricsOptions {
  /** By default prom-client's global one. */
  registry?: Registry | undefined;
}

type PromClient = typeof import('prom-client');

const DURATION = 'coterie_view_change_duration_seconds';
const DURATION_BUCKETS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];

/** A registry holds each metric once, so its channels share them, and are told apart by labels. */
const channelsOf = new WeakMap<object, Set<AnyChannel>>();

/** Reports on a channel until it closes, or until the function that this returns is called. */
export function registerMetrics(channel: AnyChannel, options: MetricsOptions = {}): () => void {
  const prom = loadPromClient();
  if (!prom) {
    const message = 'coterie/metrics needs the package "prom-client". Install it with: npm install prom-client';
    throw new CoterieError('MISSING_DEPENDENCY', message);
  }
  const { registry = prom.register } = options;
  if (typeof channel?.status !== 'function' || typeof registry?.getSingleMetric !== 'function') {
    throw new CoterieError('INVALID_ARGUMENT', 'registerMetrics() takes a Channel, and { registry } from prom-client');
  }
  if (channel.state === 'closed') throw new CoterieError('CLOSED', 'The channel is closed');
  const durations = (registry.getSingleMetric(DURATION) as Histogram | undefined) ?? define(prom, registry);
  const channels = channelsOf.get(durations);
  if (!channels) throw new CoterieError('INVALID_ARGUMENT', `The registry has another metric named ${DURATION}`);
  if (channels.has(channel)) throw new CoterieError('INVALID_ARGUMENT', 'The registry has this channel already');

  const onView = () => durations.observe(labelsOf(channel), channel.status().lastViewChangeMs / 1000);
  let registered = true;
  const unregister = () => {
    if (!registered) return;
    registered = false;
    channels.delete(channel);
    channel.off('view', onView).off('close', unregister);
    durations.remove(labelsOf(channel));
  };
  channels.add(channel);
  channel.on('view', onView).on('close', unregister);
  return unregister;
}

/** All but the histogram are read at each scrape, so they cost nothing between scrapes and are never stale. */
function define(prom: PromClient, registry: Registry): Histogram {
  const channels = new Set<AnyChannel>();
  const common = { registers: [registry], labelNames: ['cluster', 'member'] };
  const setup = (name: string, { help, labels = [], read }: Series) => ({
    ...common,
    name,
    help,
    labelNames: [...common.labelNames, ...labels],
    async collect(this: { reset(): void; inc(labels: object, value: number): void }) {
      const started = [...channels].filter(({ state }) => state !== 'new');
      const snapshots = await Promise.all(started.map(snapshotOf));
      this.reset();
      for (const snapshot of snapshots) {
        const own = labelsOf(snapshot.channel);
        const samples = read(snapshot);
        if (typeof samples === 'number') this.inc(own, samples);
        else for (const [value, more] of samples) this.inc({ ...own, ...more }, value);
      }
    },
  });
  for (const [name, series] of Object.entries({ ...GAUGES, ...SERVICE_GAUGES })) new prom.Gauge(setup(name, series));
  for (const [name, series] of Object.entries(COUNTERS)) new prom.Counter(setup(name, series));
  const help = 'How long view changes held this member still';
  const durations = new prom.Histogram({ ...common, name: DURATION, help, buckets: DURATION_BUCKETS });
  channelsOf.set(durations, channels);
  return durations;
}

function labelsOf(channel: AnyChannel) {
  return { cluster: channel.status().cluster ?? '', member: channel.self.name };
}
