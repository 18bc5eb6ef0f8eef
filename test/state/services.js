// One of each thing that lasts. `write` sets them, and `read` tells what a later process finds.
import { ClusterStore, Counter, Cron, MessageProcessor, ReplicatedMap, Singleton } from 'coterie';

const wait = { timeoutMs: 600_000 };

export function services(channel) {
  const options = { volatile: !channel.durable };
  const counter = new Counter(channel, 'invoice', options);
  const map = new ReplicatedMap(channel, 'settings', options);
  const store = new ClusterStore(channel, 'orders', options);
  const processor = new MessageProcessor(channel, 'orders');
  const singleton = new Singleton(channel, 'mailer');
  const cron = new Cron(channel, 'report', '0 0 29 2 *', () => {}, { timezone: 'UTC' });
  return {
    /** Resolves once the job has started, which is last. */
    provide: () => cron.runNow(wait),

    async write() {
      await counter.set(42, wait);
      await map.set('pool', { size: 8, since: new Date(1e12) }, wait);
      await map.set('session', 'žluťoučký', { ...wait, ttlMs: 3_600_000 });
      await store.put('first', wait);
      await processor.deactivate(wait);
      await singleton.setPolicy({ quorum: 3 }, wait);
      await cron.runNow(wait);
      await cron.pause(wait);
    },

    async read() {
      const { paused } = await cron.status(wait);
      return {
        count: await counter.get(wait),
        map: await map.entries(wait),
        expires: (await channel.registry.get('map:settings/session', wait))?.format,
        depth: (await store.status()).depth,
        active: (await processor.status(wait)).active,
        quorum: (await channel.registry.get('singleton/mailer/policy', wait))?.policy.quorum,
        paused,
        runs: (await cron.history(wait)).map(({ outcome }) => outcome),
      };
    },
  };
}

/** What `read` gives after `write`, as JSON. */
export const WRITTEN = {
  count: 42,
  map: [
    ['pool', { size: 8, since: '2001-09-09T01:46:40.000Z' }],
    ['session', 'žluťoučký'],
  ],
  expires: 1,
  depth: 1,
  active: false,
  quorum: 3,
  paused: true,
  runs: ['succeeded'],
};
