import { readFileSync } from 'node:fs';
import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import {
  ClusterStore,
  Cron,
  Lock,
  MessageProcessor,
  ReplicatedMap,
  Semaphore,
  Shards,
  Singleton,
} from '../src/index.ts';
import { registerMetrics } from '../src/metrics/index.ts';
import { CLUSTER, cluster, namesIn, primary, simulate } from './support/cluster.ts';

async function valueIn(registry: Registry, name: string, labels = {}) {
  const metrics = await registry.getMetricsAsJSON();
  const samples = metrics.flatMap(({ name, values }) => values.map((sample) => ({ metricName: name, ...sample })));
  const matches = (sample) => Object.entries(labels).every(([key, value]) => sample.labels[key] === value);
  return samples.find((sample) => sample.metricName === name && matches(sample))?.value;
}

test('channels share a registry, and report their views and what they hold', async () => {
  const sim = simulate();
  const registry = new Registry();
  const [a, b, c] = await cluster(sim, 'abc');
  const singletons = [a, b, c].map((channel) => {
    registerMetrics(channel, { registry });
    return new Singleton(channel, 'mailer', { start() {} });
  });
  let held = false;
  new Lock(b, 'report')
    .run(({ signal }) => {
      held = true;
      return new Promise((resolve) => signal.addEventListener('abort', resolve));
    })
    .catch(() => {});
  await sim.until(() => held && singletons[0].isPrimary && singletons[0].providers.length === 3);
  const of = (member: string, name: string, labels = {}) =>
    valueIn(registry, `coterie_${name}`, { cluster: CLUSTER, member, ...labels });
  const all = (name: string, labels = {}) => Promise.all([...'abc'].map((member) => of(member, name, labels)));

  expect(await all('members')).toEqual([3, 3, 3]);
  expect(await all('coordinator')).toEqual([1, 0, 0]);
  expect(await all('holder', { kind: 'singleton', name: 'mailer' })).toEqual([1, 0, 0]);
  expect(await all('holder', { kind: 'lock', name: 'report' })).toEqual([undefined, 1, undefined]);
  expect(await of('a', 'providers', { name: 'mailer' })).toBe(3);

  sim.partition([a], [b, c]);
  await sim.until(() => singletons[1].isPrimary && namesIn(a) === 'a');
  expect(await all('primary')).toEqual([0, 1, 1]);
  expect(await all('holder', { name: 'mailer' })).toEqual([0, 1, 0]);
  expect(await of('b', 'view_change_duration_seconds_count')).toBe(1);
  expect(await of('b', 'view_change_duration_seconds_sum')).toBe(b.status().lastViewChangeMs / 1000);

  sim.heal();
  await sim.until(() => primary([a, b, c]));
  sim.pause(c, 1000);
  await sim.advance(1500);
  const { counters } = c.status();
  expect(counters.stalls).toBeGreaterThan(0);
  expect(await of('c', 'stalls_total')).toBe(counters.stalls);
  expect(await of('c', 'view_changes_total')).toBe(counters.viewChanges);
  expect(await of('c', 'retransmissions_total')).toBe(counters.retransmissions);
  expect(await of('c', 'packets_dropped_total', { reason: 'secret' })).toBe(0);

  await sim.run(a.close());
  expect(await registry.metrics()).not.toContain('member="a"');
});

test('cron jobs, shards, semaphores, maps, processors and drains have series, and so has all that the alerts use', async () => {
  const sim = simulate();
  const registry = new Registry();
  const [a, b] = await cluster(sim, 'ab');
  for (const channel of [a, b]) {
    registerMetrics(channel, { registry });
    new Shards(channel, 'tenants', { count: 8, start() {} });
    new Cron(channel, 'report', '*/10 * * * * *', () => {});
  }
  const exports = new Semaphore(a, 'exports', { permits: 2 });
  const hold = ({ signal }) => new Promise((resolve) => signal.addEventListener('abort', resolve));
  for (let caller = 0; caller < 3; caller++) exports.run(hold).catch(() => {});
  const store = new ClusterStore(a, 'orders', { volatile: true });
  new MessageProcessor(a, 'forwarder', { store, handler() {}, tasks: 2 });
  await sim.run(new ReplicatedMap(a, 'a/b').set('key', 1));
  await sim.run(b.drain());
  await sim.advance(15_000);

  const of = (member: string, name: string) => valueIn(registry, `coterie_${name}`, { member });
  const both = async (name: string) => [await of('a', name), await of('b', name)];
  expect(await both('shards_held')).toEqual([8, 0]);
  expect(await both('shards_unowned')).toEqual([0, 0]);
  expect(await both('draining')).toEqual([0, 1]);
  expect(await both('permits_held')).toEqual([2, undefined]);
  expect(await both('waiters')).toEqual([1, undefined]);
  expect(await both('processor_tasks')).toEqual([2, 0]);
  expect(await both('processor_waiting_messages')).toEqual([0, 0]);
  expect(await valueIn(registry, 'coterie_map_entries', { name: 'a/b' })).toBe(1);
  const next = await of('b', 'cron_next_run_timestamp_seconds');
  expect(next - (await of('b', 'cron_last_success_timestamp_seconds'))).toBeCloseTo(10, 0);

  const rules = readFileSync(new URL('../examples/deploy/alerts.yml', import.meta.url), 'utf8');
  expect(rules.match(/coterie_\w+/g).filter((name) => !registry.getSingleMetric(name))).toEqual([]);
});

test('a name stays one label, and a channel may register before it connects', async () => {
  const sim = simulate();
  const registry = new Registry();
  const channel = sim.channel({ name: 'a"} 9 \\' });
  const unregister = registerMetrics(channel, { registry });
  expect(() => registerMetrics(channel, { registry })).toThrow('already');
  expect(await valueIn(registry, 'coterie_members')).toBeUndefined();
  await sim.run(channel.connect(CLUSTER));
  expect(await registry.metrics()).toContain(String.raw`coterie_members{cluster="test",member="a\"} 9 \\"} 1`);
  unregister();
  expect(await registry.metrics()).not.toContain('member=');
});
